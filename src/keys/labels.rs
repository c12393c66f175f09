//! Which slots may share a file. By age's rule, every recipient must have the same labels.

use super::plugin::params::{Labels, POST_QUANTUM, stored_labels};
use crate::error::{Error, Result};
use crate::format::{Slot, SlotType};

/// The labels of a native recipient. Passphrases and symmetric keys have no set of labels.
pub(super) fn of_type(kind: SlotType) -> Option<Labels> {
    match kind {
        SlotType::X25519 => Some(Labels::new()),
        SlotType::PostQuantum => Some([POST_QUANTUM.into()].into()),
        SlotType::Passphrase | SlotType::Symmetric | SlotType::Plugin => None,
    }
}

fn of_slot(slot: &Slot) -> Option<Labels> {
    match slot.slot_type()? {
        SlotType::Plugin => stored_labels(slot),
        kind => of_type(kind),
    }
}

/// Refuses `new` slots that must not stand beside each other, or beside those that are `kept`.
pub(super) fn check(new: &[Option<Labels>], kept: &[Slot]) -> Result<()> {
    let Some(first) = new.iter().flatten().next() else { return Ok(()) };
    let kept: Vec<_> = kept.iter().map(of_slot).collect();
    let all = || new.iter().chain(&kept);
    // A label of a plugin's own is there to keep every other way in out of the file.
    if all().flatten().flatten().any(|label| label != POST_QUANTUM) {
        return match all().all(|labels| labels.as_ref() == Some(first)) {
            true => Ok(()),
            false => Err(Error::InvalidSettings(
                "an age plugin's labels forbid its slot to share a file with these other slots",
            )),
        };
    }
    match all().flatten().all(|labels| labels == first) {
        true => Ok(()),
        false => Err(Error::MixedRecipients),
    }
}
