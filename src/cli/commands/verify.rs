//! `aegisx verify`

use std::fs::File;

use anyhow::Result;
use serde::Serialize;

use crate::cli::args::Verify;
use crate::cli::exit::exit_code;
use crate::cli::terminal::console::json_line;
use crate::companion::Kind;
use crate::convert::blame;
use crate::credentials::{Credentials, Unlocker};
use crate::error::Error;
use crate::file::{EncryptedFile, Salvaged};
use crate::fs::direct::Bypass;
use crate::fs::input::Input;
use crate::parity::Parity;
use crate::report::Reporter;
use crate::report::failure::{self, Failure, FailureKind};
use crate::select::jobs::{self, Outcome};
use crate::select::plan::{Job, Plan};
use crate::signature::Claim;
use crate::stored::damage::{self, describe_ignored, describe_loss, with_recovery_hint};
use crate::stored::parity::check::{Check, Findings};
use crate::stored::parity::undo;
use crate::stored::paste::encrypted_source;
use crate::stored::trust::{Scrubbed, Signed, Trust};

pub(super) fn run(args: Verify, reporter: &Reporter) -> Result<()> {
    let Verify { inputs, quick, no_key, parity, json, secrets, trust, speed } = args;
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let flags = secrets.flags(Default::default());
    if no_key && flags.gives_a_secret() {
        return Err(Failure::usage("--no-key cannot be used with a credential").into());
    }
    let mut plan = Plan::to_read(&inputs, reporter)?;
    plan.name_companion(Kind::Parity, parity.parity_file)?;
    let mut credentials = Credentials::load(&flags, inputs.reads_stdin(), reporter)?;
    let trust = Trust::load(trust, &mut plan, &mut credentials, inputs.reads_stdin())?;
    reporter.begin_progress("verifying", plan.total_size().filter(|_| !quick), false);

    let run = Verification {
        reporter,
        unlocker: credentials.unlocker(setup.decryptor()),
        trust,
        quick,
        no_key,
    };
    jobs::run_all(&plan.jobs, setup.threads, reporter, |job, threads| {
        let (mut found, mut findings) = (Salvaged::default(), Findings::default());
        let result = job.open_input().and_then(|mut input| {
            let bypass = if quick { Bypass::Never } else { setup.bypass };
            let threads = input.choose_reads(bypass, job.size, threads);
            let check = Check { job, input: &input, threads, reporter };
            run.file(&check, &mut findings, &mut found).map_err(|error| blame(job, error))
        });
        let signed = result.as_ref().ok().and_then(|claim| claim.as_ref().map(Signed::new));
        let result = result.map(drop);
        if let Some(signed) = &signed {
            signed.announce(job, reporter);
        }
        if result.is_ok() {
            reporter.detail(format_args!("{}: ok", job.name));
        }
        for ignored in &found.ignored {
            reporter.detail(format_args!("{}: {}", job.name, describe_ignored(ignored)));
        }
        let report = if json {
            json_report(job, &result, &found, findings, run.trust.as_ref().map(|_| signed))
        } else {
            text_report(job, &found)
        };
        Outcome { report, result }
    })
}

struct Verification<'a> {
    reporter: &'a Reporter,
    unlocker: Unlocker,
    trust: Option<Trust>,
    quick: bool,
    no_key: bool,
}

