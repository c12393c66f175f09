//! The old and the new credentials of a rekey.

use std::collections::HashSet;

use anyhow::Result;

use super::options::Mode;
use crate::credentials::owners::KnownKeys;
use crate::credentials::{CredentialDecryptor, Credentials, RecipientList, is_plugin};
use crate::decryptor::Decryptor;
use crate::encryptor::Encryptor;
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::format::Argon2Cost;
use crate::keys::{PassphraseSource, Recipient, SecretKey};
use crate::setup::Setup;

pub(super) struct RekeyKeys {
    pub old: Credentials,
    pub new: Credentials,
    /// It has the old credentials.
    pub decryptor: CredentialDecryptor,
    /// It has all the new credentials in the modes that drop every slot, and none in the modes that
    /// add no slot. The other modes use [`Self::encryptor_for_missing`].
    pub encryptor: Encryptor,
    pub known: KnownKeys,
    /// The new credentials, except the passphrase and the identities of plugins.
    native_keys: Encryptor,
    /// The same with the passphrase. All files share it, so that Argon2 runs once.
    native_keys_and_passphrase: Encryptor,
    cost: Argon2Cost,
    /// A decryptor with no credential.
    pub settings: Decryptor,
}

impl RekeyKeys {
    /// Opens the protected keys among `new`, which may prompt. `lists` name other people.
    pub fn new(
        old: Credentials,
        mut new: Credentials,
        lists: &[&RecipientList],
        mode: Mode,
        cost: Argon2Cost,
        setup: &Setup,
    ) -> Result<Self> {
        let mut encryptor = setup.encryptor(cost);
        if mode.takes_new_credentials() {
            let is_of_plugin =
                |error: &anyhow::Error| matches!(error.downcast_ref(), Some(Error::Plugin { .. }));
            match new.encryptor(encryptor.clone()) {
                // Whoever has a slot already keeps it, so their plugin need not be installed.
                Err(error) if !mode.drops_every_slot() && is_of_plugin(&error) => {}
                checked => encryptor = checked?,
            }
        }
        let native_keys = new.encryptor_of_keys(setup.encryptor(cost));
        Ok(Self {
            decryptor: old.decryptor(setup.decryptor()),
            encryptor,
            known: KnownKeys::new(&old, Some(&new), lists, setup.decryptor()),
            native_keys_and_passphrase: new.with_passphrase(native_keys.clone()),
            native_keys,
            cost,
            settings: setup.decryptor(),
            old,
            new,
        })
    }

    /// The new public keys, and the public halves of the new secret keys.
    pub fn new_recipients(&self) -> HashSet<Recipient> {
        let halves = self.new.keys.iter().filter_map(SecretKey::recipient);
        self.new.recipients.keys.iter().cloned().chain(halves).collect()
    }

    pub fn has_new_secrets(&self) -> bool {
        !self.new.keys.is_empty() || self.new.passphrase.is_some()
    }

    /// For each slot, whether the default mode drops it. With no credential flag that mode changes
    /// the passphrase of a file that has one, and the default key must not lose its slot by that.
    pub fn slots_to_replace(&self, file: &mut EncryptedFile) -> Result<Vec<bool>> {
        let has_passphrase = file.header().slots().iter().any(|slot| slot.cost().is_some());
        Ok(match &self.old.passphrase {
            Some(passphrase) if has_passphrase && self.old.has_default_key() => {
                file.slots_opened_by(&self.settings.clone().passphrase_from(passphrase.clone()))?
            }
            _ => file.slots_opened_by(self.decryptor.decryptor())?,
        })
    }

    /// An encryptor for the new credentials that have none of the `kept` slots. The library itself
    /// skips a recipient who has one, so only the passphrase and plugins' identities are left out.
    pub fn encryptor_for_missing(
        &self,
        file: &mut EncryptedFile,
        kept: &[bool],
        keeps_passphrase: bool,
    ) -> Result<Encryptor> {
        let mut encryptor = match keeps_passphrase {
            true => self.native_keys.clone(),
            false => self.native_keys_and_passphrase.clone(),
        };
        // A slot that a plugin's identity opens may be someone else's too, so it is never made anew.
        let new_keys = self.new.keys.iter().zip(self.known.new_keys());
        for (key, decryptor) in new_keys.filter(|(key, _)| is_plugin(key)) {
            let opened = file.slots_opened_by(decryptor)?;
            if !opened.iter().zip(kept).any(|(&opens, &is_kept)| opens && is_kept) {
                encryptor = encryptor.key(key);
            }
        }
        Ok(encryptor)
    }

    /// Finds a slot among those that are `kept` which the new passphrase opens at the new cost.
    pub fn slot_of_new_passphrase(
        &self,
        file: &mut EncryptedFile,
        kept: &[bool],
    ) -> Result<Option<usize>> {
        let slots = file.header().slots().iter().zip(kept);
        let candidates: Vec<_> =
            slots.map(|(slot, &is_kept)| is_kept && slot.cost() == Some(self.cost)).collect();
        if !candidates.contains(&true) {
            return Ok(None);
        }
        let Some(passphrase) = self.new_passphrase()? else { return Ok(None) };
        let opened = match file.slots_opened_by(&passphrase) {
            Err(Error::KdfLimit(_)) => return Ok(None),
            opened => opened?,
        };
        Ok(opened.iter().zip(candidates).position(|(&opens, is_candidate)| opens && is_candidate))
    }

    /// A decryptor with the new passphrase, if there is one. This may prompt.
    pub fn new_passphrase(&self) -> Result<Option<Decryptor>> {
        let Some(source) = &self.new.passphrase else { return Ok(None) };
        Ok(Some(self.settings.clone().passphrase(&source.for_new_slot()?)))
    }
}
