//! The rules that catch a change which the user cannot have meant.
//!
//! They are pure functions of the request, the slots before and after, and a few facts about the file.

use std::sync::Arc;

use super::changes::{SlotChanges, select};
use super::options::Mode;
use super::request::Request;
use crate::credentials::owners::{Owner, SlotInfo};
use crate::format::{Slot, SlotType};
use crate::stored::rekey::StrayParity;

/// Something about a change that the user must know.
#[derive(Debug)]
pub(crate) enum Concern {
    /// No credential that the user gave opens the result.
    LocksOut,
    /// The default mode was given a list, and keeps these slots although the list lacks them.
    LeavesIn(Vec<SlotInfo>),
    /// These passphrases or symmetric keys would go, and no list of public keys can bring them back.
    DropsRecovery(Vec<SlotInfo>),
    /// `--reencrypt` was given no list of the team, and would drop these members.
    DropsTeam(Vec<SlotInfo>),
    /// A new passphrase would take the place of the default key, which the user has not named.
    DropsDefaultKey,
    /// Someone who is added may have a slot already, which shows no owner.
    MayDouble,
    /// Someone who is removed may also have one of these slots, which show no owner.
    MayStay { removed: Vec<Arc<Owner>>, slots: Vec<SlotInfo> },
    /// The file is a protected key file, and only the key inside it would be left to open it.
    LocksKeyIn,
    /// Any other file holds the key or the passphrase that would be needed to open it.
    LocksSecretIn,
    /// Other hard links to the file or to its parity would keep the old slots.
    LeavesHardLinks,
    /// The file's signature would not fit the new payload.
    DropsSignature,
    /// What may be the file's parity cannot be updated, and would keep the old slots.
    LeavesParity(StrayParity),
    /// The undo file of this name holds a copy of the old header.
    LeavesUndoFile(String),
    /// The change would keep a slot that an interrupted rekey had begun to remove.
    UndoesRemoval,
    /// The two headers differ, and the change starts from the older or from the newer.
    Interrupted { starts_before: bool },
}

pub(super) struct Finding {
    concern: Concern,
    /// Whether it stops the change unless that is forced. Otherwise it is a warning.
    refuses: bool,
}

impl Concern {
    fn refusal(self) -> Finding {
        self.refusal_if(true)
    }

    fn refusal_if(self, refuses: bool) -> Finding {
        Finding { concern: self, refuses }
    }
}

/// What matters about a file besides its slots.
#[derive(Default)]
pub(super) struct FileFacts {
    /// The positions of the slots of the result that a secret inside the file opens.
    pub opened_from_inside: Vec<usize>,
    pub is_armored: bool,
    /// The file would be rewritten, and it or its parity has hard links that the run does not reach.
    pub leaves_hard_links: bool,
    /// The file has a signature, and the run has no key to make another.
    pub cannot_be_signed_anew: bool,
    pub stray_parity: Vec<StrayParity>,
    /// The names of the undo files that hold old slots, and that the change would not remove.
    pub undo_files: Vec<String>,
}

/// Returns the concerns to warn of if the change may go ahead, or else those that forbid it.
pub(super) fn verdict(findings: Vec<Finding>, force: bool) -> Result<Vec<Concern>, Vec<Concern>> {
    match force || findings.iter().all(|finding| !finding.refuses) {
        true => Ok(findings.into_iter().map(|finding| finding.concern).collect()),
        false => Err(findings.into_iter().filter(|it| it.refuses).map(|it| it.concern).collect()),
    }
}

/// The findings about who can open the result. `before` are the old slots.
pub(super) fn of_slots(
    request: &Request,
    before: &[SlotInfo],
    changes: &SlotChanges,
) -> Vec<Finding> {
    let findings = [
        changes.locks_out().then(|| Concern::LocksOut.refusal()),
        leaves_in(request, changes),
        drops_recovery(request, changes),
        drops_team(request, changes),
        drops_default_key(request, changes),
        may_double(request, before, changes),
        may_stay(request, before, changes),
    ];
    findings.into_iter().flatten().collect()
}

/// The findings about the file's contents, its other names and its companions.
pub(super) fn of_file(request: &Request, changes: &SlotChanges, facts: FileFacts) -> Vec<Finding> {
    let reencrypts = request.mode == Mode::Reencrypt;
    // An old header that lives on does harm only if it lets in someone whom the new one does not.
    let revokes = reencrypts || !changes.removed.is_empty();
    let refusals = [
        locks_secret_in(changes, &facts),
        // A forced change warns of the links when it rewrites the file, so it needs no finding.
        (revokes && facts.leaves_hard_links && !request.force).then_some(Concern::LeavesHardLinks),
        (reencrypts && facts.cannot_be_signed_anew).then_some(Concern::DropsSignature),
    ];
    let strays = facts.stray_parity.into_iter().map(Concern::LeavesParity);
    let undo_files = facts.undo_files.into_iter().filter(|_| revokes).map(Concern::LeavesUndoFile);
    (refusals.into_iter().flatten().chain(undo_files).map(Concern::refusal))
        .chain(strays.map(|stray| stray.refusal_if(revokes)))
        .collect()
}

/// The finding for a file whose two headers differ. A rekey writes the spare header first, so `spare`
/// has the newer slots. `result` has those that this change would leave.
pub(super) fn of_interruption(
    first: &[Slot],
    spare: &[Slot],
    result: &[Slot],
    starts_before: bool,
) -> Finding {
    match result.iter().any(|slot| first.contains(slot) && !spare.contains(slot)) {
        true => Concern::UndoesRemoval.refusal(),
        false => Concern::Interrupted { starts_before }.refusal_if(false),
    }
}

