//! The rules that tell a change which the user cannot have meant.
//!
//! They are pure functions of the request, the slots before and after, and a few facts about the
//! file. `words` has their messages.

use super::account::{Account, select};
use super::owners::Holder;
use super::request::{Mode, Request};
use crate::format::Slot;

/// Something about a change that the user must know.
pub(super) enum Concern<'a> {
    LocksOut,
    /// The default mode was given a list, and keeps these slots although the list lacks them.
    LeavesIn(Vec<Holder<'a>>),
    /// These are passphrases or symmetric keys, which no list of public keys can hold.
    DropsRecovery(Vec<Holder<'a>>),
    DropsTeam(Vec<Holder<'a>>),
    /// Someone who is added may have a slot already, which shows no owner.
    MayDouble,
    /// Someone who is removed may also have one of these slots, which show no owner.
    MayStay(Vec<Holder<'a>>),
    LocksKeyIn,
    LeavesHardLinks,
    DropsSignature,
    LeavesParity(StrayParity),
    /// The change would keep a slot that an interrupted rekey had begun to remove.
    UndoesRemoval,
    /// The two headers differ, and the change starts from the older or from the newer.
    Interrupted {
        starts_before: bool,
    },
}

/// What lies where the file's parity would, and cannot be brought up to date.
#[derive(Clone)]
pub(super) struct StrayParity {
    pub name: String,
    /// If so, it is the parity of another file, or of an earlier version of this one.
    pub is_readable: bool,
}

pub(super) struct Finding<'a> {
    pub concern: Concern<'a>,
    /// Whether it stops the change unless that is forced. Otherwise it is a warning.
    pub refuses: bool,
}

impl<'a> Concern<'a> {
    fn refusal(self) -> Finding<'a> {
        self.refusal_if(true)
    }

    fn refusal_if(self, refuses: bool) -> Finding<'a> {
        Finding { concern: self, refuses }
    }
}

/// What matters about a file besides its slots.
pub(super) struct Facts {
    /// It is a protected key file, and only the key inside it would be left to open it.
    pub locks_key_in: bool,
    /// It would be rewritten, and it or its parity has hard links that the run does not reach.
    pub leaves_hard_links: bool,
    /// It has a signature, and the run has no key to make another.
    pub cannot_be_signed_anew: bool,
    pub stray_parity: Vec<StrayParity>,
}

/// The findings about who can open the result. `before` are the holders of the old slots.
pub(super) fn of_slots<'a>(
    request: &Request,
    before: &[Holder<'a>],
    account: &Account<'a>,
) -> Vec<Finding<'a>> {
    let findings = [
        account.locks_out().then(|| Concern::LocksOut.refusal()),
        leaves_in(request, account),
        drops_recovery(request, account),
        drops_team(request, account),
        may_double(request, before, account),
        may_stay(request, before, account),
    ];
    findings.into_iter().flatten().collect()
}

/// The findings about the file's contents, its other names and its companions.
pub(super) fn of_file<'a>(request: &Request, account: &Account, facts: Facts) -> Vec<Finding<'a>> {
    let reencrypts = request.mode == Mode::Reencrypt;
    // An old header that lives on does harm only if it lets in someone whom the new one does not.
    let revokes = reencrypts || !account.removed.is_empty();
    let refusals = [
        facts.locks_key_in.then_some(Concern::LocksKeyIn),
        (revokes && facts.leaves_hard_links).then_some(Concern::LeavesHardLinks),
        (reencrypts && facts.cannot_be_signed_anew).then_some(Concern::DropsSignature),
    ];
    let strays = facts.stray_parity.into_iter().map(Concern::LeavesParity);
    (refusals.into_iter().flatten().map(Concern::refusal))
        .chain(strays.map(|stray| stray.refusal_if(revokes)))
        .collect()
}

/// For a file whose two headers differ. A rekey writes the spare first, so that is the newer.
pub(super) fn of_interruption<'a>(
    [first, spare]: [&[Slot]; 2],
    starts_before: bool,
    result: &[Slot],
) -> Finding<'a> {
    match result.iter().any(|slot| first.contains(slot) && !spare.contains(slot)) {
        true => Concern::UndoesRemoval.refusal(),
        false => Concern::Interrupted { starts_before }.refusal_if(false),
    }
}

