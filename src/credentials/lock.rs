//! The credentials that new files get.

use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::is_plugin;
use super::{Credentials, Protected};
use crate::encryptor::Encryptor;
use crate::report::failure::Failure;

/// An encryptor that takes in its protected keys only once there is a file to write.
pub(crate) struct Lock {
    others: Encryptor,
    closed: Vec<Arc<Protected>>,
    whole: OnceLock<Result<Encryptor, Failure>>,
}

impl Credentials {
    /// Adds them to `encryptor`, and checks the set if that can be done before anything prompts.
    pub fn lock(&self, encryptor: Encryptor) -> Result<Lock> {
        let others = self.with_passphrase(self.encryptor_of_keys(encryptor));
        let identities = self.keys.iter().filter(|key| is_plugin(key));
        let (mut others, mut closed) = (identities.fold(others, Encryptor::key), Vec::new());
        for protected in &self.protected {
            match protected.recipient() {
                Some(recipient) => others = others.recipient(&recipient),
                None => closed.push(protected.clone()),
            }
        }
        if closed.is_empty() {
            others.check()?;
        }
        Ok(Lock { others, closed, whole: OnceLock::new() })
    }
}

impl Lock {
    /// This may prompt.
    pub fn encryptor(&self) -> Result<&Encryptor, Failure> {
        let whole = self.whole.get_or_init(|| {
            let add = |encryptor, protected: &Arc<Protected>| {
                Ok(protected.open()?.iter().fold(encryptor, Encryptor::key))
            };
            self.closed.iter().try_fold(self.others.clone(), add)
        });
        whole.as_ref().map_err(Failure::clone)
    }
}
