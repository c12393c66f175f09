//! Finds the slot that a credential opens.

use super::{FileKey, Passphrase, Secret, SecretKey, Stretcher};
use crate::cipher::Engine;
use crate::error::{Error, Result};
use crate::format::{Header, Slot, SlotType};

/// A header whose mac holds, and its file key.
#[derive(Clone)]
pub(crate) struct Unlocked {
    pub header: Header,
    pub file_key: FileKey,
}

/// A search through the header copies of one file, in order of preference.
pub(crate) struct Search<'a> {
    pub copies: &'a [Header],
    pub engine: Engine,
    pub stretcher: &'a Stretcher,
}

impl Search<'_> {
    pub fn with_keys(&self, keys: &[SecretKey]) -> Result<Option<Unlocked>> {
        self.first_match(|header, slot| Ok(self.open_with_keys(header, slot, keys)))
    }

    pub fn with_passphrases(&self, passphrases: &[Passphrase]) -> Result<Option<Unlocked>> {
        if passphrases.is_empty() || !self.takes_passphrase()? {
            return Ok(None);
        }
        self.first_match(|header, slot| self.open_with_passphrases(header, slot, passphrases))
    }

    /// Whether a passphrase is worth asking for. It refuses excessive costs before any is paid.
    pub fn takes_passphrase(&self) -> Result<bool> {
        let mut any = false;
        for header in self.copies {
            let tried: Vec<_> = header
                .slots
                .iter()
                .filter_map(Slot::argon2)
                .map(|params| params.cost)
                .filter(|&cost| self.stretcher.check([cost]).is_ok())
                .collect();
            any |= !tried.is_empty();
            self.stretcher.check(tried)?;
        }
        if !any {
            self.check_every_cost()?;
        }
        Ok(any)
    }

    /// For each slot of the first copy, whether one of the credentials opens it.
    pub fn opened_slots(
        &self,
        keys: &[SecretKey],
        passphrases: &[Passphrase],
    ) -> Result<Vec<bool>> {
        if !passphrases.is_empty() {
            // A slot left untried might be one that must go.
            self.check_every_cost()?;
        }
        let Some(header) = self.copies.first() else {
            return Ok(Vec::new());
        };
        let opens = |slot| {
            Ok(self.open_with_keys(header, slot, keys).is_some()
                || self.open_with_passphrases(header, slot, passphrases)?.is_some())
        };
        header.slots.iter().map(opens).collect()
    }

    /// Why nothing opened, given what was tried.
    pub fn refusal(&self, keys: &[SecretKey], tried_passphrase: bool) -> Error {
        if tried_passphrase && let Err(over_limit) = self.check_every_cost() {
            return over_limit;
        }
        let has = |kind| self.slots().any(|slot| slot.known_type() == Some(kind));
        let needs: Vec<_> =
            SlotType::ALL.into_iter().filter(|&kind| has(kind)).map(credential_name).collect();
        if needs.is_empty() {
            return Error::Unsupported("every slot is of an unknown type".into());
        }
        let wrong_passphrase = tried_passphrase && has(SlotType::Passphrase);
        let wrong_key = keys.iter().any(|key| has(key.key_type().slot_type()));
        Error::WrongKey(match (wrong_passphrase, wrong_key) {
            (true, true) => "wrong passphrase and wrong key: neither opens this file".into(),
            (true, false) => "wrong passphrase".into(),
            (false, true) => "wrong key: it opens none of this file's slots".into(),
            (false, false) => format!("this file needs {}", needs.join(" or ")),
        })
    }

    fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.copies.iter().flat_map(|header| &header.slots)
    }

    fn check_every_cost(&self) -> Result<()> {
        self.slots()
            .filter_map(Slot::argon2)
            .try_for_each(|params| self.stretcher.check([params.cost]))
    }

    fn first_match(
        &self,
        open: impl Fn(&Header, &Slot) -> Result<Option<FileKey>>,
    ) -> Result<Option<Unlocked>> {
        let mut outcome = Ok(None);
        for header in self.copies {
            for slot in &header.slots {
                match open(header, slot)? {
                    Some(file_key) if file_key.authenticates(header) => {
                        return Ok(Some(Unlocked { header: header.clone(), file_key }));
                    }
                    Some(_) => {
                        outcome = Err(Error::DamagedHeader("its mac is wrong, so it was altered"))
                    }
                    None => {}
                }
            }
        }
        outcome
    }

    fn open_with_keys(&self, header: &Header, slot: &Slot, keys: &[SecretKey]) -> Option<FileKey> {
        keys.iter().find_map(|key| self.open(header, slot, &key.slot_secret(slot)?))
    }

    fn open_with_passphrases(
        &self,
        header: &Header,
        slot: &Slot,
        passphrases: &[Passphrase],
    ) -> Result<Option<FileKey>> {
        if let Some(params) =
            slot.argon2().filter(|params| self.stretcher.check([params.cost]).is_ok())
        {
            for passphrase in passphrases {
                if let Some(file_key) =
                    self.open(header, slot, &passphrase.secret(params, self.stretcher)?)
                {
                    return Ok(Some(file_key));
                }
            }
        }
        Ok(None)
    }

    fn open(&self, header: &Header, slot: &Slot, secret: &Secret) -> Option<FileKey> {
        FileKey::unwrap(self.engine, header.fixed, slot, secret)
    }
}

fn credential_name(kind: SlotType) -> &'static str {
    match kind {
        SlotType::Passphrase => "a passphrase",
        SlotType::Symmetric => "a symmetric key",
        SlotType::X25519 => "an X25519 secret key",
        SlotType::PostQuantum => "a post-quantum secret key",
    }
}