impl Verification<'_> {
    /// A damaged signature fails the file, which is still checked in every other way.
    fn file(
        &self,
        check: &Check,
        findings: &mut Findings,
        found: &mut Salvaged,
    ) -> Result<Option<Claim>> {
        let Scrubbed { damage, doubts } = Scrubbed::of(check.job, check.input);
        // With `--signer`, each of these is an error of its own.
        doubts.iter().filter(|_| self.trust.is_none()).for_each(|doubt| check.warn(doubt));
        let trust = self.trust.as_ref().filter(|_| damage.is_none());
        let verdict = match self.no_key {
            true if damage.is_some() => {
                check.with_no_key(true, findings, &mut found.lost).map(|()| None)
            }
            true => self.through_companions(check, findings, found),
            false => {
                let verdict = self.verify(check, trust, found);
                let unlocker = (!self.quick).then_some(&self.unlocker);
                let verdict = check.after_tags(verdict, unlocker, findings);
                verdict.map_err(|error| undo::suggest(check.job, error))
            }
        };
        let Some(damage) = damage else { return verdict };
        if verdict.is_err() {
            check.warn(&damage.to_string());
            return verdict;
        }
        findings.rule_out_repair();
        Err(damage.into())
    }

    /// `--no-key`. Each kind of companion that can check a file has its turn here.
    fn through_companions(
        &self,
        check: &Check,
        findings: &mut Findings,
        found: &mut Salvaged,
    ) -> Result<Option<Claim>> {
        let signed = self.trust.as_ref().map(|trust| self.by_signature(trust, check)).transpose();
        if let Ok(Some(claim)) = signed {
            return check.after_signature(findings).map(|()| Some(claim));
        }
        let scrubbed = check.with_no_key(self.trust.is_some(), findings, &mut found.lost);
        match (signed, scrubbed) {
            // Rot may be why the signature fails, and repair would then bring it back.
            (Err(error), Err(rot)) if failure::is_damage(&rot) => {
                let advice =
                    failure::hint(&rot).map(|hint| format!("; {hint}")).unwrap_or_default();
                Err(Failure::of(error).hint(format!("{}{advice}", failure::message(&rot))).into())
            }
            (signed, scrubbed) => signed.and_then(|claim| scrubbed.map(|()| claim)),
        }
    }

    fn by_signature(
        &self,
        trust: &Trust,
        &Check { job, input, threads, .. }: &Check,
    ) -> Result<Claim> {
        let mut file = EncryptedFile::open(encrypted_source(input, self.reporter)?)
            .map_err(with_recovery_hint)?;
        let claim = trust.claim(job, file.header())?;
        file.set_threads(threads);
        file.verify_digest(claim.statement.digest(), self.reporter.progress())
            .map_err(with_recovery_hint)?;
        Ok(claim)
    }

    /// After damage, `found` is what salvage would report.
    fn verify(
        &self,
        &Check { job, input, threads, .. }: &Check,
        trust: Option<&Trust>,
        found: &mut Salvaged,
    ) -> Result<Option<Claim>> {
        let is_surveyed =
            |error: &Error| !self.quick && (error.is_damage() || error.is_bad_sector());
        let mut file = match EncryptedFile::open(encrypted_source(input, self.reporter)?) {
            Ok(file) => file,
            Err(error) => {
                // A parity file holds a header, and has lost nothing.
                let is_no_parity = |file: &File| !matches!(Parity::fixed_in(file), Ok(Some(_)));
                if is_surveyed(&error) && input.storage().is_some_and(is_no_parity) {
                    *found = self.survey_without_header(input).unwrap_or_default();
                }
                return Err(with_recovery_hint(error));
            }
        };
        let claim = trust.map(|trust| trust.claim(job, file.header())).transpose()?;
        if let Err(error) = damage::unlock(&mut file, input, &self.unlocker) {
            if !self.quick && FailureKind::of(&error) == FailureKind::Damaged {
                *found = file.survey(self.reporter.progress()).unwrap_or_default();
            }
            return Err(error);
        }
        file.set_threads(threads);
        let verdict = match &claim {
            Some(claim) => file.verify_digest(claim.statement.digest(), self.reporter.progress()),
            None if self.quick => file.verify_end(),
            None => file.verify(self.reporter.progress()),
        };
        if verdict.as_ref().is_err_and(is_surveyed) {
            *found = file.survey(self.reporter.progress())?;
        }
        verdict.map(|()| claim).map_err(with_recovery_hint)
    }

    fn survey_without_header(&self, input: &Input) -> Result<Salvaged> {
        let mut file = EncryptedFile::recover(input.source()?)?;
        self.unlocker.unlock(&mut file)?;
        Ok(file.survey(self.reporter.progress())?)
    }
}

fn text_report(job: &Job, found: &Salvaged) -> String {
    let line = |loss| format!("{}: damaged: {}\n", job.name, describe_loss(loss));
    found.lost.iter().map(line).collect()
}

#[derive(Serialize)]
struct Report {
    file: String,
    ok: bool,
    /// What the command would exit with for this file alone.
    exit_code: u8,
    error: Option<String>,
    damaged: Vec<Damage>,
    #[serde(flatten)]
    findings: Findings,
    /// Left out without `--signer`, and null unless the file has passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<Option<Signed>>,
}

#[derive(Serialize)]
struct Damage {
    offset: u64,
    length: Option<u64>,
}

fn json_report(
    job: &Job,
    result: &Result<()>,
    found: &Salvaged,
    findings: Findings,
    signature: Option<Option<Signed>>,
) -> String {
    json_line(&Report {
        findings,
        signature,
        file: job.json_name(),
        ok: result.is_ok(),
        exit_code: result.as_ref().map_or_else(|error| exit_code(FailureKind::of(error)), |()| 0),
        error: result.as_ref().err().map(failure::message),
        damaged: found
            .lost
            .iter()
            .map(|loss| Damage { offset: loss.offset, length: loss.len })
            .collect(),
    })
}
