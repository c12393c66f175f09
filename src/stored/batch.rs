//! How `sign` and `protect` commit new companions, many small ones at a time.

use anyhow::{Context, Result};

use super::local::{ensure_unchanged, regular_path};
use super::staging::name_of;
use crate::fs::input::Input;
use crate::fs::output::{Output, OutputSet, Outputs};
use crate::report::Reporter;
use crate::select::Job;
use crate::select::jobs::{self, Outcome};

/// A finished companion that lacks only its name.
pub(super) struct FinishedCompanion {
    /// The encrypted file, which keeps any lock until the companion is committed.
    pub input: Input,
    pub output: Output,
}

pub(super) struct CompanionBatch<'a> {
    pub outputs: &'a Outputs,
    pub reporter: &'a Reporter,
    /// What is said of a file that gets no companion, as in "not signed".
    pub refusal: &'static str,
}

/// Nothing, if the file needs no new companion.
type Made = Result<Option<FinishedCompanion>>;

impl CompanionBatch<'_> {
    /// Calls `make` with each job and the threads that it may use, and commits what that gives.
    pub fn run(
        &self,
        jobs: &[Job],
        threads: usize,
        make: impl Fn(&Job, usize) -> Made + Sync,
    ) -> Result<()> {
        // A companion that waits to be synced with others holds two files open: itself and its file.
        let may_wait = |made: &Made| {
            let output = &made.as_ref().ok()?.as_ref()?.output;
            self.outputs.gains_by_waiting(output).then_some(2)
        };
        jobs::run_in_groups(jobs, threads, self.reporter, make, may_wait, |all| self.commit(all))
    }

    fn commit(&self, all: Vec<(&Job, Made)>) -> Vec<Outcome> {
        let mut results = Vec::new();
        let (mut waiting, mut outputs) = (Vec::new(), Vec::new());
        for (job, made) in all {
            match made {
                Ok(Some(FinishedCompanion { input, output })) => {
                    waiting.push(Waiting {
                        index: results.len(),
                        job,
                        input,
                        name: name_of(&output),
                    });
                    outputs.push(output);
                    results.push(Ok(()));
                }
                other => results.push(other.map(drop)),
            }
        }
        let sets = waiting.iter().zip(outputs).map(|(file, output)| self.set_of(file, output));
        for (file, result) in waiting.iter().zip(self.outputs.commit_sets(sets.collect())) {
            if result.is_ok() {
                self.reporter.detail(format_args!("{} -> {}", file.job.name, file.name));
            }
            results[file.index] = result;
        }
        results.into_iter().map(Outcome::from).collect()
    }

    fn set_of<'w>(&self, Waiting { job, input, .. }: &'w Waiting, output: Output) -> OutputSet<'w> {
        let refusal = self.refusal;
        OutputSet::for_existing(regular_path(job), vec![output])
            .only_if(move || ensure_unchanged(job, input, refusal).context(job.name.clone()))
    }
}

/// A file whose companion is about to be committed.
struct Waiting<'a> {
    /// Its place among the results.
    index: usize,
    job: &'a Job,
    input: Input,
    /// The name of the companion.
    name: String,
}
