//! The groups of flags that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args, ValueEnum, ValueHint};

use super::Selection;
use super::nightly::Copying;
use super::values::{self, BackendName, CipherName};
use crate::cipher::{Backend, Cipher, Family};
use crate::convert::{self, OutputRules};
use crate::credentials::options::CredentialFlags;
use crate::format::Argon2Cost;
use crate::fs::staged::Durability;
use crate::report::failure::Failure;
use crate::select;

pub(crate) const DEFAULT_SEGMENT_SIZE: usize = 64 << 10;

pub(super) const CREDENTIALS: &str = "Credentials";
const NEW_CREDENTIALS: &str = "New credentials";
pub(super) const OUTPUT: &str = "Output";
pub(super) const KDF: &str = "Key derivation";
const SPEED: &str = "Cipher and speed";

#[derive(Args, Default)]
#[command(next_display_order = 100)]
pub(crate) struct Messages {
    /// Print only errors and warnings
    #[arg(short, long, global = true, hide_short_help = true, conflicts_with = "verbose")]
    pub quiet: bool,

    /// Say what was done to each file
    #[arg(short, long, global = true, hide_short_help = true)]
    pub verbose: bool,

    /// When to show a progress bar; auto means if stderr is a terminal
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        value_name = "WHEN",
        default_value = "auto"
    )]
    pub progress: When,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum When {
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Args, Default)]
#[command(group(ArgGroup::new("named_inputs").args(["files", "files_from"]).multiple(true)))]
pub(crate) struct Inputs {
    /// The inputs; with none, or with -, stdin
    #[arg(value_name = "FILE", hide_short_help = true)]
    pub files: Vec<PathBuf>,

    /// Take the files in each folder too
    ///
    /// Symlinks, special files and the run's own outputs are skipped and named. Every command but
    /// encrypt takes only the files whose names end in .aegisx.
    #[arg(long, requires = "named_inputs")]
    pub recursive: bool,

    #[command(flatten)]
    pub selection: Selection,
}

