//! Repairs a file under its own name.

use std::io::{self, ErrorKind};

use anyhow::Result;

use super::assess::{REWRITING, Repairer, announce};
use super::rules::{self, LostByTags, Method};
use crate::error::Error;
use crate::fs::input::Input;
use crate::fs::locked::LockedFile;
use crate::parity::Scrub;
use crate::report::failure::{self, Failure, FailureKind};
use crate::select::Job;
use crate::stored::advice;
use crate::stored::damage::FINISH_REKEY;
use crate::stored::file::StoredFile;
use crate::stored::find_parity::OwnParity;

impl Repairer<'_> {
    pub(super) fn repair_in_place(&self, job: &Job) -> Result<()> {
        let mut locked = match self.lock(job) {
            Err(refusal) if is_read_only(&refusal) => return self.pass_if_sound(job, refusal),
            locked => locked?,
        };
        let reporter = &self.setup.reporter;
        let (input, threads) = self.input_of(&locked, job)?;
        let file = self.file(job, &input, threads);
        let protected = file.stored.parity_to_repair_with()?.protected;
        let scrub = file.stored.scrub_to_repair(&protected)?;
        let lost = self.check_tags(&file, &protected)?;
        let method = rules::method(&scrub, locked.is_writable());
        if method == Method::NoWrites {
            // A run that was killed may have left its writes in the cache only.
            locked.sync()?;
            drop(protected);
            return self.conclude(job, &locked, Some(scrub), &lost);
        }

        if lost.is_none() {
            file.stored.refuse_if_signature_objects(&protected, &scrub)?;
        }
        // Only the tags confirm a repair.
        let keep_undo_file = || match lost.is_some() {
            true => Ok(()),
            false => {
                self.keep_undo_file(job, locked.file(), |sink| protected.write_undo(&scrub, sink))
            }
        };
        // One pass repairs, and one checks the result.
        reporter.add_work(2 * job.size.unwrap_or(0));
        if method == Method::Overwrite {
            keep_undo_file()?;
            let (threads, progress) = (self.setup.threads, reporter.progress());
            locked.change_in_place(|| {
                Ok(protected.repair_in_place(&scrub, locked.file(), threads, progress)?)
            })?;
            drop(protected);
        } else {
            let mut staged = locked.stage(self.setup.direct_io)?;
            if method == Method::LeaveAlone
                || !protected.copy_to(&scrub, &mut staged, reporter.progress())?
            {
                return Err(left_alone(&file.stored, &scrub));
            }
            keep_undo_file()?;
            // Windows cannot replace a file that is open.
            drop((protected, file));
            drop(input);
            for warning in locked.rewrite(staged, &REWRITING)? {
                reporter.warn(format_args!("{}: {warning}", job.name));
            }
            locked = self.lock(job)?;
        }
        self.conclude(job, &locked, None, &lost)?;
        announce(job, &scrub, self.setup);
        Ok(())
    }

    /// Judges the file as it is now, by a new scrub unless the last one is still `current`. If the
    /// file is whole and its parity is not, the parity is renewed.
    fn conclude(
        &self,
        job: &Job,
        locked: &LockedFile,
        current: Option<Scrub>,
        lost: &LostByTags,
    ) -> Result<()> {
        let (input, threads) = self.input_of(locked, job)?;
        let file = self.file(job, &input, threads);
        let (stored, reporter) = (&file.stored, &self.setup.reporter);
        let OwnParity { path, protected } = stored.parity_to_repair_with()?;
        let scrub = current.map_or_else(|| stored.scrub_to_repair(&protected), Ok)?;
        let percent = protected.parity().percent();
        drop(protected);
        if !rules::is_whole(&scrub, lost) {
            return Err(stored.shortfall(&scrub, lost));
        }
        if lost.is_some() {
            self.discard_undo_files(job);
        }
        if scrub.headers_differ {
            stored.warn(format_args!("{}\nhint: {FINISH_REKEY}", Error::HeadersDiffer));
        } else if scrub.parity_needs_renewal || !scrub.is_sound() {
            match file.renew_parity(&path, percent, &self.outputs) {
                Ok(()) => reporter.note(format_args!("{}: {}", job.name, advice::RENEWED)),
                // The parity may well lie on a read-only disc, or on a disk that is full.
                Err(error) if !failure::is_damage(&error) && !input.has_changed()? => {
                    let why = failure::message(&error);
                    stored.warn(format_args!(
                        "it is sound, but its parity file could not be made anew: {why}"
                    ));
                }
                Err(error) => return Err(error),
            }
        }
        reporter.detail(format_args!("{}: matches its parity", job.name));
        Ok(())
    }

    /// A file that needs no repair need not be writable. `refusal` says why this one is not.
    fn pass_if_sound(&self, job: &Job, refusal: anyhow::Error) -> Result<()> {
        let input = job.open_input()?;
        let file = self.file(job, &input, self.setup.threads);
        let protected = file.stored.parity_to_repair_with()?.protected;
        let scrub = file.stored.scrub_to_repair(&protected)?;
        if !scrub.is_sound() {
            let hint = "it is damaged, and -o PATH repairs it into a copy";
            return Err(Failure::of(refusal).hint(hint).into());
        }
        let lost = self.check_tags(&file, &protected)?;
        if !rules::is_whole(&scrub, &lost) {
            return Err(file.stored.shortfall(&scrub, &lost));
        }
        if scrub.parity_needs_renewal {
            file.stored.warn(advice::NEEDS_RENEWAL);
        }
        Ok(())
    }

    /// The locked file as an input, and the threads to read it with.
    fn input_of(&self, locked: &LockedFile, job: &Job) -> Result<(Input, usize)> {
        let mut input = Input::of_regular(locked.file().try_clone()?)?;
        let threads = input.choose_reads(self.setup.direct_io, job.size, self.setup.threads);
        Ok((input, threads))
    }
}

/// The error for a file that can be neither overwritten nor replaced by a complete copy.
fn left_alone(file: &StoredFile, scrub: &Scrub) -> anyhow::Error {
    file.list_beyond_repair(&scrub.beyond_repair);
    let why = if scrub.is_displaced {
        "some of its bytes have moved, and a repair in place would write over them"
    } else {
        "it cannot be changed in place here"
    };
    let hint = match scrub.is_repairable() && scrub.extra_len > 0 {
        true => advice::remedy(scrub, true),
        false if scrub.is_displaced => {
            "`aegisx decrypt --salvage` finds segments that have moved".into()
        }
        false => "-o PATH repairs what it can into a copy".into(),
    };
    Failure::of_kind(FailureKind::Damaged, format!("left as it is: {why}")).hint(hint).into()
}

fn is_read_only(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem))
}
