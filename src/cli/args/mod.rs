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

/// Fast file encryption with AEGIS-128X and AEGIS-256X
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
    /// Any one of the credentials opens the result. An output file appears under its name only
    /// when it is complete.
    #[command(after_long_help = examples::ENCRYPT)]
    Encrypt(Encrypt),

    /// Decrypt FILE.aegisx to FILE, or stdin to stdout
    ///
    /// Only authenticated bytes are ever written. An output file appears under its name, with mode
    /// 0600, only when it is complete. Armor and padding are detected.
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

    /// Add a night to a backup, storing only what has changed
    ///
    /// Each run adds one encrypted tar archive to DEST, and changes no earlier one. Every night can
    /// be restored in one step, with `aegisx restore DEST --at WHEN`. A public key is enough to make
    /// a backup, so the host need not be able to read it.
    #[command(after_long_help = examples::BACKUP)]
    Backup(Backup),

    /// Pack a folder into one encrypted archive, DIR.tar.aegisx
    ///
    /// The plaintext is a plain pax tar. It keeps modes, times, owners, symlinks, hard links, holes,
    /// ACLs and the user's extended attributes. A file that cannot be read is named, the rest is
    /// packed, and the exit code is 1.
    #[command(after_long_help = examples::PACK)]
    Pack(Pack),

    /// Restore an archive or a backup, or some of its files
    ///
    /// It also reads what tar made, plain or in zstd. It writes nothing outside DIR or through a
    /// symlink, makes no devices, and needs --same-permissions to restore setuid. Each file appears
    /// under its name only when it is complete. In a stored archive it skips what is not wanted, and
    /// goes on past damage.
    #[command(visible_alias = "restore", after_long_help = examples::UNPACK)]
    Unpack(Unpack),

    /// Show the members of an archive
    ///
    /// With -v it also shows their modes, owners, sizes and times. It skips their data, and so does
    /// not check that: verify does.
    #[command(after_long_help = examples::LIST)]
    List(List),

    /// Compare an archive with the files on disk
    ///
    /// It names each file that was added, removed or changed, by contents or by metadata. The exit
    /// code is 0 only if everything was compared and nothing differs, and 8 if something differs.
    #[command(after_long_help = examples::DIFF)]
    Diff(Diff),

    /// Check that files are whole and authentic, and write nothing
    ///
    /// In a file, as opposed to a pipe, it goes on past damage and lists every damaged range.
    #[command(after_long_help = examples::VERIFY)]
    Verify(Verify),

    /// Show what a file is, and with a key, whose its slots are
    ///
    /// With no credential flag it needs no key, and nothing that it shows is authenticated. With
    /// one, the header is. It exits 0 if it could read the header, also for a file that it reports
    /// as cut short.
    #[command(after_long_help = examples::INSPECT)]
    Inspect(Inspect),

    /// Change who can open a file
    ///
    /// By default the new credentials replace every slot that the opening ones open. A file of
    /// 16 MiB or more is changed in place, in constant time, and is safe to interrupt. Small files,
    /// armored files and headers with no room are rewritten and renamed. At the end it says whose
    /// slots it kept, removed and added. It refuses a change that you are unlikely to mean, such as
    /// one that locks you out, and leaves that file as it is.
    #[command(after_long_help = examples::REKEY)]
    Rekey(Box<Rekey>),

    /// Sign stored files with an SSH key, into FILE.aegisx.sig
    ///
    /// It needs no credential of the file, and so signs the bytes as they are, damaged or not. The
    /// signature outlasts every rekey but --reencrypt.
    #[command(after_long_help = examples::SIGN)]
    Sign(Sign),

    /// Write FILE.aegisx.parity, to repair damage from; needs no key
    ///
    /// Run it while the file is sound. A parity file that is there already is kept and checked
    /// against, and the exit code is 4 if the file differs from it.
    #[command(after_long_help = examples::PROTECT)]
    Protect(Protect),

    /// Repair damaged files from their parity files; needs no key
    ///
    /// It writes only what matches the parity's checksums, and is safe to interrupt. The exit code
    /// is 0 if the file now matches its parity, and 4 if some damage is left.
    #[command(after_long_help = examples::REPAIR)]
    Repair(Repair),

    /// Make a key
    ///
    /// The key file gets mode 0600, and never replaces a file. Key pairs are age's, so one serves
    /// both tools. With a passphrase, the key file is itself an aegisx file in armor: rekey changes
    /// that passphrase, and decrypt removes it.
    #[command(after_long_help = examples::KEYGEN)]
    Keygen(Keygen),

    /// Encrypt stdin to stdout, or decrypt with -d, for tar -I
    ///
    /// With -d it ignores the flags that only encryption uses, so one string serves both ways.
    #[command(after_long_help = examples::FILTER)]
    Filter(Filter),

    /// Compare the ciphers and their ν settings on this CPU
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
