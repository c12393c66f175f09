//! Counts the errors of a run that goes on after them.

use std::collections::{BTreeMap, BTreeSet};

use super::failure::FailureKind;
use super::names::count;

/// What an error is about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Member,
    File,
}

impl Subject {
    /// Of the errors that have one cause, only a verbose run names more than this many.
    pub fn most_named(self) -> u64 {
        match self {
            Self::Member => 10,
            Self::File => 5,
        }
    }
}

#[derive(Default)]
pub(super) struct Tally {
    pub kinds: BTreeSet<FailureKind>,
    causes: BTreeMap<(Subject, String), u64>,
}

impl Tally {
    /// Returns how often `cause` has come, this time included.
    pub fn add(&mut self, subject: Subject, cause: String) -> u64 {
        *self.causes.entry((subject, cause)).and_modify(|count| *count += 1).or_insert(1)
    }

    /// A line for each cause with errors that were only counted. The counts then start anew.
    pub fn take_summary(&mut self) -> Vec<String> {
        let line = |((subject, cause), all): ((Subject, String), u64)| {
            let unnamed = all.checked_sub(subject.most_named()).filter(|&it| it > 0)?;
            let more = match subject {
                Subject::Member => format!("{unnamed} more"),
                Subject::File => count(unnamed, "more file"),
            };
            Some(format!("{more}: {cause}; -v names them all"))
        };
        std::mem::take(&mut self.causes).into_iter().filter_map(line).collect()
    }
}
