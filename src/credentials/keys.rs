//! The secret keys of `-k`, `--key-env` and `--key-command`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::default_key::DefaultKey;
use super::files::CredentialFiles;
use super::options::CredentialOptions;
use super::protected::{KeyPassphrase, LazyProtectedKey};
use super::sources;
use crate::keyring::Keyring;
use crate::keys::SecretKey;
use crate::report::failure::Failure;
use crate::sys::Blocking;

#[derive(Default)]
pub(super) struct SecretKeys {
    pub plain: Vec<SecretKey>,
    pub protected: Vec<Arc<LazyProtectedKey>>,
    pub has_regular_file: bool,
    pub sources: KeySources,
}

/// Where the secret keys of a run came from.
#[derive(Clone, Default)]
pub(super) struct KeySources {
    /// The files, variables and commands, as messages name them.
    pub names: Vec<String>,
    /// Whether no flag has named a credential, and the default key stands in.
    pub is_default: bool,
    /// Why the default key could not be read. That matters only to a file which needs a key.
    pub default_failure: Option<Failure>,
}

impl SecretKeys {
    pub fn read(
        options: &CredentialOptions,
        files: &mut CredentialFiles,
        passphrase: &Arc<KeyPassphrase>,
    ) -> Result<Self> {
        let mut keys = Self::default();
        if options.uses_default_key
            && !options.gives_a_secret()
            && let Some(default) = DefaultKey::find()
        {
            let read = keys.read_file(&default.path, files, passphrase).context(default.title());
            keys.sources.is_default = read.is_ok();
            keys.sources.default_failure = read.err().map(Failure::of);
        }
        for path in &options.keys {
            keys.read_file(path, files, passphrase)?;
        }
        for variable in &options.key_variables {
            let (name, value) = sources::from_env(variable)?;
            // A CI service sets an empty variable for a secret that does not exist.
            anyhow::ensure!(!value.is_empty(), "{name} is empty");
            keys.add(&name, Keyring::read(&value[..]).context(name.clone())?, passphrase);
        }
        for command in &options.key_commands {
            let name = if options.is_new { "--new-key-command" } else { "--key-command" };
            let keyring = sources::from_command(command, |output| Keyring::read(output));
            keys.add(name, keyring.context(name)?, passphrase);
        }
        Ok(keys)
    }

    fn read_file(
        &mut self,
        path: &Path,
        files: &mut CredentialFiles,
        passphrase: &Arc<KeyPassphrase>,
    ) -> Result<()> {
        let (name, file) = files.open(path)?;
        self.add(&name, Keyring::read(Blocking(&file)).context(name.clone())?, passphrase);
        self.has_regular_file |= file.metadata().is_ok_and(|it| it.is_file());
        Ok(())
    }

    fn add(&mut self, name: &str, keyring: Keyring, passphrase: &Arc<KeyPassphrase>) {
        self.plain.extend(keyring.keys);
        let protected = |key| Arc::new(LazyProtectedKey::new(name, key, passphrase));
        self.protected.extend(keyring.protected.into_iter().map(protected));
        self.sources.names.push(name.to_owned());
    }
}
