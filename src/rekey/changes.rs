//! What a rekey does to a file: which slots are kept, removed and added.
//!
//! This is read from the slots that will be written, not from what the mode was meant to do.

use super::options::Mode;
use crate::credentials::owners::SlotInfo;
use crate::format::Slot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Changed,
    /// The slots stay, and a bad header copy is written anew.
    Mended,
    Unchanged,
    /// The old credentials open no slot, and every slot belongs to the new credentials.
    DoneBefore,
}

impl Effect {
    pub fn is_written(self) -> bool {
        matches!(self, Self::Changed | Self::Mended)
    }
}

/// The slots of one header, and what is known about each.
#[derive(Clone, Copy)]
pub(super) struct Slots<'a> {
    pub stored: &'a [Slot],
    pub info: &'a [SlotInfo],
}

impl Slots<'_> {
    /// The slots that `other` lacks.
    fn missing_from(self, other: &[Slot]) -> Vec<SlotInfo> {
        select(self.info, |slot| !other.contains(&self.stored[slot.position]))
    }
}

#[derive(Debug)]
pub(crate) struct SlotChanges {
    pub effect: Effect,
    /// A slot that is made anew for the same owner counts as kept.
    pub kept: Vec<SlotInfo>,
    /// Only these have their positions from before the change.
    pub removed: Vec<SlotInfo>,
    pub added: Vec<SlotInfo>,
}

impl SlotChanges {
    pub(super) fn keeping(kept: Vec<SlotInfo>, effect: Effect) -> Self {
        Self { effect, kept, removed: Vec::new(), added: Vec::new() }
    }

    /// Compares the old slots with the new. The effect is `Changed` or `Unchanged`.
    pub(super) fn between(old: Slots, new: Slots, mode: Mode) -> Self {
        let mut changes = Self::keeping(Vec::new(), Effect::Changed);
        changes.removed = old.missing_from(new.stored);
        for (slot, stored) in new.info.iter().zip(new.stored) {
            match old.stored.iter().position(|old| old == stored) {
                Some(was) => {
                    changes
                        .kept
                        .push(SlotInfo { position: slot.position, ..old.info[was].clone() });
                }
                None => changes.add_or_renew(slot.clone()),
            }
        }

        // A slot that is made anew is worth a write only if it has a newer type, or shows its owner.
        let shown = |slots: &[SlotInfo]| slots.iter().filter(|it| it.shows_owner()).count();
        let is_same = changes.removed.is_empty()
            && changes.added.is_empty()
            && sorted_types(old.stored) == sorted_types(new.stored)
            && shown(&changes.kept) == shown(old.info);
        // `--only` and `--reencrypt` are relied on to leave no old slot, whatever its id states.
        match is_same && !mode.drops_every_slot() {
            true => Self::keeping(old.info.to_vec(), Effect::Unchanged),
            false => changes,
        }
    }

    /// Counts a slot that was just made. If its owner has lost slots, it stands in for all of them.
    fn add_or_renew(&mut self, new: SlotInfo) {
        let is_renewed = |old: &&SlotInfo| match &new.owner {
            Some(owner) => old.is_owned_by(&owner.recipient),
            None => old.owner.is_none() && old.new_key.is_some() && old.slot_type == new.slot_type,
        };
        let Some(old) = self.removed.iter().find(is_renewed).cloned() else {
            return self.added.push(new);
        };
        self.removed.retain(|it| it.owner != old.owner || it.new_key != old.new_key);
        self.kept.push(SlotInfo { is_yours: new.is_yours || old.is_yours, ..new });
    }

    /// For a repair of two headers that differ, which finishes or undoes an interrupted rekey. It
    /// keeps the slots `chosen`, and what it changes is measured against the other header.
    pub(super) fn set_against(&mut self, overwritten: Slots, chosen: &[Slot]) {
        let is_new = |slot: &mut SlotInfo| !overwritten.stored.contains(&chosen[slot.position]);
        self.added = self.kept.extract_if(.., is_new).collect();
        self.removed = overwritten.missing_from(chosen);
        self.effect = Effect::Changed;
    }

    /// The slots that the file has afterwards.
    pub(super) fn result(&self) -> impl Iterator<Item = &SlotInfo> {
        self.kept.iter().chain(&self.added)
    }

    /// Whether no secret of this run is known to open the result.
    pub(super) fn locks_out(&self) -> bool {
        !self.result().any(|slot| slot.is_yours)
    }
}

fn sorted_types(slots: &[Slot]) -> Vec<u8> {
    let mut types: Vec<_> = slots.iter().map(Slot::type_number).collect();
    types.sort_unstable();
    types
}

pub(super) fn select(slots: &[SlotInfo], is_wanted: impl Fn(&SlotInfo) -> bool) -> Vec<SlotInfo> {
    slots.iter().filter(|slot| is_wanted(slot)).cloned().collect()
}
