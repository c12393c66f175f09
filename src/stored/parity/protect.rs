//! `aegisx protect`

use std::fs::TryLockError;

use anyhow::Result;

use super::batch::{Batch, Made};
use super::find::{Lack, Own, find};
use super::make::{DEFAULT_PERCENT, NOT_PROTECTED, Stored};
use super::tags::optional_unlocker;
use super::words;
use crate::cli::args::{Destination, Protect};
use crate::companion::Kind;
use crate::credentials::Unlocker;
use crate::file::EncryptedFile;
use crate::fs::direct::Bypass;
use crate::fs::locked::busy;
use crate::fs::output::{Output, Outputs};
use crate::fs::paths::followed;
use crate::report::Reporter;
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::show;
use crate::select::plan::{Job, Plan};
use crate::stored::damage::{self, with_recovery_hint};

pub(crate) fn run(args: Protect, reporter: &Reporter) -> Result<()> {
    let Protect { inputs, parity, force, sync, place, secrets, speed } = args;
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let mut plan = Plan::to_read(&inputs, reporter)?;
    plan.name_companion(Kind::Parity, place.parity_file)?;
    let (unlocker, key_files) = optional_unlocker(secrets, inputs.reads_stdin(), &setup, reporter)?;
    let [outputs, renewals] = [force, true].map(|force| {
        plan.outputs(&Destination { force, sync, ..Default::default() }, &key_files, reporter)
    });
    reporter.begin_progress("protecting", plan.total_size(), false);

    let run =
        Protection { reporter, unlocker, outputs, renewals, percent: parity, bypass: setup.bypass };
    let batch = Batch { outputs: &run.outputs, reporter, refusal: NOT_PROTECTED };
    batch.run(&plan.jobs, setup.threads, |job, threads| run.file(job, threads))
}

struct Protection<'a> {
    reporter: &'a Reporter,
    unlocker: Option<Unlocker>,
    outputs: Outputs,
    /// For a file's own parity, which is no stranger and so takes no `-f`.
    renewals: Outputs,
    percent: Option<u8>,
    bypass: Bypass,
}

impl Protection<'_> {
    fn file(&self, job: &Job, threads: usize) -> Result<Option<Made>> {
        let mut input = job.open_input()?;
        let threads = input.choose_reads(self.bypass, job.size, threads);
        let file = Stored { job, input: &input, threads, reporter: self.reporter };
        let output = self.protect(&file).map_err(|error| {
            if failure::ends_run(&error) { error } else { error.context(job.name.clone()) }
        })?;
        input.end_reads();
        Ok(output.map(|output| Made { input, output }))
    }

    /// Returns the parity file to commit, unless the file has one of its own.
    fn protect(&self, file: &Stored) -> Result<Option<Output>> {
        let Stored { job, input, .. } = *file;
        if job.size.is_none() && input.storage().is_none() {
            return Err(Failure::usage("a pipe gets no parity").hint("save it in a file").into());
        }
        // A rekey meanwhile would leave its removed slots in the saved header.
        if let Err(TryLockError::WouldBlock) = input.file.try_lock_shared() {
            return Err(busy().into());
        }
        let found = match find(job, input) {
            Ok(Ok(own)) => return self.keep_or_renew(file, own).map(|()| None),
            Ok(Err(lack)) => Some(lack),
            // It may be this file's, and the only witness to damage that no key is here to rule out.
            Err(error) if !(self.outputs.force && self.unlocker.is_some()) => return Err(error),
            Err(_) => None,
        };
        let is_named = job.named_companion(Kind::Parity).is_some();
        let path = match found {
            Some(lack @ (Lack::Stranger(_) | Lack::Foreign(_))) if !self.outputs.force => {
                return Err(Failure::new(lack.reason()).hint("use -f to replace it").into());
            }
            Some(lack @ Lack::Absent(None)) => {
                return Err(lack.failure(FailureKind::Usage, "not protected"));
            }
            Some(Lack::Stranger(path) | Lack::Foreign(path)) => path,
            // Beside the file itself, where a rekey under any of its names finds it.
            _ => job
                .place_of_companion(Kind::Parity, &followed(&job.path.clone().unwrap_or_default())),
        };
        let mut output = file.open_parity(&self.outputs, (&path, is_named))?;
        if !self.check_tags(file)? {
            file.check_against_signature()?;
        }
        file.fill_parity(&mut output, self.percent.unwrap_or(DEFAULT_PERCENT))?;
        Ok(Some(output))
    }

    fn keep_or_renew(&self, file: &Stored, Own { path, protected }: Own) -> Result<()> {
        let scrub = protected.scrub(file.threads, self.reporter.progress())?;
        let (has_header, had_percent) =
            (protected.header().is_some(), protected.parity().percent());
        // Windows cannot replace a file that is open.
        drop(protected);
        let is_authentic = match self.check_tags(file) {
            Err(error) if words::disagrees(&scrub) && failure::is_damage(&error) => false,
            checked => checked?,
        };
        let force = self.outputs.force;
        match (words::disagrees(&scrub), is_authentic) {
            (true, true) if !force => {
                let message =
                    "its tags hold, but it differs from its parity, which is therefore wrong";
                return Err(Failure::of_kind(FailureKind::Damaged, message)
                    .hint("add -f to make the parity anew")
                    .into());
            }
            (true, false) => return Err(words::failure(&scrub, has_header).into()),
            (false, false) if !scrub.is_sound() && !force => {
                return Err(words::failure(&scrub, has_header).into());
            }
            _ => {}
        }
        let name = &file.job.name;
        if !force && !scrub.parity_needs_renewal && scrub.is_sound() {
            match self.percent.is_some_and(|percent| percent != had_percent) {
                true => self.reporter.note(format_args!(
                    "{name}: kept its {had_percent}% of parity; -f makes it anew"
                )),
                false => {
                    self.reporter.detail(format_args!("{name}: matches the parity that it has"))
                }
            }
            return Ok(());
        }
        // Parity that could not check all of the file has not shown it to be sound.
        if !is_authentic && !scrub.is_sound() {
            file.check_against_signature()?;
        }
        let percent = self.percent.filter(|_| force).unwrap_or(had_percent);
        file.renew_parity(&self.renewals, &path, percent)?;
        match force {
            true => self.reporter.detail(format_args!("{name} -> {}", show(&path))),
            false => self.reporter.note(format_args!("{name}: {}", words::RENEWED)),
        }
        Ok(())
    }

    /// Says whether there was a credential to check them with.
    fn check_tags(&self, file: &Stored) -> Result<bool> {
        let Some(unlocker) = &self.unlocker else { return Ok(false) };
        let mut opened = EncryptedFile::open(file.input.source()?).map_err(with_recovery_hint)?;
        damage::unlock(&mut opened, file.input, unlocker)?;
        opened.set_threads(file.threads);
        self.reporter.add_work(file.job.size.unwrap_or(0));
        opened.verify(self.reporter.progress()).map_err(with_recovery_hint)?;
        Ok(true)
    }
}
