//! What came of one file, as plain data. The command puts it into words.

use std::sync::Arc;

use super::changes::SlotChanges;
use super::rules::Concern;
use crate::credentials::owners::{Owner, SlotInfo};
use crate::report::failure::Failure;

#[derive(Debug)]
pub(crate) enum RekeyOutcome {
    /// The file has these changes, or in a dry run would have.
    Done { changes: SlotChanges, warnings: Vec<Warning> },
    /// The file is left as it is. Unlike an error, a refusal tends to repeat for every file of a run.
    Refused(Refusal),
}

impl RekeyOutcome {
    /// The outcome of `changes`, given the rules' [verdict](super::rules::verdict) on them.
    pub(super) fn of(changes: SlotChanges, verdict: Result<Vec<Concern>, Vec<Concern>>) -> Self {
        match verdict {
            Ok(concerns) => Self::Done {
                changes,
                warnings: concerns.into_iter().map(Warning::Concern).collect(),
            },
            Err(concerns) => Self::Refused(Refusal::Unsafe(concerns)),
        }
    }

    /// Adds a warning, unless the file was refused.
    pub(super) fn warn(&mut self, warning: Warning) {
        if let Self::Done { warnings, .. } = self {
            warnings.push(warning);
        }
    }
}

#[derive(Debug)]
pub(crate) enum Warning {
    Concern(Concern),
    /// An earlier run seems to have finished the file, which also has other people's slots.
    OtherSlotsStay,
    /// A dry run has found that the file would be rewritten, and has other hard links.
    WouldLeaveHardLinks,
    /// Something that the rewritten file could not take over from the old one, such as its owner.
    NotCarriedOver(String),
}

#[derive(Debug)]
pub(crate) enum Refusal {
    /// These are all the reasons, so that the user knows everything that `--force` would override.
    Unsafe(Vec<Concern>),
    /// A recipient who is to be removed has no slot that is known to be theirs.
    NoSlotOf(Arc<Owner>, Absence),
    /// The old credentials do not open the file, which may or may not be an earlier run's doing.
    NotOpened(Failure),
}

/// Why it is not safe to assume that a recipient with no slot is gone.
#[derive(Debug)]
pub(crate) enum Absence {
    /// No file of the run shows the key. These slots of other recipients were to go with it.
    Mistaken { unremoved: Vec<SlotInfo> },
    /// One of the slots of unknown owner may be theirs.
    MayBeUnknownSlot,
    /// No file of the run shows the key, so either it is mistaken or an earlier run has removed it.
    MistakenOrRemoved,
}
