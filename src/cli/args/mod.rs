//! The command line. The manual pages and the completions are made from these definitions.

mod archive;
mod backup;
mod bench;
mod cipher;
mod credentials;
mod edit;
mod encrypt;
mod environment;
mod examples;
mod groups;
mod habits;
mod keygen;
#[cfg(test)]
mod manual;
mod nightly;
mod order;
mod overview;
mod owners;
mod parity;
mod parse;
mod read;
mod rekey;
mod remotes;
mod selection;
mod signature;
mod values;
#[cfg(windows)]
pub(crate) mod wildcards;

use clap::{Parser, Subcommand};

pub(crate) use self::archive::*;
pub(crate) use self::backup::{Backup, BackupOutput};
pub(crate) use self::bench::Bench;
pub(crate) use self::cipher::*;
pub(crate) use self::credentials::*;
pub(crate) use self::edit::Edit;
pub(crate) use self::encrypt::*;
pub(crate) use self::environment::*;
pub(crate) use self::groups::*;
pub(crate) use self::keygen::{KeyKind, Keygen};
pub(crate) use self::nightly::Nightly;
pub(crate) use self::owners::{KnownOwners, Removals, Reporting};
pub(crate) use self::parity::*;
pub(crate) use self::read::*;
pub(crate) use self::rekey::*;
pub(crate) use self::selection::Selection;
pub(crate) use self::signature::*;
pub(crate) use self::values::BackendName;

/// Encrypt files, folders and pipes, and make backups
#[derive(Parser)]
#[command(name = "aegisx", bin_name = "aegisx", version, max_term_width = 100, after_long_help = examples::AEGISX)]
#[command(disable_version_flag = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub messages: Messages,

    /// Print version
    #[arg(short = 'V', long = "version", action = clap::ArgAction::Version, hide_short_help = true)]
    _version: (),
}