fn locks_secret_in(changes: &SlotChanges, facts: &FileFacts) -> Option<Concern> {
    if facts.opened_from_inside.is_empty() {
        return None;
    }
    // `-k` opens a protected key file only by a passphrase, whatever other slots it has.
    let loses_passphrase = changes.removed.iter().any(SlotInfo::is_passphrase)
        && !changes.result().any(SlotInfo::is_passphrase);
    if facts.is_armored && loses_passphrase {
        return Some(Concern::LocksKeyIn);
    }
    let outside = || changes.result().filter(|it| !facts.opened_from_inside.contains(&it.position));
    let shuts_you_out =
        changes.removed.iter().any(|slot| slot.is_yours) && !outside().any(|slot| slot.is_yours);
    (shuts_you_out || outside().next().is_none()).then_some(Concern::LocksSecretIn)
}

fn leaves_in(request: &Request, changes: &SlotChanges) -> Option<Finding> {
    // One newcomer in the user's place is a successor. Any other list looks like the whole team.
    let is_successor = request.listed == 1
        && changes.locks_out()
        && !changes.kept.iter().any(|slot| request.includes(slot));
    let outsiders = select(&changes.kept, |slot| !request.includes(slot) && !slot.is_yours);
    (request.mode == Mode::Replace && request.listed > 0 && !is_successor && !outsiders.is_empty())
        .then(|| Concern::LeavesIn(outsiders).refusal())
}

fn drops_recovery(request: &Request, changes: &SlotChanges) -> Option<Finding> {
    let SlotChanges { kept, removed, added, .. } = changes;
    // Whoever stays in by a key on the list, and gives a recovery secret too, is not replacing that.
    let stays_on_list = request.listed > 0 && kept.iter().any(|slot| slot.is_yours);
    // A new passphrase or symmetric key takes the place of one old one.
    let has_fewer = |slot_type| {
        let count =
            |slots: &[SlotInfo]| slots.iter().filter(|it| it.slot_type == slot_type).count();
        count(removed) > count(added)
    };
    let lost = select(removed, |slot| match slot.slot_type {
        Some(SlotType::Passphrase | SlotType::Symmetric) if slot.is_yours => {
            stays_on_list && has_fewer(slot.slot_type)
        }
        Some(SlotType::Passphrase) => has_fewer(slot.slot_type),
        Some(SlotType::Symmetric) => request.listed > 0,
        _ => false,
    });
    (request.mode.replaces_old_credentials() && !lost.is_empty())
        .then(|| Concern::DropsRecovery(lost).refusal())
}

/// `--only` is there to drop people, but `--reencrypt` is meant to drop them only when it is given the team's list.
fn drops_team(request: &Request, changes: &SlotChanges) -> Option<Finding> {
    let has_team_list = request.listed > 1 || changes.kept.iter().any(|slot| !slot.is_yours);
    // `drops_recovery` covers the passphrases, and the symmetric keys if there is a list.
    let is_member = |it: &SlotInfo| it.is_public() || (!it.is_passphrase() && request.listed == 0);
    let team = select(&changes.removed, |slot| !slot.is_yours && is_member(slot));
    (request.mode == Mode::Reencrypt && !has_team_list && !team.is_empty())
        .then(|| Concern::DropsTeam(team).refusal())
}

fn drops_default_key(request: &Request, changes: &SlotChanges) -> Option<Finding> {
    let loses_key = changes.removed.iter().any(|slot| slot.is_yours && !slot.is_passphrase());
    (matches!(request.mode, Mode::Replace | Mode::Reencrypt) && request.names_no_key && loses_key)
        .then(|| Concern::DropsDefaultKey.refusal())
}

fn may_double(request: &Request, before: &[SlotInfo], changes: &SlotChanges) -> Option<Finding> {
    let may_double =
        changes.added.iter().any(|new| !new.is_yours && may_have_ownerless_slot(new, before));
    // A single recipient is a newcomer, but a list also names people who have a slot already.
    (matches!(request.mode, Mode::Add | Mode::Replace) && may_double)
        .then(|| Concern::MayDouble.refusal_if(request.listed > 1 && has_ownerless_slot(before)))
}

fn may_stay(request: &Request, before: &[SlotInfo], changes: &SlotChanges) -> Option<Finding> {
    let unknown = select(&changes.kept, SlotInfo::has_unknown_owner);
    // With no list of names, the slots of all other members are of unknown owner too.
    let is_likely = (request.has_names || has_ownerless_slot(before))
        && changes.removed.iter().any(|leaver| may_have_ownerless_slot(leaver, before));
    (request.mode == Mode::RemoveRecipients && !unknown.is_empty()).then(|| {
        Concern::MayStay { removed: request.removals.clone(), slots: unknown }.refusal_if(is_likely)
    })
}

/// Whether a key of the user's opens a slot that shows no owner, as release 0.1.0 made them.
fn has_ownerless_slot(before: &[SlotInfo]) -> bool {
    before.iter().any(|slot| slot.owner.is_some() && !slot.shows_owner())
}

/// Whether a slot that release 0.1.0 may have made could belong to the owner of `slot`.
fn may_have_ownerless_slot(slot: &SlotInfo, before: &[SlotInfo]) -> bool {
    // Slots are appended, so those after a slot that shows its owner were made by a later release,
    // unless someone went back to 0.1.0.
    let mut may_be_old = before.iter().take_while(|slot| !slot.shows_owner());
    may_be_old.any(|old| old.has_unknown_owner() && old.slot_type == slot.slot_type)
}
