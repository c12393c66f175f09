//! The files that a run does not write: all those of `--dry-run`, those that `--update` skips, and
//! those that `--delete` removes.

use std::io::ErrorKind;
use std::sync::Once;

use anyhow::{Context, Result};

use super::Transfer;
use crate::fs::output::Content;
use crate::mirror::update::Current;
use crate::report::names::{count, show};
use crate::select::jobs::Outcome;
use crate::select::plan::Job;

impl Transfer<'_> {
    /// What would be done for `job`, as far as that shows with nothing read.
    pub(super) fn foresee(&self, job: &Job) -> Outcome {
        // To open a FIFO would wait for its writer.
        let is_opened = job.obstacle.is_some() || job.size.is_some();
        let checked = (is_opened.then(|| self.open_input(job)).transpose())
            .and_then(|_| self.outputs.check(&job.target).with_context(|| job.target.name()));
        if checked.is_err() {
            return checked.into();
        }
        let verb = if self.content == Content::Secret { "decrypt" } else { "encrypt" };
        let mut report = format!("{verb} {} -> {}\n", job.name, job.target.name());
        if self.removes_inputs() {
            report += &format!("remove {}\n", job.name);
            let path = job.path.as_ref().filter(|_| self.content == Content::Secret);
            let companions = path.map(|path| job.companions_of(path)).unwrap_or_default();
            for path in
                companions.into_iter().map(|it| it.path).chain(self.undo_files_to_remove(job))
            {
                report += &format!("remove {}\n", show(path));
            }
        }
        Outcome { report, result: Ok(()) }
    }

    pub(super) fn tend_the_rest(&self, jobs: &[Job]) -> Result<()> {
        self.pass_on_modes()?;
        if !self.current.is_empty() {
            let files = count(self.current.len() as u64, "file");
            self.reporter.note(format_args!(
                "{files} up to date; a skipped file keeps the credentials that it had"
            ));
        }
        let Some(pruning) = &self.pruning else { return Ok(()) };
        if !self.reporter.failures().is_empty() {
            self.reporter.warn("nothing is deleted after a failure");
            return Ok(());
        }
        let current = self.current.iter().map(|current| current.output.as_path());
        let kept = jobs.iter().filter_map(Job::derived_output).chain(current).collect();
        pruning.run(&kept, (&self.mirror, &self.outputs), self.is_dry, self.reporter)
    }

    fn pass_on_modes(&self) -> Result<()> {
        let refusal = Once::new();
        for current @ Current { output, new_rights, .. } in &self.current {
            let Some(rights) = *new_rights else { continue };
            let mode = rights.mode;
            if self.is_dry {
                self.reporter.print(format_args!("chmod {mode:03o} {}\n", show(output)))?;
                continue;
            }
            match current.pass_on(rights) {
                Ok(true) => self.reporter.detail(format_args!("{}: mode {mode:03o}", show(output))),
                // Each of the others would differ too, and cost a request.
                Ok(false) => break,
                // FAT's answer, and also that of another user's file.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    refusal.call_once(|| {
                        self.reporter
                            .warn(format_args!("{}: its mode cannot be changed", show(output)));
                    })
                }
                Err(error) => {
                    self.reporter.error(&anyhow::Error::new(error).context(show(output)));
                }
            }
        }
        Ok(())
    }
}
