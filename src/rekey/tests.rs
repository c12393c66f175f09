//! The rules, on slots that are described by hand.

use std::sync::Arc;

use super::changes::{Effect, SlotChanges};
use super::options::Mode;
use super::request::Request;
use super::rules::{self, FileFacts, Finding};
use crate::credentials::owners::{Owner, SlotInfo};
use crate::format::SlotType;
use crate::keys::{KeyType, SecretKey};
use crate::stored::rekey::StrayParity;

/// The slot of a new person, which shows its owner.
fn person() -> SlotInfo {
    let recipient = SecretKey::generate(KeyType::X25519).unwrap().recipient().unwrap();
    let owner = Some(Arc::new(Owner { recipient, name: None }));
    SlotInfo { owner: owner.clone(), stated_owner: owner, ..anonymous(SlotType::X25519) }
}

fn anonymous(slot_type: SlotType) -> SlotInfo {
    SlotInfo { slot_type: Some(slot_type), ..SlotInfo::default() }
}

fn yours(slot: SlotInfo) -> SlotInfo {
    SlotInfo { is_yours: true, ..slot }
}

/// A request whose list of new recipients has the owners of `listed`.
fn request(mode: Mode, listed: &[&SlotInfo]) -> Request {
    let owners = listed.iter().flat_map(|slot| &slot.owner);
    Request {
        mode,
        listed: listed.len(),
        new_recipients: owners.map(|owner| owner.recipient.clone()).collect(),
        removals: Vec::new(),
        has_names: false,
        names_no_key: false,
        force: false,
    }
}

fn changes(kept: &[&SlotInfo], removed: &[&SlotInfo], added: &[&SlotInfo]) -> SlotChanges {
    let [kept, removed, added] =
        [kept, removed, added].map(|it| it.iter().copied().cloned().collect());
    SlotChanges { effect: Effect::Changed, kept, removed, added }
}

/// The verdict, with the name of each concern.
fn verdict(request: &Request, findings: Vec<Finding>) -> String {
    let (start, concerns) = match rules::verdict(findings, request.force) {
        Ok(concerns) => ("allowed", concerns),
        Err(concerns) => ("refused", concerns),
    };
    concerns.iter().fold(start.to_owned(), |text, concern| {
        text + " " + format!("{concern:?}").split([' ', '(']).next().unwrap()
    })
}

fn judge(request: &Request, changes: &SlotChanges) -> String {
    let before = [&changes.kept[..], &changes.removed].concat();
    verdict(request, rules::of_slots(request, &before, changes))
}

#[test]
fn locking_yourself_out_takes_force() {
    let (you, bob) = (yours(person()), person());
    let mut request = request(Mode::Only, &[&bob]);
    let handed_over = changes(&[], &[&you], &[&bob]);
    assert_eq!(judge(&request, &handed_over), "refused LocksOut");
    assert_eq!(judge(&request, &changes(&[&you], &[], &[&bob])), "allowed");
    request.force = true;
    assert_eq!(judge(&request, &handed_over), "allowed LocksOut");
}

#[test]
fn a_list_that_lacks_someone_who_stays_is_refused_unless_it_names_a_successor() {
    let (you, bob, carol) = (yours(person()), person(), person());
    let team = changes(&[&you, &bob], &[], &[&carol]);
    assert_eq!(judge(&request(Mode::Replace, &[&you, &carol]), &team), "refused LeavesIn");
    assert_eq!(judge(&request(Mode::Replace, &[&you, &bob, &carol]), &team), "allowed");
    assert_eq!(judge(&request(Mode::Add, &[&you, &carol]), &team), "allowed");
    let succession = changes(&[&bob], &[&you], &[&carol]);
    assert_eq!(judge(&request(Mode::Replace, &[&carol]), &succession), "refused LocksOut");
}

