//! Where the credentials of a run come from.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// The sources of one set of credentials. At most one source of a passphrase is set.
#[derive(Default)]
pub(crate) struct CredentialOptions {
    /// Whether these are the new credentials of a rekey, which messages call `--new-…`.
    pub is_new: bool,
    /// Whether the default key stands in if no credential is named. Only a command that opens
    /// files sets this, so that the default key never decides who a new file is for.
    pub uses_default_key: bool,
    /// Whether to ask for a passphrase, even beside keys.
    pub prompt: bool,
    pub passphrase_file: Option<PathBuf>,
    pub passphrase_fd: Option<i32>,
    pub passphrase_env: Option<OsString>,
    pub passphrase_command: Option<OsString>,
    pub keys: Vec<PathBuf>,
    pub key_variables: Vec<OsString>,
    pub key_commands: Vec<OsString>,
    pub key_passphrase_file: Option<PathBuf>,
    /// How long a plugin may be silent. The default depends on whether there is a terminal.
    pub plugin_timeout: Option<Duration>,
    /// The most Argon2 memory that opening a protected key may take, in bytes.
    pub kdf_limit: u64,
    pub recipients: Vec<OsString>,
    pub recipient_files: Vec<PathBuf>,
}

impl CredentialOptions {
    /// Whether there is a credential to open files with. Some commands can do without one.
    pub fn gives_a_secret(&self) -> bool {
        self.prompt
            || self.passphrase_file.is_some()
            || self.passphrase_fd.is_some()
            || self.passphrase_env.is_some()
            || self.passphrase_command.is_some()
            || self.names_secret_key()
    }

    pub(super) fn names_secret_key(&self) -> bool {
        !(self.keys.is_empty() && self.key_variables.is_empty() && self.key_commands.is_empty())
    }

    pub(super) fn names_recipient(&self) -> bool {
        !(self.recipients.is_empty() && self.recipient_files.is_empty())
    }
}
