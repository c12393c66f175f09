//! What is known about one slot.

use std::sync::Arc;

use crate::format::SlotType;
use crate::keys::Recipient;

/// A public key, and the name that a comment in a recipients file gives it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Owner {
    pub recipient: Recipient,
    pub name: Option<String>,
}

/// A slot, and who is known to be able to open it.
#[derive(Clone, Debug, Default)]
pub(crate) struct SlotInfo {
    /// Its position in the header, from 0.
    pub position: usize,
    /// `None` for a type that this release does not know.
    pub slot_type: Option<SlotType>,
    pub owner: Option<Arc<Owner>>,
    /// The owner that the slot's id states. Slots of release 0.1.0 state none, and anyone who
    /// can open the file can make a slot that states the wrong one.
    pub stated_owner: Option<Arc<Owner>>,
    /// Whether a credential that the user gave is known to open it.
    pub is_yours: bool,
    /// The position among the new keys of a rekey of the first that opens it. A plugin's identity
    /// does not count, since it may open the slots of many people.
    pub new_key: Option<usize>,
}

impl SlotInfo {
    pub fn is_owned_by(&self, recipient: &Recipient) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.recipient == *recipient)
    }

    /// Whether anyone with the file key and the owner's public key would find that owner.
    pub fn shows_owner(&self) -> bool {
        self.owner.is_some() && self.owner == self.stated_owner
    }

    pub fn has_unknown_owner(&self) -> bool {
        self.owner.is_none() && !self.is_yours
    }

    pub fn is_passphrase(&self) -> bool {
        self.slot_type == Some(SlotType::Passphrase)
    }

    /// Whether it may have been made for a public key.
    pub fn is_public(&self) -> bool {
        !matches!(self.slot_type, Some(SlotType::Passphrase | SlotType::Symmetric))
    }
}