#[test]
fn a_list_of_public_keys_does_not_drop_a_recovery_secret() {
    let you = yours(person());
    let only_you = request(Mode::Only, &[&you]);
    for slot_type in [SlotType::Passphrase, SlotType::Symmetric] {
        let (unknown, given) = (anonymous(slot_type), yours(anonymous(slot_type)));
        for recovery in [&unknown, &given] {
            let dropped = changes(&[&you], &[recovery], &[]);
            assert_eq!(judge(&only_you, &dropped), "refused DropsRecovery", "{recovery:?}");
        }
        assert_eq!(judge(&only_you, &changes(&[&you], &[&given], &[&given])), "allowed");
        assert_eq!(judge(&only_you, &changes(&[], &[&given], &[&you])), "allowed");
    }
    let (old, new) = (anonymous(SlotType::Passphrase), yours(anonymous(SlotType::Passphrase)));
    assert_eq!(judge(&only_you, &changes(&[&you], &[&old], &[&new])), "allowed");
    assert_eq!(
        judge(&only_you, &changes(&[&you], &[&old, &old], &[&new])),
        "refused DropsRecovery"
    );
}

#[test]
fn reencrypting_drops_the_team_only_with_a_list() {
    let (you, bob, carol) = (yours(person()), person(), person());
    let alone = changes(&[&you], &[&bob, &carol], &[]);
    assert_eq!(judge(&request(Mode::Reencrypt, &[]), &alone), "refused DropsTeam");
    assert_eq!(judge(&request(Mode::Only, &[]), &alone), "allowed");
    let without_bob = changes(&[&you, &carol], &[&bob], &[]);
    assert_eq!(judge(&request(Mode::Reencrypt, &[&you, &carol]), &without_bob), "allowed");
}

#[test]
fn slots_that_show_no_owner_put_additions_and_removals_in_doubt() {
    let (unknown, bob) = (anonymous(SlotType::X25519), person());
    let you = SlotInfo { stated_owner: None, ..yours(person()) };
    let adding = changes(&[&you, &unknown], &[], &[&bob]);
    assert_eq!(judge(&request(Mode::Add, &[&bob]), &adding), "allowed MayDouble");
    assert_eq!(judge(&request(Mode::Add, &[&you, &bob]), &adding), "refused MayDouble");
    let removal = request(Mode::RemoveRecipients, &[]);
    assert_eq!(judge(&removal, &changes(&[&you, &unknown], &[&bob], &[])), "refused MayStay");
    let of_later_release = changes(&[&yours(person()), &unknown], &[&bob], &[]);
    assert_eq!(judge(&removal, &of_later_release), "allowed MayStay");
}

#[test]
fn old_headers_that_live_on_matter_only_if_someone_is_removed() {
    let (you, bob) = (yours(person()), person());
    let judge = |mode, changes: SlotChanges| {
        let facts = FileFacts {
            leaves_hard_links: true,
            cannot_be_signed_anew: true,
            undo_files: vec!["f.undo".into()],
            stray_parity: vec![StrayParity { name: "f.parity".into(), is_readable: true }],
            ..FileFacts::default()
        };
        let request = request(mode, &[]);
        verdict(&request, rules::of_file(&request, &changes, facts))
    };
    assert_eq!(judge(Mode::Add, changes(&[&you], &[], &[&bob])), "allowed LeavesParity");
    assert_eq!(
        judge(Mode::Only, changes(&[&you], &[&bob], &[])),
        "refused LeavesHardLinks LeavesUndoFile LeavesParity"
    );
    assert_eq!(
        judge(Mode::Reencrypt, changes(&[&you], &[], &[])),
        "refused LeavesHardLinks DropsSignature LeavesUndoFile LeavesParity"
    );
}

#[test]
fn a_secret_inside_the_file_is_no_way_in() {
    let (you, bob) = (yours(person()), SlotInfo { position: 1, ..person() });
    let (carol, passphrase) = (person(), yours(anonymous(SlotType::Passphrase)));
    let judge = |is_armored, changes: SlotChanges| {
        let facts = FileFacts { opened_from_inside: vec![0], is_armored, ..FileFacts::default() };
        let request = request(Mode::Only, &[]);
        verdict(&request, rules::of_file(&request, &changes, facts))
    };
    assert_eq!(judge(false, changes(&[&you], &[&carol], &[])), "refused LocksSecretIn");
    assert_eq!(judge(false, changes(&[&you, &bob], &[&passphrase], &[])), "refused LocksSecretIn");
    assert_eq!(judge(true, changes(&[&you, &bob], &[&passphrase], &[])), "refused LocksKeyIn");
    assert_eq!(judge(false, changes(&[&you, &bob], &[&carol], &[])), "allowed");
    assert_eq!(judge(false, changes(&[&you], &[&passphrase], &[&yours(bob.clone())])), "allowed");
}
