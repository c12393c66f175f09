//! Gives a decryptor the credentials of a run, and explains why they do not open a file.

use std::sync::Arc;

use anyhow::Result;

use super::default_key::DefaultKey;
use super::keys::KeySources;
use super::loaded::Credentials;
use super::passphrase::{PassphraseInput, with_oddity};
use super::plugins::is_plugin;
use super::protected::ProtectedKeySource;
use crate::decryptor::Decryptor;
use crate::error::Error;
use crate::file::{EncryptedFile, UnlockedFile};
use crate::format::{Header, Slot, SlotType};
use crate::keys::SecretKey;
use crate::report::failure::Failure;
use crate::report::names::show;

/// A decryptor with the credentials of a run. It adds a hint when they do not open a file.
pub(crate) struct CredentialDecryptor {
    decryptor: Decryptor,
    key_sources: KeySources,
    has_plugin: bool,
    passphrase: Option<Arc<PassphraseInput>>,
}

impl Credentials {
    /// Adds the credentials to `settings`. Those that need nothing from the user are tried first:
    /// a passphrase that is not typed, then native keys, then plugins, and last a prompt.
    pub fn decryptor(&self, settings: Decryptor) -> CredentialDecryptor {
        let mut decryptor = settings.plugins(self.plugins.clone());
        if let Some(passphrase) = self.passphrase.as_ref().filter(|it| !it.is_typed()) {
            decryptor = decryptor.passphrase_from(passphrase.clone());
        }
        // A protected key file may hold both native keys and plugins' identities, so it has two turns.
        for of_plugins in [false, true] {
            let keys = self.keys.iter().filter(|key| is_plugin(key) == of_plugins);
            decryptor = keys.fold(decryptor, Decryptor::key);
            for file in self.protected.iter().cloned() {
                decryptor = decryptor.keys_from(Arc::new(ProtectedKeySource { file, of_plugins }));
            }
        }
        if let Some(passphrase) = self.passphrase.as_ref().filter(|it| it.is_typed()) {
            decryptor = decryptor.passphrase_from(passphrase.clone());
        }
        CredentialDecryptor {
            decryptor,
            key_sources: self.key_sources.clone(),
            has_plugin: self.keys.iter().any(is_plugin),
            passphrase: self.passphrase.clone(),
        }
    }

    /// Adds only `key` to `settings`. The key must be one of these credentials.
    pub fn decryptor_of_key(&self, key: &SecretKey, settings: Decryptor) -> Decryptor {
        settings.plugins(self.plugins.clone()).key(key)
    }
}

impl CredentialDecryptor {
    pub fn decryptor(&self) -> &Decryptor {
        &self.decryptor
    }

    pub fn unlock<'a>(&self, file: &mut EncryptedFile<'a>) -> Result<UnlockedFile<'a>> {
        file.unlock(&self.decryptor).map_err(|error| self.explain(error, file.headers()))
    }

    /// If `error` says that no credential opens a file with these headers, this adds a hint at what may.
    pub fn explain(&self, error: Error, headers: &[Header]) -> anyhow::Error {
        let Error::WrongKey(mut why) = error else { return error.into() };
        let slots = || headers.iter().flat_map(|header| header.slots());
        let is_passphrase = |slot: &Slot| slot.slot_type() == Some(SlotType::Passphrase);
        let KeySources { names, is_default, default_failure } = &self.key_sources;
        let needs_key = !slots().any(is_passphrase);
        if !slots().all(is_passphrase) {
            match default_failure {
                Some(failure) if needs_key => return failure.clone().into(),
                Some(failure) => why += &format!(" ({failure})"),
                None if names.is_empty() => {}
                None if *is_default => why += &format!(" (tried the default key, {})", names[0]),
                None => why += &format!(" (tried {})", names.join(", ")),
            }
        }
        let refusal = Failure::of(Error::WrongKey(why));
        match !needs_key {
            true if self.passphrase.is_none() => refusal.hint("add -p to type its passphrase"),
            true => with_oddity(refusal, self.passphrase_oddity()),
            false if names.is_empty() => refusal.hint(how_to_give_a_key()),
            false if self.has_plugin && slots().any(|slot| matches!(slot.type_number(), 3 | 4)) => {
                refusal.hint(
                    "a plugin cannot open a slot that release 0.1 made for an age1… or age1pq1… key; someone who can open the file can renew that slot with `aegisx rekey --add`",
                )
            }
            false if *is_default => refusal.hint("name another key file with -k"),
 false => refusal,
        }
        .into()
    }

    /// Fails if there is a passphrase, and it opens none of the passphrase slots of `header`. It was
    /// then mistyped, and a rekey would keep the slot that it was meant to replace. `opened` says
    /// for each slot whether these credentials open it.
    pub fn check_passphrase_opens(&self, header: &Header, opened: &[bool]) -> Result<()> {
        let slots = header.slots().iter().zip(opened);
        let mut passphrase_slots = slots.filter(|(slot, _)| slot.cost().is_some()).peekable();
        if self.passphrase.is_some()
            && passphrase_slots.peek().is_some()
            && !passphrase_slots.any(|(_, &opens)| opens)
        {
            let wrong = Failure::of(Error::WrongKey("wrong passphrase".into()));
            return Err(with_oddity(wrong, self.passphrase_oddity()).into());
        }
        Ok(())
    }

    fn passphrase_oddity(&self) -> Option<&'static str> {
        self.passphrase.as_ref()?.oddity()
    }
}

fn how_to_give_a_key() -> String {
    let default = DefaultKey::place().map(|key| format!(", or keep it in {}", show(key.path)));
    format!("name the key file with -k{}", default.unwrap_or_default())
}