fn leaves_in<'a>(request: &Request, account: &Account<'a>) -> Option<Finding<'a>> {
    // One newcomer in the user's place is a successor. Any other list looks like the whole team.
    let is_successor = request.listed == 1
        && account.locks_out()
        && !account.kept.iter().any(|holder| request.includes(holder));
    let outsiders = select(&account.kept, |holder| !request.includes(holder) && !holder.is_yours);
    (request.mode == Mode::Replace && request.listed > 0 && !is_successor && !outsiders.is_empty())
        .then(|| Concern::LeavesIn(outsiders).refusal())
}

fn drops_recovery<'a>(request: &Request, account: &Account<'a>) -> Option<Finding<'a>> {
    let Account { kept, removed, added, .. } = account;
    // Whoever stays in by a key on the list, and gives a passphrase too, is not replacing that.
    let stays_on_list = request.listed > 0 && kept.iter().any(|holder| holder.is_yours);
    // A new passphrase takes the place of one old passphrase.
    let passphrases = |holders: &[Holder]| holders.iter().filter(|it| it.is_passphrase()).count();
    let loses_passphrase = passphrases(removed) > passphrases(added);
    let lost = select(removed, |holder| match holder.is_passphrase() {
        true => loses_passphrase && (!holder.is_yours || stays_on_list),
        false => !holder.is_public && !holder.is_yours && request.listed > 0,
    });
    (request.mode.replaces_opener() && !lost.is_empty())
        .then(|| Concern::DropsRecovery(lost).refusal())
}

/// `--only` is there to drop people, but `--reencrypt` is meant to only when it has the team's list.
fn drops_team<'a>(request: &Request, account: &Account<'a>) -> Option<Finding<'a>> {
    let has_team_list = request.listed > 1 || account.kept.iter().any(|holder| !holder.is_yours);
    // `drops_recovery` has the others.
    let is_member = |it: &Holder| it.is_public || (!it.is_passphrase() && request.listed == 0);
    let team = select(&account.removed, |holder| !holder.is_yours && is_member(holder));
    (request.mode == Mode::Reencrypt && !has_team_list && !team.is_empty())
        .then(|| Concern::DropsTeam(team).refusal())
}

fn may_double<'a>(request: &Request, before: &[Holder], account: &Account) -> Option<Finding<'a>> {
    let may_double =
        account.added.iter().any(|new| !new.is_yours && may_have_old_slot(new, before));
    // A single recipient is a newcomer, but a list also has those who are in already.
    (matches!(request.mode, Mode::Add | Mode::Replace) && may_double)
        .then(|| Concern::MayDouble.refusal_if(request.listed > 1 && has_old_slot(before)))
}

fn may_stay<'a>(
    request: &Request,
    before: &[Holder],
    account: &Account<'a>,
) -> Option<Finding<'a>> {
    let unknown = select(&account.kept, Holder::is_unknown);
    // With no list of names, the slots of all other members are of unknown owner too.
    let is_likely = (request.has_names || has_old_slot(before))
        && account.removed.iter().any(|leaver| may_have_old_slot(leaver, before));
    (request.mode == Mode::RemoveRecipients && !unknown.is_empty())
        .then(|| Concern::MayStay(unknown).refusal_if(is_likely))
}

/// Whether a key of the user's opens a slot that shows no owner, as release 0.1.0 made them.
fn has_old_slot(before: &[Holder]) -> bool {
    before.iter().any(|holder| holder.owner.is_some() && !holder.shows_owner())
}

/// Whether a slot that release 0.1.0 may have made could belong to the owner of `slot`.
fn may_have_old_slot(slot: &Holder, before: &[Holder]) -> bool {
    // Slots are appended, so one that follows a derived id is older only if 0.1.0 added it.
    let mut may_be_old = before.iter().take_while(|holder| !holder.shows_owner());
    may_be_old.any(|old| old.is_unknown() && old.kind == slot.kind)
}
