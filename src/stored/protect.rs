//! Gives parity to files that exist already, and renews parity that is damaged.

use std::fs::TryLockError;
use std::path::PathBuf;

use anyhow::Result;

use super::advice;
use super::batch::{CompanionBatch, FinishedCompanion};
use super::damage::with_recovery_hint;
use super::file::StoredFile;
use super::find_parity::{NoParity, OwnParity};
use super::local::{LocalFile, NOT_PROTECTED, outputs_for};
use super::run::{StoredFiles, name_file};
use super::staging::DEFAULT_PERCENT;
use crate::companion::{Kind, NamedCompanions};
use crate::credentials::{CredentialDecryptor, CredentialOptions};
use crate::fs::locked::busy;
use crate::fs::output::{Output, OutputOptions, Outputs};
use crate::fs::staged::Durability;
use crate::mirror_record::Mirrors;
use crate::parity::Scrub;
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::show;
use crate::select::{Job, KeptTimes};
use crate::setup::Setup;

pub(crate) struct ProtectOptions {
    pub files: StoredFiles,
    /// If these give a secret, the tags are checked before any parity is written.
    pub credentials: CredentialOptions,
    pub percent: Option<u8>,
    pub force: bool,
    pub durability: Durability,
}

pub(crate) fn protect(options: ProtectOptions, setup: &Setup) -> Result<()> {
    let ProtectOptions { files, credentials, percent, force, durability } = options;
    let reporter = &setup.reporter;
    let plan = files.plan(reporter)?;
    let (unlocker, key_files) = files.optional_unlocker(&credentials, setup)?;
    let [outputs, renewals] = [force, true].map(|force| {
        let options = OutputOptions { force, durability, ..Default::default() };
        outputs_for(&plan, options, &key_files, reporter)
    });
    reporter.begin_progress("protecting", plan.total_size(), false);

    let _kept_times = KeptTimes::of_files(&plan, false, &Mirrors::default()).and_folders(&plan);
    let run =
        Protection { setup, named: &files.named, unlocker, outputs, renewals, percent, force };
    let batch = CompanionBatch { outputs: &run.outputs, reporter, refusal: NOT_PROTECTED };
    batch.run(&plan.jobs, setup.threads, |job, threads| run.file(job, threads))
}

struct Protection<'a> {
    setup: &'a Setup,
    named: &'a NamedCompanions,
    unlocker: Option<CredentialDecryptor>,
    outputs: Outputs,
    /// The outputs that replace a file's own parity, which takes no `-f`.
    renewals: Outputs,
    percent: Option<u8>,
    force: bool,
}

impl Protection<'_> {
    fn file(&self, job: &Job, threads: usize) -> Result<Option<FinishedCompanion>> {
        let mut input = job.open_input()?;
        let threads = input.choose_reads(self.setup.direct_io, job.size, threads);
        let output = self
            .protect(&LocalFile::new(job, &input, self.named, threads, &self.setup.reporter))
            .map_err(|error| name_file(job, error))?;
        input.end_reads();
        Ok(output.map(|output| FinishedCompanion { input, output }))
    }

    /// Returns the parity file to commit, unless the file has one of its own.
    fn protect(&self, file: &LocalFile) -> Result<Option<Output>> {
        if file.job.size.is_none() && file.input.storage().is_none() {
            return Err(Failure::usage("a pipe gets no parity").hint("save it in a file").into());
        }
        // A rekey meanwhile would leave its removed slots in the saved header.
        if let Err(TryLockError::WouldBlock) = file.input.file.try_lock_shared() {
            return Err(busy().into());
        }
        let missing = match file.stored.find_parity() {
            Ok(Ok(own)) => return self.keep_or_renew(file, own).map(|()| None),
            Ok(Err(missing)) => Some(missing),
            // A parity file that cannot be read may be this file's, and the only witness to damage.
            // Only a key can rule that damage out.
            Err(error) if !(self.force && self.unlocker.is_some()) => return Err(error),
            Err(_) => None,
        };
        let path = self.place_of_parity(&file.stored, missing)?;
        let mut output = file.stage_companion(Kind::Parity, &path, &self.outputs)?;
        match &self.unlocker {
            Some(unlocker) => file.stored.check_tags(unlocker)?,
            None => file.stored.check_against_signature()?,
        }
        file.fill_parity(&mut output, self.percent.unwrap_or(DEFAULT_PERCENT))?;
        Ok(Some(output))
    }

    fn place_of_parity(&self, file: &StoredFile, missing: Option<NoParity>) -> Result<PathBuf> {
        match missing {
            Some(missing) if missing.is_taken() && !self.force => {
                Err(Failure::new(missing.reason()).hint("use -f to replace it").into())
            }
            Some(NoParity::Stranger(path) | NoParity::Foreign(path)) => Ok(path),
            // The last place is beside the file itself, where a rekey under any of its names looks.
            _ => (file.companions.places(Kind::Parity).pop())
                .ok_or_else(|| NoParity::Absent(None).failure(FailureKind::Usage, "not protected")),
        }
    }

    fn keep_or_renew(&self, file: &LocalFile, own: OwnParity) -> Result<()> {
        let (OwnParity { path, protected }, stored) = (own, &file.stored);
        let (name, reporter) = (stored.name, stored.reporter);
        let scrub = stored.scrub(&protected)?;
        let (has_header, old_percent) =
            (protected.header().is_some(), protected.parity().percent());
        // Windows cannot replace a file that is open.
        drop(protected);
        let is_authentic = match self.unlocker.as_ref().map(|it| stored.check_tags(it)) {
            Some(Err(error)) if scrub.disagrees() && failure::is_damage(&error) => false,
            checked => checked.transpose()?.is_some(),
        };
        match judge_parity(&scrub, is_authentic, self.force) {
            Judgement::FileIsDamaged => return Err(advice::failure(&scrub, has_header).into()),
            Judgement::ParityIsWrong => {
                let message =
                    "its tags hold, but it differs from its parity, which is therefore wrong";
                let failure = Failure::of_kind(FailureKind::Damaged, message);
                return Err(failure.hint("add -f to make the parity anew").into());
            }
            Judgement::Keep if self.percent.is_some_and(|percent| percent != old_percent) => {
                reporter.note(format_args!(
                    "{name}: kept its {old_percent}% of parity; -f makes it anew"
                ));
            }
            Judgement::Keep => {
                reporter.detail(format_args!("{name}: matches the parity that it has"))
            }
            Judgement::Renew => {
                // Parity that could not check all of the file has not shown it to be sound.
                if !is_authentic && !scrub.is_sound() {
                    stored.check_against_signature()?;
                }
                let percent = self.percent.filter(|_| self.force).unwrap_or(old_percent);
                file.renew_parity(&path, percent, &self.renewals)?;
                match self.force {
                    true => reporter.detail(format_args!("{name} -> {}", show(&path))),
                    false => reporter.note(format_args!("{name}: {}", advice::RENEWED)),
                }
            }
        }
        Ok(())
    }
}

