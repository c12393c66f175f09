//! Puts a file key into a slot for each credential.

use std::sync::Arc;

use subtle::ConstantTimeEq;

use super::{FileKey, PluginHost, Stretcher, Wrap, WrapContext, Wrapped, labels};
use crate::cipher::Engine;
use crate::error::{Error, Result};
use crate::format::{Argon2Cost, Fixed, MAX_SLOTS, Slot, SlotFormat, SlotType};

/// The credentials that a file is encrypted to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wrappers {
    pub cost: Argon2Cost,
    pub plugins: Option<Arc<dyn PluginHost>>,
    /// Passphrases first, then symmetric keys, then recipients.
    list: Vec<Arc<dyn Wrap>>,
}

impl Wrappers {
    /// A credential named twice gets one slot, so that removing that slot removes the credential.
    pub fn add(&mut self, new: impl Wrap + 'static) {
        let is_same = |old: &Arc<dyn Wrap>| {
            let identities = old.identity().zip(new.identity());
            old.slot_type() == new.slot_type()
                && identities.is_some_and(|(old, new)| old.ct_eq(new).into())
        };
        if let Some(position) = self.list.iter().position(is_same) {
            // One key may be named both as an SSH key and as an age recipient, whose slot serves both.
            if new.slot_format().is_age_stanza() {
                self.list[position] = Arc::new(new);
            }
        } else if self.list.len() <= MAX_SLOTS {
            // Past the limit `check` fails whatever is added.
            self.list.push(Arc::new(new));
            self.list.sort_by_key(|wrap| (wrap.slot_type() as u8).min(SlotType::X25519 as u8));
        }
    }

    /// Whether `slot` belongs to one of these age recipients, but is not age's stanza. If that
    /// recipient is a token's, its plugin cannot open the slot.
    pub fn renews(&self, slot: &Slot, file_key: &FileKey, fixed: Fixed) -> bool {
        let mut of_age = self.list.iter().filter(|one| one.slot_format().is_age_stanza());
        !slot.format().is_some_and(SlotFormat::is_age_stanza)
            && of_age.any(|one| file_key.is_owner(fixed, slot, &**one))
    }

    /// The credentials that own none of `slots`.
    pub fn without_owners_of(&self, slots: &[Slot], file_key: &FileKey, fixed: Fixed) -> Self {
        let mut rest = self.clone();
        rest.list.retain(|one| !slots.iter().any(|slot| file_key.is_owner(fixed, slot, &**one)));
        rest
    }

    /// Refuses, without any slow work, credentials that no file with the `kept` slots should get.
    pub fn check(&self, kept: &[Slot], stretcher: &Stretcher) -> Result<()> {
        let count = |kind| self.list.iter().filter(|wrap| wrap.slot_type() == kind).count();
        let passphrases = count(SlotType::Passphrase);
        if passphrases > 0 {
            if !self.cost.is_valid() {
                return Err(Error::InvalidSettings(
                    "Argon2 needs at least 1 pass, 1 to 16,777,215 lanes, and 8 KiB of memory for each lane",
                ));
            }
            let new_costs = std::iter::repeat_n(self.cost, passphrases);
            stretcher.check(kept.iter().filter_map(Slot::cost).chain(new_costs))?;
        }
        if self.list.len() > MAX_SLOTS {
            return Err(Error::OverLimit("a file holds at most 256 slots"));
        }
        let by_type = self.list.iter().map(|wrap| labels::of_type(wrap.slot_type()));
        labels::check(&by_type.collect::<Vec<_>>(), kept)?;
        if kept.is_empty() && self.list.is_empty() {
            return Err(Error::InvalidSettings(
                "a file needs at least one passphrase, key or recipient",
            ));
        }
        self.list.iter().try_for_each(|credential| credential.check(&self.context(stretcher)))
    }

    fn context<'a>(&'a self, stretcher: &'a Stretcher) -> WrapContext<'a> {
        WrapContext { cost: self.cost, stretcher, plugins: self.plugins.as_deref() }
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
        self.check(&kept, stretcher)?;
        let (old, mut sets) = (kept.len(), Vec::new());
        for credential in &self.list {
            let Wrapped { params, secret, labels } = credential.wrap(&self.context(stretcher))?;
            sets.push(labels.or_else(|| labels::of_type(credential.slot_type())));
            kept.push(file_key.wrap(engine, fixed, &**credential, params, &secret)?);
        }
        // Only now have the plugins named their labels.
        labels::check(&sets, &kept[..old])?;
        Ok(kept)
    }
}