// Building the flags of every command would be a good part of a small file's time.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Encrypt FILE to FILE.aegisx, or stdin to stdout
    ///
    /// With no credential flag, it asks for a passphrase. If you give several keys, or keys and a
    /// passphrase, any one of them opens the result. An output file gets its name only when it is
    /// complete.
    #[command(after_long_help = examples::ENCRYPT)]
    Encrypt(Encrypt),

    /// Decrypt FILE.aegisx to FILE, or stdin to stdout
    ///
    /// With no credential flag, it tries your default key, and asks for a passphrase if the file has one.
    /// It writes only data that has been authenticated. An output file is private to you, and gets its
    /// name only when it is complete.
    #[command(after_long_help = examples::DECRYPT)]
    Decrypt(Decrypt),

    /// Change an encrypted file in your editor
    ///
    /// It decrypts FILE into a private folder, runs $VISUAL or $EDITOR, and encrypts the result for
    /// the same people, under a new file key. It refuses before the editor starts unless it has a
    /// key or a passphrase for each of them, which for a team takes -R. If the editor fails or
    /// changes nothing, nothing is written.
    #[command(after_long_help = examples::EDIT)]
    Edit(Edit),

    /// Make a key
    ///
    /// A key in ~/.config/aegisx/me.key is your default key, which opens files when you give no
    /// credential flag. The key file is private to you, and never replaces a file. Key pairs also work
    /// with age. A key file with a passphrase is an ordinary aegisx file, so rekey changes that
    /// passphrase, and decrypt removes it.
    #[command(after_long_help = examples::KEYGEN)]
    Keygen(Keygen),

    /// Back up folders, storing only what has changed
    ///
    /// Each run, called a night, adds one encrypted tar archive to DEST and changes no earlier one. You
    /// can restore any night in one step, with `aegisx restore DEST --at WHEN`. A public key is enough
    /// to make a backup, so the host does not have to be able to read it.
    #[command(after_long_help = examples::BACKUP)]
    Backup(Backup),

    /// Restore a backup or an archive, or some of its files
    ///
    /// It writes nothing outside DIR or through a symlink, and makes no devices. Each file gets its name
    /// only when it is complete. It reads only the parts that you ask for, and goes on past damage,
    /// except in a pipe. It also reads encrypted archives that tar has made.
    #[command(visible_alias = "restore", after_long_help = examples::UNPACK)]
    Unpack(Unpack),

    /// Pack a folder into one encrypted archive, DIR.tar.aegisx
    ///
    /// The plaintext is an ordinary pax tar. It keeps modes, times, owners, symlinks, hard links, holes,
    /// ACLs and extended attributes. If a file cannot be read, it is named, the rest is packed, and the
    /// exit code is 1.
    #[command(after_long_help = examples::PACK)]
    Pack(Pack),

    /// List the files in a backup or an archive
    ///
    /// With -v it also shows their modes, owners, sizes and times. It does not read their data, so use
    /// verify to check that.
    #[command(after_long_help = examples::LIST)]
    List(List),

    /// Compare a backup or an archive with the files on disk
    ///
    /// It names each file that was added, removed or changed, in its contents or its metadata. The exit
    /// code is 0 only if everything was compared and nothing differs, and 8 if something differs.
    #[command(after_long_help = examples::DIFF)]
    Diff(Diff),

    /// Check that files or backups are intact
    ///
    /// It authenticates every byte, and writes nothing. Except in a pipe, it goes on past damage and
    /// lists every damaged range.
    #[command(after_long_help = examples::VERIFY)]
    Verify(Verify),

    /// Show what a file is, and who can open it
    ///
    /// A file has one slot for each key or passphrase that opens it. Without a key, inspect shows the
    /// kinds of slot, and nothing that it shows is authenticated. With a key and -R, it also names
    /// their owners. It exits 0 whenever it can read the header, even for a truncated file.
    #[command(after_long_help = examples::INSPECT)]
    Inspect(Inspect),

    /// Change who can open a file
    ///
    /// A file has one slot for each key or passphrase that opens it. By default, the new credentials
    /// replace the slots that your current ones open. At the end, rekey says whose slots it kept,
    /// removed and added. It refuses a change that you are unlikely to mean, such as one that locks
    /// you out. It is safe to interrupt, and changes a large file without rewriting its data.
    #[command(after_long_help = examples::REKEY)]
    Rekey(Box<Rekey>),

    /// Sign encrypted files with an SSH key, into FILE.aegisx.sig
    ///
    /// It cannot decrypt the file, so it signs the bytes as they are. The signature stays valid after
    /// every rekey except --reencrypt.
    #[command(after_long_help = examples::SIGN)]
    Sign(Sign),

    /// Add parity to a file, so that damage can be repaired
    ///
    /// Parity is error-correcting data, which is written to FILE.aegisx.parity. Make it while the file
    /// is sound. No key is needed. If the file already has parity, that is kept and checked, and the
    /// exit code is 4 if the file differs from it.
    #[command(after_long_help = examples::PROTECT)]
    Protect(Protect),

    /// Repair damaged files that have parity
    ///
    /// Parity is the error-correcting data that --parity or protect writes. Repair needs no key, writes
    /// only what matches the parity's checksums, and is safe to interrupt. The exit code is 0 if the
    /// file now matches its parity, and 4 if some damage is left.
    #[command(after_long_help = examples::REPAIR)]
    Repair(Repair),

    /// Encrypt stdin to stdout, or decrypt with -d, for tar -I
    ///
    /// With -d it ignores the flags that only encryption uses, so one string serves both ways.
    #[command(after_long_help = examples::FILTER)]
    Filter(Filter),

    /// Measure the speed of the ciphers on this CPU
    ///
    /// It times whole messages, initialization and tag included, in interleaved rounds, and reports
    /// medians. The spread is the interquartile range over the median. The AES limit is the rate of
    /// a cipher's AES rounds alone, in this CPU's widest registers. If the machine is busy, it says
    /// so and recommends nothing.
    #[command(after_long_help = examples::BENCH)]
    Bench(Bench),

    /// Print a completion script for a shell
    #[command(after_long_help = examples::COMPLETIONS)]
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
}