/// What becomes of the parity that a file has already.
#[derive(Debug, PartialEq, Eq)]
enum Judgement {
    Keep,
    Renew,
    /// New parity would make the damage permanent.
    FileIsDamaged,
    /// It takes `-f` to replace it.
    ParityIsWrong,
}

/// `is_authentic` says that a key has shown the file to be whole.
fn judge_parity(scrub: &Scrub, is_authentic: bool, force: bool) -> Judgement {
    match (scrub.disagrees(), is_authentic) {
        (true, true) if !force => Judgement::ParityIsWrong,
        (true, false) => Judgement::FileIsDamaged,
        (false, false) if !scrub.is_sound() && !force => Judgement::FileIsDamaged,
        _ if force || scrub.parity_needs_renewal || !scrub.is_sound() => Judgement::Renew,
        _ => Judgement::Keep,
    }
}

impl StoredFile<'_> {
    /// With no key, a signature is the only way to tell that the file is not damaged already.
    fn check_against_signature(&self) -> Result<()> {
        let Some(fixed) = self.may_have(Kind::Signature).then(|| self.fixed()).flatten() else {
            return Ok(());
        };
        self.refuse_if_not_as_signed(fixed, || {
            self.digest_of(self.source()).map_err(with_recovery_hint)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Judgement::*;
    use super::*;

    /// With no key and no `-f`, with `-f`, with a key, and with both.
    fn judgements(change: impl FnOnce(&mut Scrub)) -> [Judgement; 4] {
        let mut scrub = Scrub::default();
        change(&mut scrub);
        [(false, false), (false, true), (true, false), (true, true)]
            .map(|(is_authentic, force)| judge_parity(&scrub, is_authentic, force))
    }

    #[test]
    fn parity_that_disagrees_is_replaced_only_with_a_key_and_force() {
        let expected = [FileIsDamaged, FileIsDamaged, ParityIsWrong, Renew];
        assert_eq!(judgements(|scrub| scrub.framing_is_damaged = true), expected);
    }

    #[test]
    fn parity_that_checks_only_a_part_is_replaced_with_a_key_or_force() {
        assert_eq!(
            judgements(|scrub| scrub.unchecked_len = 1),
            [FileIsDamaged, Renew, Renew, Renew]
        );
    }

    #[test]
    fn the_parity_of_a_sound_file_is_kept_unless_it_is_damaged() {
        assert_eq!(judgements(|_| {}), [Keep, Renew, Keep, Renew]);
        assert_eq!(judgements(|it| it.parity_needs_renewal = true), [Renew, Renew, Renew, Renew]);
    }
}
