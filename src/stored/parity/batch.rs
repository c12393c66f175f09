//! How `sign` and `protect` commit the companions of stored files, many small ones at a time.

use anyhow::{Context, Result};

use crate::fs::identity::is_at;
use crate::fs::input::Input;
use crate::fs::output::{Output, Outputs};
use crate::report::Reporter;
use crate::report::names::show;
use crate::select::jobs::{self, Outcome};
use crate::select::plan::Job;

/// A finished companion that lacks only its name.
pub(crate) struct Made {
    /// Its file, which keeps any lock until then.
    pub input: Input,
    pub output: Output,
}

pub(crate) struct Batch<'a> {
    pub outputs: &'a Outputs,
    pub reporter: &'a Reporter,
    /// What is said of a file that gets no companion, as in "not signed".
    pub refusal: &'static str,
}

impl Batch<'_> {
    /// Calls `make` with each job and the threads that it may use, and commits what that gives.
    pub fn run(
        &self,
        jobs: &[Job],
        threads: usize,
        make: impl Fn(&Job, usize) -> Result<Option<Made>> + Sync,
    ) -> Result<()> {
        // One that may replace another never waits: a newer backup's could come meanwhile.
        let may_wait = |made: &Result<Option<Made>>| {
            let Made { output, .. } = made.as_ref().ok()?.as_ref()?;
            (!self.outputs.force && self.outputs.gains_by_waiting(output)).then_some(2)
        };
        jobs::run_in_groups(jobs, threads, self.reporter, make, may_wait, |all| self.commit(all))
    }

    fn commit(&self, all: Vec<(&Job, Result<Option<Made>>)>) -> Vec<Outcome> {
        let (is_alone, mut sets, mut waiting) = (all.len() == 1, Vec::new(), Vec::new());
        for (job, made) in all {
            let step = |Made { input, output }| {
                let name = output.staged().map(|staged| show(&staged.path)).unwrap_or_default();
                let look = || ensure_unchanged(job, &input, self.refusal).context(job.name.clone());
                match is_alone {
                    true => self.outputs.commit_if(output, look)?,
                    false => look().map(|()| sets.push(vec![output]))?,
                }
                anyhow::Ok((name, input))
            };
            waiting.push((job, made.and_then(|made| made.map(step).transpose())));
        }
        let mut commits = self.outputs.commit_all(sets).into_iter();
        let conclude = |(job, waited): (&Job, Result<Option<(String, Input)>>)| {
            if let Some((name, _input)) = waited? {
                commits.next().transpose().context(name.clone())?;
                self.reporter.detail(format_args!("{} -> {name}", job.name));
            }
            Ok(())
        };
        waiting.into_iter().map(conclude).map(Outcome::from).collect()
    }
}

/// A newer backup may have taken the name of the file, and its companion the place.
pub(super) fn ensure_unchanged(job: &Job, input: &Input, refusal: &str) -> Result<()> {
    let path = job.path.as_deref().filter(|_| job.size.is_some());
    let is_in_place = path.is_none_or(|path| is_at(&input.file, path).unwrap_or(false));
    anyhow::ensure!(
        is_in_place && !input.has_changed()?,
        "{refusal}, because it changed while it was being read"
    );
    Ok(())
}
