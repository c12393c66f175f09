//! Puts the outcome of a rekey into words.

use std::collections::BTreeMap;

use crate::cli::commands::slots::{name_or_key, type_name};
use crate::credentials::owners::{Owner, SlotInfo};
use crate::rekey::{Absence, Concern, Effect, Mode, Refusal, SlotChanges, Warning};
use crate::report::failure::Failure;
use crate::report::names::count;
use crate::stored::rekey::StrayParity;

/// A longer list of owners is cut, unless the run is verbose.
const MOST_LISTED: usize = 12;

const UNKNOWN_SLOTS: &str = "--names FILE names the slots of a recipients file, but not those that release 0.1.0 made; only --only is certain to remove the rest";

pub(super) struct Message {
    pub text: String,
    pub hint: Option<&'static str>,
}

pub(super) fn changes(changes: &SlotChanges, mode: Mode, dry_run: bool, is_whole: bool) -> String {
    let [kept, removed, added] =
        [&changes.kept, &changes.removed, &changes.added].map(|slots| list(slots, is_whole));
    match (changes.effect, dry_run) {
        (Effect::Changed, false) if mode == Mode::Reencrypt => {
            format!("encrypted anew; kept {kept}; removed {removed}; added {added}")
        }
        (Effect::Changed, false) => format!("kept {kept}; removed {removed}; added {added}"),
        (Effect::Changed, true) => format!("would keep {kept}; remove {removed}; add {added}"),
        (Effect::Mended, false) => format!("mended a header copy, and kept {kept}"),
        (Effect::Mended, true) => format!("would mend a header copy, and keep {kept}"),
        (Effect::Unchanged, _) => format!("nothing to change; it opens for {kept}"),
        (Effect::DoneBefore, _) => "an earlier rekey had made this change already".into(),
    }
}

pub(super) fn warning(warning: &Warning, mode: Mode) -> Message {
    let text = match warning {
        Warning::Concern(it) => return concern(it, mode),
        Warning::OtherSlotsStay => {
            "the new credentials open it and the old do not, as after an earlier run; its other slots stay"
        }
        Warning::WouldLeaveHardLinks => {
            "it would be rewritten, so its other hard links would keep the old slots"
        }
        Warning::NotCarriedOver(text) => text,
    };
    Message { text: text.into(), hint: None }
}

pub(super) fn refusal(refusal: Refusal, mode: Mode) -> Failure {
    match refusal {
        Refusal::Unsafe(concerns) => {
            let reasons: Vec<_> = concerns.iter().map(|it| concern(it, mode)).collect();
            let texts: Vec<_> = reasons.iter().map(|reason| reason.text.as_str()).collect();
            let hints: Vec<_> = reasons.iter().filter_map(|reason| reason.hint).collect();
            Failure::new(format!("not changed, because {}", texts.join("; and ")))
                .hint(format!("{}; --force makes the change anyway", hints.join("; ")))
        }
        Refusal::NoSlotOf(owner, absence) => no_slot_of(&owner, &absence),
        Refusal::NotOpened(failure) => failure,
    }
}

fn no_slot_of(owner: &Owner, absence: &Absence) -> Failure {
    let no_match = format!("no slot is known to belong to {}", name_or_key(owner));
    let (text, hint) = match absence {
        Absence::Mistaken { unremoved } => (
            format!(
                "{no_match}, so nothing is removed: it still opens for {}",
                list(unremoved, false)
            ),
            "no file shows that key: check it, and leave it out, or use --only",
        ),
        Absence::MayBeUnknownSlot => (
            format!(
                "{no_match}; an earlier run may have removed it, but that cannot be told while slots of unknown owner remain"
            ),
            UNKNOWN_SLOTS,
        ),
        Absence::MistakenOrRemoved => (
            no_match,
            "either an earlier run has removed it, or the key is mistaken; `aegisx inspect -k KEY -R FILE` names the owners",
        ),
    };
    Failure::new(text).hint(hint)
}

