//! `repair -o`, which leaves the damaged file as it is.

use anyhow::{Context, Result};

use super::Repairing;
use super::own_parity;
use crate::error::Error;
use crate::fs::input::Input;
use crate::fs::output::{Content, Output, Outputs, Target};
use crate::fs::paths::folder_of;
use crate::report::Reporter;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::count;
use crate::select::plan::Job;
use crate::stored::parity::make::Stored;
use crate::sys;

impl Repairing<'_> {
    pub(super) fn to_output(&self, job: &Job, mut input: Input, target: &Target) -> Result<()> {
        let mut output =
            self.outputs.open(target, Content::Ciphertext).with_context(|| target.name())?;
        output.preserve(job.stamp_for(Some(&input)));
        let threads = input.choose_reads(self.setup.bypass, job.size, self.setup.threads);
        self.outputs.choose_writes(&mut output, self.setup.bypass, input.is_direct());
        let mut protected = own_parity(job, &input)?.protected;
        let borrows_header = self.saved_header && protected.header().is_none();
        if borrows_header {
            protected.use_saved_header()?;
        }
        let scrub = self.scrub(&protected, threads)?;
        let lost = self.check_tags(&protected, &input)?;
        if lost.is_none() {
            Stored { job, input: &input, threads, reporter: self.reporter }
                .confirm_repair(&protected, &scrub)?;
        }
        self.reporter.add_work(job.size.unwrap_or(0));
        let is_whole = match protected.copy_to(&scrub, output.sink(), self.reporter.progress()) {
            Err(error @ Error::Write(_)) => return Err(error).context(target.name()),
            copied => copied?,
        };
        let is_whole = is_whole && lost.as_ref().is_none_or(Vec::is_empty);
        if !is_whole && output.staged().is_some_and(|staged| staged.path.exists()) {
            let message =
                format!("it cannot be repaired in full, so {} was not replaced", target.name());
            let hint = "give -o a new name, to get as much as can be repaired";
            return Err(Failure::of_kind(FailureKind::Damaged, message).hint(hint).into());
        }
        let fixed = protected.header().map(|header| header.fixed());
        commit_copy(job, &self.outputs, output, fixed, self.reporter)
            .with_context(|| target.name())?;
        if borrows_header {
            self.warn(
                job,
                "its header is now the saved one, which may hold slots that were removed since",
            );
        }
        if borrows_header && scrub.sound_len == 0 {
            self.warn(
                job,
                "none of it matched, so the copy is of whichever file the parity was made of",
            );
        }
        if scrub.extra_len > 0 {
            self.warn(
                job,
                &format!("its {} left out of the copy", count(scrub.extra_len, "extra byte")),
            );
        }
        if !is_whole {
            return Err(self.shortfall(job, &scrub, lost));
        }
        self.announce(job, &scrub);
        Ok(())
    }
}

/// Commits a copy of the file that has `fixed`. If that replaces another file, the companions of
/// that one go with it: its parity could give its data to a key that was removed since.
pub(crate) fn commit_copy(
    job: &Job,
    outputs: &Outputs,
    output: Output,
    fixed: Option<[u8; 32]>,
    reporter: &Reporter,
) -> Result<()> {
    outputs.commit(crate::stored::commit::set_of_copy(output, fixed, &Default::default()))
}
