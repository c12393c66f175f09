//! What a change does: whose slots are kept, removed and added.
//!
//! It is read from the slots that will be written, not from what was meant.

use super::owners::Holder;
use super::request::Mode;
use crate::format::{Header, Slot};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Changed,
    /// The slots stay, and a bad header copy is written anew.
    Mended,
    Unchanged,
    /// The old credentials open no slot, and every slot is one of the new credentials'.
    DoneBefore,
}

impl State {
    pub fn is_written(self) -> bool {
        matches!(self, Self::Changed | Self::Mended)
    }
}

/// The slots of a header, and one holder for each.
pub(super) type Slots<'s, 'a> = (&'s [Slot], &'s [Holder<'a>]);

pub(super) struct Account<'a> {
    pub state: State,
    /// An owner whose slot is made anew counts as kept.
    pub kept: Vec<Holder<'a>>,
    /// These alone have the numbers from before the change.
    pub removed: Vec<Holder<'a>>,
    pub added: Vec<Holder<'a>>,
}

impl<'a> Account<'a> {
    pub fn keeping(kept: Vec<Holder<'a>>, state: State) -> Self {
        Self { state, kept, removed: Vec::new(), added: Vec::new() }
    }

    /// Compares the old slots with the new. The state is `Changed` or `Unchanged`.
    pub fn of(mode: Mode, (old, before): Slots<'_, 'a>, (new, after): Slots<'_, 'a>) -> Self {
        let mut account = Self::keeping(Vec::new(), State::Changed);
        account.removed = select(before, |holder| !new.contains(&old[holder.number - 1]));

        for (&holder, slot) in after.iter().zip(new) {
            if let Some(position) = old.iter().position(|old| old == slot) {
                account.kept.push(Holder { number: holder.number, ..before[position] });
                continue;
            }
            let is_renewed = |old: &&Holder| match holder.owner {
                Some(owner) => old.is_owned_by(owner.recipient),
                None => old.owner.is_none() && old.new_key.is_some() && old.kind == holder.kind,
            };
            match account.removed.iter().find(is_renewed).copied() {
                Some(old) => {
                    account.removed.retain(|it| (it.owner, it.new_key) != (old.owner, old.new_key));
                    let is_yours = holder.is_yours || old.is_yours;
                    account.kept.push(Holder { is_yours, ..holder });
                }
                None => account.added.push(holder),
            }
        }

        // A slot that is made anew is worth a write only if it has a newer type, or shows its owner.
        let shown = |holders: &[Holder]| holders.iter().filter(|it| it.shows_owner()).count();
        let is_same = account.removed.is_empty()
            && account.added.is_empty()
            && sorted_types(old) == sorted_types(new)
            && shown(&account.kept) == shown(before);
        // The other modes are relied on to leave no old slot, whatever its id says.
        match is_same && !mode.drops_every_slot() {
            true => Self::keeping(before.to_vec(), State::Unchanged),
            false => account,
        }
    }

    /// For a repair that keeps the header `chosen`, and so undoes or finishes a rekey: `holders` are
    /// those of the copy that it overwrites.
    pub fn set_against(&mut self, overwritten: &Header, holders: Vec<Holder<'a>>, chosen: &Header) {
        let is_only_in = |one: &Header, other: &Header, holder: &Holder| {
            !other.slots().contains(&one.slots()[holder.number - 1])
        };
        self.added = self.kept.extract_if(.., |it| is_only_in(chosen, overwritten, it)).collect();
        self.removed = select(&holders, |it| is_only_in(overwritten, chosen, it));
        self.state = State::Changed;
    }

    /// Whether no secret of this run is known to open the result.
    pub fn locks_out(&self) -> bool {
        !self.kept.iter().chain(&self.added).any(|holder| holder.is_yours)
    }
}

fn sorted_types(slots: &[Slot]) -> Vec<u8> {
    let mut types: Vec<_> = slots.iter().map(Slot::type_number).collect();
    types.sort_unstable();
    types
}

pub(super) fn select<'a>(
    holders: &[Holder<'a>],
    is_wanted: impl Fn(&Holder<'a>) -> bool,
) -> Vec<Holder<'a>> {
    holders.iter().copied().filter(is_wanted).collect()
}