impl Inputs {
    pub fn into_selection(self) -> select::Selection {
        let mut selection = self.selection.with_names(self.files);
        selection.is_recursive = self.recursive;
        selection
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct Destination {
    /// Write to PATH; - is stdout
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,

    /// Put the outputs in DIR
    ///
    /// With --recursive and one folder, DIR mirrors that folder. With several inputs, each keeps
    /// its name under DIR.
    #[arg(long, value_name = "DIR", conflicts_with = "output", value_hint = ValueHint::DirPath)]
    pub output_dir: Option<PathBuf>,

    /// Replace an existing output
    #[arg(short, long)]
    pub force: bool,

    /// Remove each input once its output is synced
    #[arg(long)]
    pub rm: bool,

    /// Compress with zstd, to FILE.zst.aegisx
    ///
    /// The output's size then depends on what the input holds, which can leak secrets.
    #[arg(short, long)]
    pub zstd: bool,

    #[command(flatten)]
    pub sync: Syncing,
}

impl Destination {
    pub fn place(&self) -> select::Destination {
        match (self.output.clone(), self.output_dir.clone()) {
            (Some(path), _) => select::Destination::File(path),
            (None, Some(folder)) => select::Destination::Folder(folder),
            (None, None) => select::Destination::BesideInput,
        }
    }

    pub fn rules(&self, copying: Copying) -> OutputRules {
        OutputRules {
            destination: self.place(),
            force: self.force,
            updates: false,
            removes_inputs: self.rm,
            preserves: copying.preserve,
            is_dry: copying.dry_run,
            durability: self.sync.durability(),
        }
    }
}

#[derive(Args, Clone, Copy, Default)]
pub(crate) struct Syncing {
    /// Don't wait for the disk, unless something is replaced or removed
    ///
    /// A power cut soon after the command may then leave its outputs empty or missing.
    #[arg(long, overrides_with = "sync", hide_short_help = true)]
    no_sync: bool,

    /// Fail on a file system that cannot sync; outputs are synced anyway wherever it can
    #[arg(long, hide_short_help = true)]
    sync: bool,
}

impl Syncing {
    pub fn durability(self) -> Durability {
        match self {
            Self { no_sync: true, .. } => Durability::Cached,
            Self { sync: true, .. } => Durability::Synced,
            _ => Durability::SyncedIfPossible,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = CREDENTIALS)]
pub(crate) struct Secrets {
    /// Prompt for a passphrase (the default)
    ///
    /// With no credential flag, the passphrase is AEGISX_PASSPHRASE if that is set, and is asked
    /// for otherwise. This flag always prompts, also beside keys. It takes no value.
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
    /// One key a line, symmetric, age's or an age plugin's, with # comments; an OpenSSH Ed25519
    /// key; or a key file that a passphrase protects. To encrypt with the secret half of a pair
    /// means to its public key. The flag repeats; -i and --identity are the same.
    #[arg(short, long, value_name = "FILE", short_alias = 'i', alias = "identity")]
    key: Vec<PathBuf>,

    /// Use the secret keys in the environment variable VAR; repeats
    #[arg(long, value_name = "VAR", hide_short_help = true)]
    key_env: Vec<OsString>,

    /// Use the secret keys in the output of a shell command, which must exit 0; repeats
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
    /// Memory × passes, summed over the slots tried, may be 8 times as much.
    #[arg(long, value_name = "SIZE", default_value = "2G", value_parser = values::size, hide_short_help = true, help_heading = KDF)]
    pub kdf_limit: u64,
}

#[derive(Args, Default)]
#[command(next_help_heading = CREDENTIALS)]
pub(crate) struct Recipients {
    /// Encrypt to an age, plugin or SSH key; repeats
    #[arg(short, long, value_name = "KEY")]
    recipient: Vec<OsString>,

    /// Encrypt to the public keys in FILE; repeats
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
    #[arg(long, value_name = "KEY")]
    new_recipient: Vec<OsString>,

    /// Let the public keys in FILE open it
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    new_recipients_file: Vec<PathBuf>,
}

impl Secrets {
    pub fn flags(self, recipients: Recipients) -> CredentialFlags {
        CredentialFlags {
            is_new: false,
            is_of_owners: false,
            prompt: self.passphrase,
            passphrase_file: self.passphrase_file,
            passphrase_fd: self.passphrase_fd.map(i32::from),
            passphrase_env: self.passphrase_env,
            passphrase_command: self.passphrase_command,
            keys: self.key,
            key_variables: self.key_env,
            key_commands: self.key_command,
            key_passphrase_file: self.key_passphrase_file,
            plugin_timeout: self.plugin_timeout,
            kdf_limit: self.kdf_limit,
            recipients: recipients.recipient,
            recipient_files: recipients.recipients_file,
        }
    }
}

impl NewCredentials {
    pub fn flags(self) -> CredentialFlags {
        CredentialFlags {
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
            ..CredentialFlags::default()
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

#[derive(Args)]
#[command(next_help_heading = SPEED)]
pub(crate) struct Shape {
    /// The cipher, as 256x (the default) or 128x, with the ν that suits this CPU; or exactly 128l,
    /// 128x2, 128x4, 256, 256x2 or 256x4 [env: AEGISX_CIPHER]
    #[arg(short, long, value_name = "NAME", value_parser = values::cipher, hide_short_help = true)]
    pub cipher: Option<CipherName>,

    /// The parallelism degree ν of the cipher
    #[arg(long, value_name = "N", value_parser = values::nu(), hide_short_help = true)]
    pub nu: Option<u8>,

    /// The plaintext in each segment: a power of two from 4K to 16M [default: 64K]
    #[arg(long, value_name = "SIZE", value_parser = values::segment_size, hide_short_help = true)]
    pub segment_size: Option<usize>,

    /// Write text instead of binary
    #[arg(short, long, help_heading = OUTPUT)]
    pub armor: bool,

    /// Hide the exact length
    #[arg(long, help_heading = OUTPUT)]
    pub pad: bool,
}

impl Shape {
    /// Fills in what the flags leave to the environment and to the CPU.
    pub fn settle(&self, is_compressed: bool, backend: Backend) -> Result<convert::Shape> {
        let CipherName { family, nu } = match self.cipher {
            Some(name) => with_nu(name, self.nu)?,
            None => {
                let default = CipherName { family: Family::Aegis256X, nu: None };
                let name = cipher_from_env()?.unwrap_or(default);
                CipherName { nu: self.nu.or(name.nu), ..name }
            }
        };
        let chosen = nu.and_then(|nu| Cipher::new(family, nu));
        Ok(convert::Shape {
            cipher: chosen.map_or_else(|| backend.preferred(family), Ok)?,
            is_nu_chosen: chosen.is_some(),
            segment_size: self.segment_size.unwrap_or(DEFAULT_SEGMENT_SIZE),
            is_padded: self.pad,
            is_armored: self.armor,
            is_compressed,
        })
    }
}

/// Joins `--cipher` and `--nu`.
pub(crate) fn with_nu(name: CipherName, nu: Option<u8>) -> Result<CipherName> {
    match (name.nu, nu) {
        (Some(named), Some(nu)) if named != nu => {
            Err(Failure::usage(format!("that --cipher has ν = {named}, and --nu says {nu}"))
                .hint("with --nu, name the family: 128x or 256x")
                .into())
        }
        _ => Ok(CipherName { nu: name.nu.or(nu), ..name }),
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = SPEED)]
pub(crate) struct Speed {
    /// The most threads to use [default: the cores that this process may use]
    #[arg(short = 'j', long, value_name = "N", value_parser = values::threads, hide_short_help = true)]
    pub threads: Option<usize>,

    /// The AES instructions to use [env: AEGISX_BACKEND]
    #[arg(long, value_name = "NAME", ignore_case = true, hide_short_help = true)]
    pub backend: Option<BackendName>,

    /// Whether file data goes through the page cache [default: auto] [env: AEGISX_IO]
    ///
    /// auto goes around it for a large input that is not cached, and for a large output that is
    /// synced or comes from such an input. That takes up to 10 threads, which mostly wait, so a
    /// lower -j keeps to the cache. Where direct I/O cannot be had, the cache is used.
    #[arg(long, value_name = "MODE", ignore_case = true, hide_short_help = true)]
    pub io: Option<IoMode>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum IoMode {
    #[default]
    Auto,
    Cached,
    Direct,
}

pub(crate) fn io_from_env() -> Result<Option<IoMode>> {
    from_env("AEGISX_IO", |text| {
        IoMode::from_str(text, true).map_err(|_| "expected auto, cached or direct".into())
    })
}

pub(crate) fn plugin_timeout_from_env() -> Result<Option<Duration>> {
    from_env("AEGISX_PLUGIN_TIMEOUT", values::duration)
}

pub(crate) fn cipher_from_env() -> Result<Option<CipherName>> {
    from_env("AEGISX_CIPHER", values::cipher)
}

pub(crate) fn backend_from_env() -> Result<Option<BackendName>> {
    from_env("AEGISX_BACKEND", |text| {
        BackendName::from_str(text, true)
            .map_err(|_| "expected auto, vaes512, vaes256, aesni, neon or soft".into())
    })
}

/// These are read here and not by clap, so that an empty one is unset and any flag outranks them.
fn from_env<T>(variable: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>> {
    let value = std::env::var_os(variable).filter(|value| !value.is_empty());
    let parsed = value.map(|value| parse(&value.to_string_lossy())).transpose();
    parsed.map_err(|why| Failure::usage(format!("{variable}: {why}")).into())
}
