//! The credentials of a run, once they have been read.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;

use anyhow::Result;

use super::files::CredentialFiles;
use super::keys::{KeySources, SecretKeys};
use super::options::CredentialOptions;
use super::passphrase::{self, Origin, PassphraseInput};
use super::plugins::InteractiveHost;
use super::protected::{self, KeyPassphrase, LazyProtectedKey};
use super::recipients::{Purpose, RecipientList, RecipientOptions};
use crate::fs::identity::Identity;
use crate::keys::{Recipient, SecretKey};
use crate::report::Reporter;

pub(crate) struct Credentials {
    /// The secret keys that are ready to use, the identities of plugins among them.
    pub keys: Vec<SecretKey>,
    /// The key files that a passphrase protects.
    pub protected: Vec<Arc<LazyProtectedKey>>,
    pub recipients: RecipientList,
    pub passphrase: Option<Arc<PassphraseInput>>,
    /// The files that the credentials came from, which no output may replace.
    pub files: Vec<Identity>,
    /// Whether a key came from a regular file, which `--rm` spares.
    pub(super) has_key_file: bool,
    pub(super) key_sources: KeySources,
    pub(super) key_commands: Vec<OsString>,
    pub(super) plugins: Arc<InteractiveHost>,
    pub(super) key_passphrase: Arc<KeyPassphrase>,
    /// The environment variables that the options name.
    variables: Vec<OsString>,
}

impl Credentials {
    /// Reads the key files. A passphrase is not read until it is needed.
    pub fn load(
        options: &CredentialOptions,
        stdin_is_data: bool,
        reporter: &Reporter,
    ) -> Result<Self> {
        let mut files = CredentialFiles::new(stdin_is_data);
        let file = options.key_passphrase_file.as_ref().map(|path| files.open(path)).transpose()?;
        let origin = file.map(|(name, file)| Origin::File { name, file });
        let key_passphrase = Arc::new(KeyPassphrase::new(origin, options.kdf_limit, reporter));
        let plugins = Arc::new(InteractiveHost::new(options.plugin_timeout, reporter));
        Self::read(options, files, key_passphrase, plugins, reporter)
    }

    /// Reads the new credentials of a rekey. They share the key passphrases and the plugin settings
    /// of `self`, so that the user is asked nothing twice.
    pub fn load_new(&self, options: &CredentialOptions, reporter: &Reporter) -> Result<Self> {
        let files = CredentialFiles::new(false);
        Self::read(options, files, self.key_passphrase.clone(), self.plugins.clone(), reporter)
    }

    fn read(
        options: &CredentialOptions,
        mut files: CredentialFiles,
        key_passphrase: Arc<KeyPassphrase>,
        plugins: Arc<InteractiveHost>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let passphrase = passphrase_origin(options, &mut files)?
            .map(|origin| Arc::new(PassphraseInput::new(origin, options.is_new, reporter)));
        let keys = SecretKeys::read(options, &mut files, &key_passphrase)?;
        let recipients = RecipientOptions {
            keys: options.recipients.clone(),
            files: options.recipient_files.clone(),
        };
        let recipients = RecipientList::read(&recipients, Purpose::Encrypt, &mut files, reporter)?;
        let credentials = Self {
            keys: keys.plain,
            protected: keys.protected,
            recipients,
            passphrase,
            files: files.opened,
            has_key_file: keys.has_regular_file,
            key_sources: keys.sources,
            key_commands: options.key_commands.clone(),
            plugins,
            key_passphrase,
            variables: options
                .key_variables
                .iter()
                .chain(&options.passphrase_env)
                .cloned()
                .collect(),
        };
        credentials.plugins.hide(credentials.secret_variables().map(Into::into));
        Ok(credentials)
    }

    /// Makes every protected key ready to encrypt to. An SSH key shows its public half, which
    /// joins the recipients. Any other key has to be opened, which may prompt.
    pub fn open_protected(&mut self) -> Result<()> {
        for protected in &self.protected {
            match protected.recipient() {
                Some(recipient) => self.recipients.keys.push(recipient),
                None => self.keys.extend(protected.open()?),
            }
        }
        self.protected.retain(|protected| protected.recipient().is_some());
        Ok(())
    }

    /// The public halves of the protected keys that show one without being opened.
    pub fn public_halves(&self) -> impl Iterator<Item = Recipient> {
        self.protected.iter().filter_map(|key| key.recipient())
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty() || !self.protected.is_empty()
    }

    /// Whether the keys are the default key, which no flag has named.
    pub fn has_default_key(&self) -> bool {
        self.key_sources.is_default
    }

    /// Whether there is a passphrase, and the user has to type it.
    pub fn prompts(&self) -> bool {
        self.passphrase.as_ref().is_some_and(|passphrase| passphrase.is_typed())
    }

    /// The variables that hold a secret, which other programs have no business seeing.
    pub fn secret_variables(&self) -> impl Iterator<Item = &OsStr> {
        let fixed = [passphrase::ENV, protected::ENV].map(OsStr::new);
        self.variables.iter().map(OsString::as_os_str).chain(fixed)
    }
}

/// Where the passphrase comes from. With no credential at all, the default is a passphrase.
fn passphrase_origin(
    options: &CredentialOptions,
    files: &mut CredentialFiles,
) -> Result<Option<Origin>> {
    Ok(Some(if let Some(path) = &options.passphrase_file {
        let (name, file) = files.open(path)?;
        Origin::File { name, file }
    } else if let Some(descriptor) = options.passphrase_fd {
        let (name, file) = files.open_descriptor(descriptor)?;
        Origin::File { name, file }
    } else if let Some(variable) = &options.passphrase_env {
        Origin::Env(variable.clone())
    } else if let Some(command) = &options.passphrase_command {
        Origin::Command(command.clone())
    } else if options.prompt {
        Origin::Prompt
    } else if options.names_secret_key() || options.names_recipient() {
        return Ok(None);
    } else if !options.is_new && std::env::var_os(passphrase::ENV).is_some() {
        Origin::Env(passphrase::ENV.into())
    } else {
        Origin::Prompt
    }))
}
