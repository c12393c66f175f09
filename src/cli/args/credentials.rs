//! The flags that give keys, recipients and passphrases.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, FromArgMatches, ValueHint};

use super::environment::plugin_timeout_from_env;
use super::values;
use crate::credentials::CredentialOptions;
use crate::format::Argon2Cost;

pub(super) const CREDENTIALS: &str = "Credentials";
const NEW_CREDENTIALS: &str = "New credentials";
pub(super) const KDF: &str = "Key derivation";

#[derive(Args)]
#[command(next_help_heading = CREDENTIALS)]
pub(crate) struct Secrets {
    /// Prompt for a passphrase (the default)
    ///
    /// With no credential flag, aegisx takes the passphrase from AEGISX_PASSPHRASE, or else asks for
    /// it. This flag always prompts, even if you also give keys. It takes no value.
    #[arg(short, long, group = "passphrase_source")]
    passphrase: bool,

    /// Read the passphrase from FILE
    #[arg(long, value_name = "FILE", group = "passphrase_source")]
    passphrase_file: Option<PathBuf>,

    /// Read the passphrase from descriptor N
    #[arg(long, value_name = "N", group = "passphrase_source", hide_short_help = true)]
    passphrase_fd: Option<u16>,

    /// Read the passphrase from the environment variable VAR
    #[arg(long, value_name = "VAR", group = "passphrase_source", hide_short_help = true)]
    passphrase_env: Option<OsString>,

    /// Read the passphrase from the output of a shell command, which must exit 0
    #[arg(long, value_name = "CMD", group = "passphrase_source", hide_short_help = true, value_hint = ValueHint::CommandString)]
    passphrase_command: Option<OsString>,

    /// Use the secret keys in FILE
    ///
    /// FILE holds keys from `aegisx keygen`, age or an age plugin, or an OpenSSH Ed25519 key. A
    /// passphrase may protect it. Encrypting with a secret key encrypts to its public half. You can
    /// repeat this flag, and spell it -i or --identity.
    ///
    /// With no credential flag, files are opened with the default key. That is the file which
    /// AEGISX_KEY_FILE names, or else ~/.config/aegisx/me.key.
    #[arg(short, long, value_name = "FILE", short_alias = 'i', alias = "identity")]
    key: Vec<PathBuf>,

    /// Use the secret keys in the environment variable VAR
    #[arg(long, value_name = "VAR", hide_short_help = true)]
    key_env: Vec<OsString>,

    /// Use the secret keys in the output of a shell command, which must exit 0
    #[arg(long, value_name = "CMD", hide_short_help = true, value_hint = ValueHint::CommandString)]
    key_command: Vec<OsString>,

    /// Open protected keys with the passphrase in FILE, not at a prompt [env: AEGISX_KEY_PASSPHRASE]
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    key_passphrase_file: Option<PathBuf>,

    /// How long an age plugin may be silent [default: 300 with a terminal, else 60] [env:
    /// AEGISX_PLUGIN_TIMEOUT]
    ///
    /// Time at a prompt does not count, and each message or answer starts the wait anew.
    #[arg(long, value_name = "SECONDS", value_parser = values::duration, hide_short_help = true)]
    plugin_timeout: Option<Duration>,

    /// The most Argon2 memory to accept
    ///
    /// Memory × passes, summed over all the passphrase slots that are tried, may be 8 times this.
    #[arg(long, value_name = "SIZE", default_value = "2G", value_parser = values::size, hide_short_help = true, help_heading = KDF)]
    pub kdf_limit: u64,
}

#[derive(Args, Default)]
#[command(next_help_heading = CREDENTIALS)]
pub(crate) struct Recipients {
    /// Encrypt to this public key (age or SSH)
    ///
    /// You can repeat -r and -R, and combine them with -k and a passphrase.
    #[arg(short, long, value_name = "KEY")]
    recipient: Vec<OsString>,

    /// Encrypt to the public keys in FILE
    #[arg(short = 'R', long, value_name = "FILE")]
    recipients_file: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = NEW_CREDENTIALS)]
pub(crate) struct NewCredentials {
    /// Prompt for a new passphrase (the default)
    #[arg(long, group = "new_passphrase_source")]
    new_passphrase: bool,

    /// Read the new passphrase from FILE
    #[arg(long, value_name = "FILE", group = "new_passphrase_source", hide_short_help = true)]
    new_passphrase_file: Option<PathBuf>,

