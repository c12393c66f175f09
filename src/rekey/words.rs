//! The messages for the findings of `rules`, and for lists of slots.

use std::collections::BTreeMap;

use super::owners::{Holder, Roster};
use super::request::{Mode, Request};
use super::rules::{Concern, Finding, StrayParity};
use crate::report::failure::Failure;
use crate::report::names::count;

/// A longer list of owners is cut, unless every file is reported on.
const MOST_LISTED: usize = 12;

pub(super) const UNKNOWN_SLOTS: &str = "--names FILE names the slots of a recipients file, but not those that release 0.1.0 made; only --only is certain to remove the rest";

pub(super) struct Warning {
    pub message: String,
    pub hint: Option<&'static str>,
}

impl From<String> for Warning {
    fn from(message: String) -> Self {
        Self { message, hint: None }
    }
}

/// The warnings of a change that may go ahead, or else one refusal that gives every reason, so that
/// the user knows all that `--force` would override.
pub(super) fn verdict(
    request: &Request,
    roster: &Roster,
    findings: &[Finding],
) -> Result<Vec<Warning>, Failure> {
    let describe = |finding: &Finding| describe(&finding.concern, request, roster);
    let reasons: Vec<_> = findings.iter().filter(|it| it.refuses).map(describe).collect();
    if request.force || reasons.is_empty() {
        return Ok(findings.iter().map(describe).collect());
    }
    let messages: Vec<_> = reasons.iter().map(|reason| reason.message.as_str()).collect();
    let hints: Vec<_> = reasons.iter().filter_map(|reason| reason.hint).collect();
    Err(Failure::new(format!("not changed, because {}", messages.join("; and ")))
        .hint(format!("{}; --force makes the change anyway", hints.join("; "))))
}

fn describe(concern: &Concern, request: &Request, roster: &Roster) -> Warning {
    let (message, hint) = match concern {
        Concern::LocksOut => (
            "this locks you out: no key or passphrase that you gave opens the result".into(),
            match request.mode {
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
        Concern::MayDouble => (
            "it has slots of unknown owner, so someone who is added may get a second one".into(),
            "--names FILE names the slots of a recipients file; if release 0.1.0 made them, use --only with everyone's keys",
        ),
        Concern::MayStay(slots) => {
            let slots = slots.iter().map(|it| format!("slot {} ({})", it.number, it.kind));
            let names = request.removals.iter().map(|it| roster.owner(it).in_short());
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
        Concern::UndoesRemoval => (
            "an earlier rekey was interrupted, and this one keeps a slot that it was removing"
                .into(),
            "first run that rekey again, or `aegisx rekey --repair`",
        ),
        Concern::Interrupted { starts_before } => {
            let side = if *starts_before { "before" } else { "after" };
            let start = format!("this one starts from the slots {side} it");
            return format!("an earlier rekey was interrupted; {start}").into();
        }
    };
    Warning { message, hint: Some(hint) }
}

/// The holders in words. The order of their slots makes no difference, so like files read alike.
pub(super) fn list(holders: &[Holder], is_whole: bool) -> String {
    let mut tally = BTreeMap::<_, u64>::new();
    for holder in holders {
        let name = holder.owner.map(|owner| owner.in_short());
        *tally.entry((!holder.is_yours, name.is_none(), name, holder.kind)).or_default() += 1;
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
