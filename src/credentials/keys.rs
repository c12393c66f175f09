//! The secret keys of `-k`, `--key-env` and `--key-command`.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::files::CredentialFiles;
use super::options::CredentialOptions;
use super::protected::{KeyPassphrase, LazyProtectedKey};
use super::sources;
use crate::keyring::Keyring;
use crate::keys::SecretKey;
use crate::sys::Blocking;

#[derive(Default)]
pub(super) struct SecretKeys {
    pub plain: Vec<SecretKey>,
    pub protected: Vec<Arc<LazyProtectedKey>>,
    pub has_regular_file: bool,
}

impl SecretKeys {
    pub fn read(
        options: &CredentialOptions,
        files: &mut CredentialFiles,
        passphrase: &Arc<KeyPassphrase>,
    ) -> Result<Self> {
        let mut keys = Self::default();
        let mut add = |name: &str, keyring: Keyring| {
            keys.plain.extend(keyring.keys);
            let protected = |key| Arc::new(LazyProtectedKey::new(name, key, passphrase));
            keys.protected.extend(keyring.protected.into_iter().map(protected));
        };
        for path in &options.keys {
            let (name, file) = files.open(path)?;
            keys.has_regular_file |= file.metadata().is_ok_and(|it| it.is_file());
            add(&name, Keyring::read(Blocking(&file)).context(name.clone())?);
        }
        for variable in &options.key_variables {
            let (name, value) = sources::from_env(variable)?;
            // A CI service sets an empty variable for a secret that does not exist.
            anyhow::ensure!(!value.is_empty(), "{name} is empty");
            add(&name, Keyring::read(&value[..]).context(name.clone())?);
        }
        for command in &options.key_commands {
            let name = if options.is_new { "--new-key-command" } else { "--key-command" };
            let keyring = sources::from_command(command, |output| Keyring::read(output));
            add(name, keyring.context(name)?);
        }
        Ok(keys)
    }
}
