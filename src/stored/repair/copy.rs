//! Repairs a file into a copy, and leaves the damaged file as it is.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

use super::assess::{Repairer, announce};
use crate::companion::fixed_of;
use crate::error::Error;
use crate::fs::input::Input;
use crate::fs::output::{Content, Output, Target};
use crate::io::StorageExt;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::count;
use crate::select::Job;
use crate::stored::commit::set_of_copy;

impl Repairer<'_> {
    pub(super) fn repair_into(&self, job: &Job, mut input: Input, target: &Target) -> Result<()> {
        let mut output = self.open_copy(job, &input, target)?;
        let threads = input.choose_reads(self.setup.direct_io, job.size, self.setup.threads);
        self.outputs.choose_writes(&mut output, self.setup.direct_io, input.is_direct());
        let file = self.file(job, &input, threads);
        let stored = &file.stored;
        let mut protected = stored.parity_to_repair_with()?.protected;
        let borrows_header = self.may_use_saved_header && protected.header().is_none();
        if borrows_header {
            protected.use_saved_header()?;
        }
        let scrub = stored.scrub_to_repair(&protected)?;
        let lost = self.check_tags(&file, &protected)?;
        if lost.is_none() {
            stored.refuse_if_signature_objects(&protected, &scrub)?;
        }

        let fixed = protected.header().map(|header| header.fixed());
        self.spare_copy_on_disk(&output, fixed, target)?;
        stored.add_pass();
        let copied = protected.copy_to(&scrub, output.sink(), stored.reporter.progress());
        let is_whole = blame_writes(copied, target)? && lost.as_ref().is_none_or(Vec::is_empty);
        if !is_whole && output.staged().is_some_and(|staged| staged.path.exists()) {
            let message =
                format!("it cannot be repaired in full, so {} was not replaced", target.name());
            let hint = "give -o a new name, to get as much as can be repaired";
            return Err(Failure::of_kind(FailureKind::Damaged, message).hint(hint).into());
        }
        self.commit_copy(output, fixed, target)?;

        if borrows_header {
            stored.warn(
                "its header is now the saved one, which may hold slots that were removed since",
            );
        }
        if borrows_header && scrub.sound_len == 0 {
            stored.warn(
                "none of it matched, so the copy is of whichever file the parity was made of",
            );
        }
        if scrub.extra_len > 0 {
            stored.warn(format_args!(
                "its {} left out of the copy",
                count(scrub.extra_len, "extra byte")
            ));
        }
        if !is_whole {
            return Err(stored.shortfall(&scrub, &lost));
        }
        announce(job, &scrub, self.setup);
        Ok(())
    }

    pub(super) fn open_copy(&self, job: &Job, input: &Input, target: &Target) -> Result<Output> {
        let mut output = self.outputs.open(target, Content::Ciphertext).context(target.name())?;
        output.preserve(job.stamp_to_preserve(Some(input)).filter(|_| self.preserves));
        Ok(output)
    }

    /// Commits a copy of the file that has `fixed`.
    pub(super) fn commit_copy(
        &self,
        copy: Output,
        fixed: Option<[u8; 32]>,
        target: &Target,
    ) -> Result<()> {
        if let Some(staged) = copy.staged()
            && let Some(old) = self.other_copy_at(&staged.path, fixed)
            && !have_same_bytes(&old, staged.file()).unwrap_or(false)
        {
            return Err(other_copy_stays(target).into());
        }
        let set = set_of_copy(copy, fixed, self.named, &self.outputs)?;
        self.outputs.commit(set).context(target.name())
    }

    /// A disk is written in place, so there is no finished copy to compare with what it holds.
    pub(super) fn spare_copy_on_disk(
        &self,
        output: &Output,
        fixed: Option<[u8; 32]>,
        target: &Target,
    ) -> Result<()> {
        match (output, target) {
            (Output::Disk(_), Target::Named(path)) if self.other_copy_at(path, fixed).is_some() => {
                Err(other_copy_stays(target).into())
            }
            _ => Ok(()),
        }
    }

    /// Another copy of the file that has `fixed`, if there is no key to show that the repaired copy
    /// is at least as good. The parity may have been made of a damaged copy, and this one be sound.
    fn other_copy_at(&self, path: &Path, fixed: Option<[u8; 32]>) -> Option<File> {
        let old = self.unlocker.is_none().then(|| File::open(path).ok())??;
        (fixed.is_some() && fixed_of(&old) == fixed).then_some(old)
    }
}

fn other_copy_stays(target: &Target) -> Failure {
    Failure::new(format!(
        "{} was not replaced, because it is another copy of this file, and no key shows which is sound",
        target.name()
    ))
    .hint("give -o a new name, or give `aegisx repair` a credential")
}

fn have_same_bytes(a: &File, b: &File) -> crate::error::Result<bool> {
    const STEP: usize = 1 << 20;
    let len = a.end()?;
    if b.end()? != len {
        return Ok(false);
    }
    for offset in (0..len).step_by(STEP) {
        if a.bytes_at(offset, STEP)? != b.bytes_at(offset, STEP)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Names the output in an error of writing to it.
pub(super) fn blame_writes<T>(copied: crate::error::Result<T>, target: &Target) -> Result<T> {
    match copied {
        Err(error @ Error::Write(_)) => Err(error).context(target.name()),
        copied => Ok(copied?),
    }
}
