//! Gives an encryptor the credentials that new files get.

use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::loaded::Credentials;
use super::plugins::is_plugin;
use super::protected::LazyProtectedKey;
use crate::encryptor::Encryptor;
use crate::report::failure::Failure;

/// An encryptor that opens its protected keys only once there is a file to write.
pub(crate) struct CredentialEncryptor {
    /// It has every credential but the `unopened` keys.
    partial: Encryptor,
    unopened: Vec<Arc<LazyProtectedKey>>,
    complete: OnceLock<Result<Encryptor, Failure>>,
}

impl Credentials {
    /// Adds the credentials to `settings`. It checks that they go together, unless that would take
    /// a prompt.
    pub fn lazy_encryptor(&self, settings: Encryptor) -> Result<CredentialEncryptor> {
        let mut partial = self.with_passphrase(self.encryptor_of_keys(settings));
        partial = self.keys.iter().filter(|key| is_plugin(key)).fold(partial, Encryptor::key);
        let mut unopened = Vec::new();
        for protected in &self.protected {
            match protected.recipient() {
                Some(recipient) => partial = partial.recipient(&recipient),
                None => unopened.push(protected.clone()),
            }
        }
        if unopened.is_empty() {
            partial.check()?;
        }
        Ok(CredentialEncryptor { partial, unopened, complete: OnceLock::new() })
    }

    /// Opens the protected keys now, adds all the credentials to `settings`, and checks that they
    /// go together.
    pub fn encryptor(&mut self, settings: Encryptor) -> Result<Encryptor> {
        self.open_protected()?;
        Ok(self.lazy_encryptor(settings)?.partial)
    }

    /// Adds the recipients and the keys, except plugins' identities and keys that are still protected.
    pub fn encryptor_of_keys(&self, settings: Encryptor) -> Encryptor {
        let keys = self.keys.iter().filter(|key| !is_plugin(key));
        let encryptor = keys.fold(self.with_plugins(settings), Encryptor::key);
        self.recipients.keys.iter().fold(encryptor, Encryptor::recipient)
    }

    /// Lets `settings` run plugins, and adds no credential.
    pub fn with_plugins(&self, settings: Encryptor) -> Encryptor {
        settings.plugins(self.plugins.clone())
    }

    /// Adds the passphrase, if there is one.
    pub fn with_passphrase(&self, encryptor: Encryptor) -> Encryptor {
        match &self.passphrase {
            Some(passphrase) => encryptor.passphrase_from(passphrase.clone()),
            None => encryptor,
        }
    }
}

impl CredentialEncryptor {
    /// The encryptor with every credential. The first call may prompt.
    pub fn encryptor(&self) -> Result<&Encryptor, Failure> {
        self.complete.get_or_init(|| self.add_unopened()).as_ref().map_err(Failure::clone)
    }

    fn add_unopened(&self) -> Result<Encryptor, Failure> {
        let mut encryptor = self.partial.clone();
        for protected in &self.unopened {
            encryptor = protected.open()?.iter().fold(encryptor, Encryptor::key);
        }
        Ok(encryptor)
    }
}
