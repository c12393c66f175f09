//! An archive as one night of a backup.

use std::collections::BTreeMap;

use super::index::NightFacts;
use crate::report::failure::{Failure, FailureKind};
use crate::select::Job;

/// A night and the archives that it may build on, as the names in the backup's folder have them.
#[derive(Clone)]
pub(crate) struct NightInChain {
    pub job: Job,
    pub number: u64,
    pub time: i64,
    /// The tag of the backup, unless the folder of the chain has lost its name.
    pub backup: Option<u64>,
    pub is_full: bool,
    /// By their numbers. Only these are ever opened, whatever an index says.
    pub earlier: BTreeMap<u64, Job>,
    pub newest_complete: Option<u64>,
}

impl NightInChain {
    /// Fails unless the archive's own `facts` agree with its name.
    pub fn check(&self, facts: Option<&NightFacts>) -> Result<(), Failure> {
        let found = match facts.map(|facts| facts.id) {
            None => "an archive that is no night of a backup".into(),
            Some(id) if id.number != self.number => format!("night {}", id.number),
            Some(id) if id.time != self.time || self.backup.is_some_and(|it| it != id.backup) => {
                "a night of another backup".into()
            }
            Some(_) => return Ok(()),
        };
        let message = format!("it is named as night {}, but holds {found}", self.number);
        Err(Failure::of_kind(FailureKind::Damaged, message)
            .hint("have files been renamed or swapped? `aegisx verify` checks the whole backup"))
    }
}
