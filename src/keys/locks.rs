//! The credentials that a file is encrypted to, and the slots made from them.

use std::sync::{Arc, OnceLock};

use subtle::ConstantTimeEq;

use super::hpke::Scheme;
use super::{FileKey, Passphrase, Recipient, Secret, SecretKey, Stretcher, random};
use crate::cipher::Engine;
use crate::error::{Error, Result};
use crate::format::{Argon2Cost, Argon2Params, Fixed, MAX_SLOTS, Slot, SlotType};

#[derive(Clone, Debug)]
pub(crate) struct Locks {
    pub cost: Argon2Cost,
    /// Each has one salt for all its files, so that it is stretched once.
    passphrases: Vec<(Passphrase, Arc<OnceLock<[u8; 16]>>)>,
    symmetric: Vec<SecretKey>,
    recipients: Vec<Recipient>,
}

impl Default for Locks {
    fn default() -> Self {
        Self {
            cost: Argon2Cost::DEFAULT,
            passphrases: Vec::new(),
            symmetric: Vec::new(),
            recipients: Vec::new(),
        }
    }
}

impl Locks {
    pub fn add_passphrase(&mut self, passphrase: &Passphrase) {
        self.passphrases.push((passphrase.clone(), Arc::default()));
    }

    /// For a key pair this adds its public half.
    pub fn add_key(&mut self, key: &SecretKey) {
        let same = |other: &SecretKey| other.secret.bytes().ct_eq(key.secret.bytes()).into();
        match key.recipient() {
            Some(recipient) => self.add_recipient(&recipient),
            None if self.is_overfull() || self.symmetric.iter().any(same) => {}
            None => self.symmetric.push(key.clone()),
        }
    }

    /// A recipient named twice gets one slot, so that removing that slot removes the recipient.
    pub fn add_recipient(&mut self, recipient: &Recipient) {
        if !self.is_overfull() && !self.recipients.contains(recipient) {
            self.recipients.push(recipient.clone());
        }
    }

    pub fn len(&self) -> usize {
        self.passphrases.len() + self.symmetric.len() + self.recipients.len()
    }

    /// Past this point `check` fails whatever is added, so adding may stop.
    fn is_overfull(&self) -> bool {
        self.len() > MAX_SLOTS
    }

    /// Refuses, without any slow work, a set of credentials that no file should have.
    pub fn check(&self) -> Result<()> {
        if self.is_overfull() {
            return Err(Error::OverLimit("a file holds at most 256 slots"));
        }
        refuse_mixed_recipients(
            self.recipients.iter().map(|recipient| recipient.scheme.slot_type()),
        )
    }

    /// Refuses a cost that Argon2 forbids, or that a reader with the same limit would.
    pub fn check_cost(&self, stretcher: &Stretcher) -> Result<()> {
        if !self.cost.is_valid() {
            return Err(Error::InvalidSettings(
                "Argon2 needs at least 1 pass, 1 to 16,777,215 lanes, and 8 KiB of memory for each lane",
            ));
        }
        stretcher.check([self.cost])
    }

    /// The slots in `kept`, and a new one for each credential.
    pub fn slots(
        &self,
        mut kept: Vec<Slot>,
        file_key: &FileKey,
        fixed: Fixed,
        engine: Engine,
        stretcher: &Stretcher,
    ) -> Result<Vec<Slot>> {
        self.check()?;
        let new_types = self.recipients.iter().map(|recipient| recipient.scheme.slot_type());
        if !self.recipients.is_empty() {
            refuse_mixed_recipients(kept.iter().filter_map(Slot::known_type).chain(new_types))?;
        }
        if !self.passphrases.is_empty() {
            self.check_cost(stretcher)?;
            let kept_costs = kept.iter().filter_map(Slot::argon2).map(|params| params.cost);
            stretcher.check(kept_costs.chain(self.passphrases.iter().map(|_| self.cost)))?;
        }

        let mut add = |kind, params, secret: &Secret| -> Result<()> {
            kept.push(file_key.wrap(engine, fixed, kind, params, secret)?);
            Ok(())
        };
        for (passphrase, salt) in &self.passphrases {
            let fresh = random()?;
            let params = Argon2Params { cost: self.cost, salt: *salt.get_or_init(|| fresh) };
            add(SlotType::Passphrase, params.to_bytes(), &passphrase.secret(params, stretcher)?)?;
        }
        for key in &self.symmetric {
            add(SlotType::Symmetric, Vec::new(), &key.secret)?;
        }
        for Recipient { scheme, public_key } in &self.recipients {
            let (enc, secret) = Scheme::encapsulate(*scheme, public_key)
                .ok_or_else(|| Error::InvalidKey("not a valid public key".into()))?;
            add(scheme.slot_type(), enc, &secret)?;
        }
        if kept.is_empty() {
            return Err(Error::InvalidSettings(
                "a file needs at least one passphrase, key or recipient",
            ));
        }
        Ok(kept)
    }
}

fn refuse_mixed_recipients(types: impl Iterator<Item = SlotType> + Clone) -> Result<()> {
    let has = |wanted| types.clone().any(|found| found == wanted);
    if has(SlotType::PostQuantum) && has(SlotType::X25519) {
        return Err(Error::InvalidSettings(
            "post-quantum and X25519 recipients cannot be mixed: the X25519 slot would undo the other's protection",
        ));
    }
    Ok(())
}
