//! Where the credentials of a run come from.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// One set of credential flags, under either of their spellings.
#[derive(Default)]
pub(crate) struct CredentialFlags {
    /// Whether these are the `--new-…` flags.
    pub is_new: bool,
    /// Whether the recipients are only looked for among slots, and get none.
    pub is_of_owners: bool,
    pub prompt: bool,
    pub passphrase_file: Option<PathBuf>,
    pub passphrase_fd: Option<i32>,
    pub passphrase_env: Option<OsString>,
    pub passphrase_command: Option<OsString>,
    pub keys: Vec<PathBuf>,
    pub key_variables: Vec<OsString>,
    pub key_commands: Vec<OsString>,
    pub key_passphrase_file: Option<PathBuf>,
    pub plugin_timeout: Option<Duration>,
    /// For protected keys.
    pub kdf_limit: u64,
    pub recipients: Vec<OsString>,
    pub recipient_files: Vec<PathBuf>,
}

impl CredentialFlags {
    /// Whether a flag gives a credential to open files with, for a command that can do without.
    pub fn gives_a_secret(&self) -> bool {
        self.prompt
            || self.passphrase_file.is_some()
            || self.passphrase_fd.is_some()
            || self.passphrase_env.is_some()
            || self.passphrase_command.is_some()
            || !self.keys.is_empty()
            || !self.key_variables.is_empty()
            || !self.key_commands.is_empty()
    }
}
