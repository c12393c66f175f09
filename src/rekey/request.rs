//! The options of a run once its key files have been read, in the form that the rules need.

use std::collections::HashSet;
use std::sync::Arc;

use super::options::Mode;
use crate::credentials::owners::{Owner, SlotInfo};
use crate::keys::Recipient;

pub(super) struct Request {
    pub mode: Mode,
    /// How many different public keys were given as such, in flags and in recipients files.
    pub listed: usize,
    /// Those public keys, and the public halves of the new secret keys.
    pub new_recipients: HashSet<Recipient>,
    pub removals: Vec<Arc<Owner>>,
    /// Whether `--names` gave a list of the people who may have slots.
    pub has_names: bool,
    /// Whether no flag names a key, old or new, so that the default key opens the file unasked.
    pub names_no_key: bool,
    pub force: bool,
}

impl Request {
    /// Whether the owner of this slot is among the new recipients.
    pub fn includes(&self, slot: &SlotInfo) -> bool {
        slot.owner.as_ref().is_some_and(|owner| self.new_recipients.contains(&owner.recipient))
    }

    /// Whether the owner of this slot is to be removed.
    pub fn removes(&self, slot: &SlotInfo) -> bool {
        self.removals.iter().any(|removed| slot.is_owned_by(&removed.recipient))
    }
}
