//! The flags of `keygen`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};

use super::credentials::{KDF, KdfCost};
use super::values;
use crate::credentials::CredentialOptions;

#[derive(Args)]
#[command(mut_group("KdfCost", |cost| cost.requires("Protection")))]
pub(crate) struct Keygen {
    /// Write to FILE instead of stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// The kind of key
    #[arg(long = "type", value_name = "TYPE", default_value = "pq", ignore_case = true)]
    pub kind: KeyKind,

    /// Print the public keys of the key file FILE, of a pipe, or else of the default key
    #[arg(short = 'y', value_name = "FILE", num_args = 0..=1, default_missing_value = "-", conflicts_with = "kind")]
    pub public_of: Option<PathBuf>,

    /// With -y, open a protected key with the passphrase in FILE [env: AEGISX_KEY_PASSPHRASE]
    #[arg(long, value_name = "FILE", requires = "public_of", conflicts_with_all = ["kind", "Protection"], hide_short_help = true)]
    key_passphrase_file: Option<PathBuf>,

    #[command(flatten)]
    protection: Option<Protection>,
    #[command(flatten)]
    pub kdf: KdfCost,

    /// The most Argon2 memory to accept
    #[arg(long, value_name = "SIZE", default_value = "2G", value_parser = values::size, hide_short_help = true, help_heading = KDF)]
    pub kdf_limit: u64,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum KeyKind {
    /// A post-quantum key pair (MLKEM768-X25519)
    Pq,
    /// A key pair with a short public key
    X25519,
    /// One key that both encrypts and decrypts
    Symmetric,
}

#[derive(Args)]
#[command(next_help_heading = "Protection")]
#[group(multiple = false, conflicts_with = "public_of")]
struct Protection {
    /// Protect the key file with a passphrase, typed at a prompt
    ///
    /// Only this flag and the four that follow protect a key. No variable does so by itself.
    #[arg(short, long)]
    passphrase: bool,

    /// Protect it with the passphrase in FILE
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,

    /// Protect it with the passphrase from descriptor N
    #[arg(long, value_name = "N", hide_short_help = true)]
    passphrase_fd: Option<u16>,

    /// Protect it with the passphrase in the environment variable VAR
    #[arg(long, value_name = "VAR", hide_short_help = true)]
    passphrase_env: Option<OsString>,

    /// Protect it with the output of a shell command, which must exit 0
    #[arg(long, value_name = "CMD", hide_short_help = true, value_hint = ValueHint::CommandString)]
    passphrase_command: Option<OsString>,
}

impl Keygen {
    /// How to open the key file of `-y`, if it is protected.
    pub fn key_file_options(&self) -> CredentialOptions {
        CredentialOptions {
            key_passphrase_file: self.key_passphrase_file.clone(),
            kdf_limit: self.kdf_limit,
            ..CredentialOptions::default()
        }
    }

    /// The passphrase for a new key file, if it is to have one.
    pub fn passphrase_options(&self) -> Option<CredentialOptions> {
        self.protection.as_ref().map(|protection| CredentialOptions {
            prompt: protection.passphrase,
            passphrase_file: protection.passphrase_file.clone(),
            passphrase_fd: protection.passphrase_fd.map(i32::from),
            passphrase_env: protection.passphrase_env.clone(),
            passphrase_command: protection.passphrase_command.clone(),
            ..CredentialOptions::default()
        })
    }
}
