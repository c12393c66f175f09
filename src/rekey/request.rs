//! What the user asks of every file of a run.

use std::collections::HashSet;

use super::owners::Holder;
use super::slot_id::SlotId;
use crate::keys::Recipient;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Replace,
    Add,
    Only,
    RemoveSlot(SlotId),
    RemoveRecipients,
    Repair,
    Reencrypt,
}

impl Mode {
    pub fn takes_new_credentials(self) -> bool {
        self == Self::Add || self.replaces_opener()
    }

    /// Whether the old credentials stop working, unless they are among the new.
    pub fn replaces_opener(self) -> bool {
        self == Self::Replace || self.drops_every_slot()
    }

    pub fn drops_every_slot(self) -> bool {
        matches!(self, Self::Only | Self::Reencrypt)
    }
}

pub(super) struct Request {
    pub mode: Mode,
    /// How many different public keys were given as such, in flags and in recipients files.
    pub listed: usize,
    /// Those public keys, and the public halves of the new secret keys.
    pub new_recipients: HashSet<Recipient>,
    pub removals: Vec<Recipient>,
    /// Whether `--names` gave a list of the people who may have slots.
    pub has_names: bool,
    pub force: bool,
}

impl Request {
    /// Whether the owner of this slot is among the new recipients.
    pub fn includes(&self, holder: &Holder) -> bool {
        holder.owner.is_some_and(|owner| self.new_recipients.contains(owner.recipient))
    }
}
