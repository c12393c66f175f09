//! What a scrub has found, and what to do about it, as the text of errors and hints.

use crate::file::Loss;
use crate::parity::{Margin, Scrub};
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::count;

pub(super) const SALVAGE: &str =
    "`aegisx decrypt --salvage` recovers every segment that is intact or can be rebuilt";
pub(super) const RENEWED: &str = "its parity file was damaged or out of date, and is made anew";
pub(super) const NEEDS_RENEWAL: &str =
    "its parity file is damaged or out of date\nhint: `aegisx protect` makes it anew";
pub(super) const SIGNATURE_HOLDS: &str = "it is what was signed, so its parity file is damaged or \
    wrong, unless it was signed after damage\nhint: do not repair it with no key, and keep the parity \
    until `aegisx verify` has passed with one; then `aegisx protect -f` makes the parity anew";
pub(super) const MOVED: &str =
    "some of its bytes have moved: keep it as it is, for `aegisx decrypt --salvage` to find them";
pub(super) const SAVED_HEADER: &str =
    "`aegisx repair --saved-header -o PATH` uses the copy in its parity file";

/// How close the damage came to being too much.
pub(super) fn margin(scrub: &Scrub) -> String {
    match scrub.margin {
        Margin { damaged: 0, .. } => "its payload has no bad block".into(),
        Margin { damaged, parity, .. } => format!(
            "its worst group has {} and parity for {parity}",
            count(damaged as u64, "bad block")
        ),
    }
}

/// What is wrong with a file that is not sound, and what to do about it.
pub(super) fn failure(scrub: &Scrub, has_header: bool) -> Failure {
    let ranges = |losses: &[Loss]| count(losses.len() as u64, "range");
    let faults = [
        (!has_header).then(|| "both of its headers are lost".to_owned()),
        (has_header && scrub.framing_is_beyond_repair)
            .then(|| "its spare header is another file's".into()),
        (has_header && scrub.framing_is_damaged)
            .then(|| "a header copy or the end mark is damaged or cut off".into()),
        (!scrub.damaged.is_empty())
            .then(|| format!("it differs from its parity in {}", ranges(&scrub.damaged))),
        (scrub.extra_len > 0).then(|| format!("it has {}", count(scrub.extra_len, "extra byte"))),
        (scrub.unchecked_len > 0).then(|| {
            format!(
                "its parity file is too damaged to check {}",
                count(scrub.unchecked_len, "byte")
            )
        }),
    ];
    let message = faults.into_iter().flatten().collect::<Vec<_>>().join("; ");
    Failure::of_kind(FailureKind::Damaged, message).hint(remedy(scrub, has_header))
}

/// What to do about a file that is not sound.
pub(super) fn remedy(scrub: &Scrub, has_header: bool) -> String {
    if !has_header {
        SAVED_HEADER.into()
    } else if scrub.is_displaced && !scrub.is_repairable() {
        format!("that is beyond repair, but {MOVED}")
    } else if !scrub.beyond_repair.is_empty() {
        format!("that is beyond repair: {}. {SALVAGE}", margin(scrub))
    } else if !scrub.is_repairable() && !scrub.disagrees() {
        "given a credential, `aegisx protect` checks the tags instead, and makes the parity anew"
            .into()
    } else if !scrub.is_repairable() {
        format!("`aegisx repair` mends what it can, and {SALVAGE}")
    } else if scrub.extra_len > 0 {
        "`aegisx repair -o PATH` can repair it, into a copy without the extra bytes".into()
    } else {
        format!("`aegisx repair` can repair it: {}", margin(scrub))
    }
}