fn concern(concern: &Concern, mode: Mode) -> Message {
    let (text, hint) = match concern {
        Concern::LocksOut => (
            "this locks you out: no key or passphrase that you gave opens the result".into(),
            match mode {
                Mode::Replace => "--add lets others in and keeps your slot",
                Mode::Only | Mode::Reencrypt => "to stay in, be among the new credentials",
                _ => "someone who stays can remove you, with their own key",
            },
        ),
        Concern::LeavesIn(slots) => (
            format!("besides the new credentials, it still opens for {}", list(slots, false)),
            "--only leaves just the new credentials, and --add keeps everyone",
        ),
        Concern::DropsRecovery(slots) => (
            format!("this drops {}, which may be there for recovery", list(slots, false)),
            "to keep a recovery passphrase or key, give it with --new-passphrase or --new-key; --remove-recipient removes one person and keeps the rest",
        ),
        Concern::DropsTeam(slots) => (
            format!("--reencrypt drops {}", list(slots, false)),
            "it cannot keep a slot, so name everyone who should stay, as with --new-recipients-file",
        ),
        Concern::DropsDefaultKey => (
            "your default key would no longer open it".into(),
            "to keep that key, use --add, or name it with --new-key; to replace it, name it with -k",
        ),
        Concern::MayDouble => (
            "it has slots of unknown owner, so someone who is added may get a second one".into(),
            "--names FILE names the slots of a recipients file; if release 0.1.0 made them, use --only with everyone's keys",
        ),
        Concern::MayStay { removed, slots } => {
            let slots = slots
                .iter()
                .map(|it| format!("slot {} ({})", it.position + 1, type_name(it.slot_type)));
            let names = removed.iter().map(|owner| name_or_key(owner));
            let (slots, names) = (join(slots.collect(), false), join(names.collect(), false));
            (
                format!("{names} may still open it by a slot of unknown owner: {slots}"),
                UNKNOWN_SLOTS,
            )
        }
        Concern::LocksKeyIn => (
            "it is a protected key file, and its key would be locked inside it".into(),
            "leave it out, or give it a new passphrase",
        ),
        Concern::LocksSecretIn => (
            "it holds the key or passphrase that opens the result, which would be locked inside it"
                .into(),
            "leave it out, or let it keep a credential that is stored elsewhere",
        ),
        Concern::LeavesHardLinks => (
            "it has to be rewritten, so other hard links to it or to its parity keep the old slots"
                .into(),
            "name every link in the same command, or delete the others",
        ),
        Concern::DropsSignature => (
            "it is signed, and --reencrypt removes the signature".into(),
            "--signer FILE with --signing-key KEY checks the old signature and signs the new file",
        ),
        Concern::LeavesParity(StrayParity { name, is_readable: true }) => (
            format!(
                "{name} belongs to another file or an earlier version, and keeps its old slots"
            ),
            "`aegisx protect -f` makes it anew",
        ),
        Concern::LeavesParity(StrayParity { name, is_readable: false }) => (
            format!(
                "{name} cannot be read as a parity file, and if it is one, it keeps the old slots"
            ),
            "mount its disk or move it away, or make it anew with `aegisx protect -f`",
        ),
        Concern::LeavesUndoFile(name) => (
            format!("{name} holds a copy of the old header, and so keeps the old slots"),
            "`aegisx repair` with a credential checks the file and removes it, or remove it yourself",
        ),
        Concern::UndoesRemoval => (
            "an earlier rekey was interrupted, and this one keeps a slot that it was removing"
                .into(),
            "first run that rekey again, or `aegisx rekey --repair`",
        ),
        Concern::Interrupted { starts_before } => {
            let side = if *starts_before { "before" } else { "after" };
            let text = format!(
                "an earlier rekey was interrupted; this one starts from the slots {side} it"
            );
            return Message { text, hint: None };
        }
    };
    Message { text, hint: Some(hint) }
}

/// Lists the slots by owner, with the user's own first. Their order in the header makes no
/// difference, so that like files read alike.
fn list(slots: &[SlotInfo], is_whole: bool) -> String {
    let mut tally = BTreeMap::<_, u64>::new();
    for slot in slots {
        let name = slot.owner.as_deref().map(name_or_key);
        *tally
            .entry((!slot.is_yours, name.is_none(), name, type_name(slot.slot_type)))
            .or_default() += 1;
    }
    let words = tally.into_iter().map(|((is_other, _, name, kind), slots)| {
        let yours = if is_other { "" } else { " (yours)" };
        let of_kind = count(slots, &format!("{kind} slot"));
        match name {
            Some(name) if slots == 1 => format!("{name}{yours}"),
            Some(name) => format!("{name} ({slots} slots){yours}"),
            None if is_other => format!("{of_kind} of unknown owner"),
            None => format!("{of_kind}{yours}"),
        }
    });
    join(words.collect(), is_whole)
}

fn join(words: Vec<String>, is_whole: bool) -> String {
    match words.split_at_checked(MOST_LISTED) {
        Some((first, rest)) if !is_whole && rest.len() > 1 => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ if words.is_empty() => "none".into(),
        _ => words.join(", "),
    }
}