    /// Read the new passphrase from descriptor N
    #[arg(long, value_name = "N", group = "new_passphrase_source", hide_short_help = true)]
    new_passphrase_fd: Option<u16>,

    /// Read the new passphrase from the environment variable VAR
    #[arg(long, value_name = "VAR", group = "new_passphrase_source", hide_short_help = true)]
    new_passphrase_env: Option<OsString>,

    /// Read the new passphrase from the output of a shell command
    #[arg(long, value_name = "CMD", group = "new_passphrase_source", hide_short_help = true, value_hint = ValueHint::CommandString)]
    new_passphrase_command: Option<OsString>,

    /// Let the secret keys in FILE open it
    #[arg(long, value_name = "FILE")]
    new_key: Vec<PathBuf>,

    /// Let the secret keys in the environment variable VAR open it
    #[arg(long, value_name = "VAR", hide_short_help = true)]
    new_key_env: Vec<OsString>,

    /// Let the secret keys in the output of a shell command open it
    #[arg(long, value_name = "CMD", hide_short_help = true, value_hint = ValueHint::CommandString)]
    new_key_command: Vec<OsString>,

    /// Let this public key open it
    #[arg(long, value_name = "KEY", hide_short_help = true)]
    new_recipient: Vec<OsString>,

    /// Let the public keys in FILE open it
    #[arg(long, value_name = "FILE")]
    new_recipients_file: Vec<PathBuf>,
}

/// What the flags hold when none of them is given.
impl Default for Secrets {
    fn default() -> Self {
        let no_flags = Self::augment_args(clap::Command::new("")).get_matches_from([""]);
        Self::from_arg_matches(&no_flags).expect("none of the flags is required")
    }
}

impl Secrets {
    /// The options of a command that opens files, and so may use the default key.
    pub fn options_to_open(self) -> Result<CredentialOptions> {
        Ok(CredentialOptions { uses_default_key: true, ..self.options(Recipients::default())? })
    }

    /// The flags as plain options, with what the environment adds to them.
    pub fn options(self, recipients: Recipients) -> Result<CredentialOptions> {
        Ok(CredentialOptions {
            is_new: false,
            uses_default_key: false,
            prompt: self.passphrase,
            passphrase_file: self.passphrase_file,
            passphrase_fd: self.passphrase_fd.map(i32::from),
            passphrase_env: self.passphrase_env,
            passphrase_command: self.passphrase_command,
            keys: self.key,
            key_variables: self.key_env,
            key_commands: self.key_command,
            key_passphrase_file: self.key_passphrase_file,
            plugin_timeout: self
                .plugin_timeout
                .map_or_else(plugin_timeout_from_env, |it| Ok(Some(it)))?,
            kdf_limit: self.kdf_limit,
            recipients: recipients.recipient,
            recipient_files: recipients.recipients_file,
        })
    }
}

impl NewCredentials {
    pub fn options(self) -> CredentialOptions {
        CredentialOptions {
            is_new: true,
            prompt: self.new_passphrase,
            passphrase_file: self.new_passphrase_file,
            passphrase_fd: self.new_passphrase_fd.map(i32::from),
            passphrase_env: self.new_passphrase_env,
            passphrase_command: self.new_passphrase_command,
            keys: self.new_key,
            key_variables: self.new_key_env,
            key_commands: self.new_key_command,
            recipients: self.new_recipient,
            recipient_files: self.new_recipients_file,
            ..CredentialOptions::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = KDF)]
pub(crate) struct KdfCost {
    /// Argon2id memory for a new passphrase slot [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = values::kdf_memory_kib, hide_short_help = true)]
    kdf_memory: Option<u32>,

    /// Argon2id passes for a new passphrase slot [default: 3]
    #[arg(long, value_name = "N", hide_short_help = true)]
    kdf_passes: Option<u32>,

    /// Argon2id lanes for a new passphrase slot [default: 4]
    #[arg(long, value_name = "N", hide_short_help = true)]
    kdf_lanes: Option<u32>,
}

impl KdfCost {
    pub fn cost(&self) -> Argon2Cost {
        let default = Argon2Cost::default();
        Argon2Cost {
            memory_kib: self.kdf_memory.unwrap_or(default.memory_kib),
            passes: self.kdf_passes.unwrap_or(default.passes),
            lanes: self.kdf_lanes.unwrap_or(default.lanes),
        }
    }
}
