//! Reports what came of the files of a rekey, as text or as JSON.

use anyhow::Result;
use serde::Serialize;

use super::grouping::{GroupedMessages, Severity};
use super::words;
use crate::cli::commands::slots::{OwnerJson, type_name};
use crate::cli::terminal::console::json_line;
use crate::credentials::owners::SlotInfo;
use crate::rekey::{Effect, Mode, Observer, RekeyOptions, RekeyOutcome, SlotChanges, Warning};
use crate::report::Reporter;
use crate::report::failure::{self, FailureKind};
use crate::select::Job;

pub(super) struct RekeyReport<'a> {
    options: &'a RekeyOptions,
    is_json: bool,
    reporter: &'a Reporter,
    messages: GroupedMessages,
    files: usize,
    failed: usize,
}

impl<'a> RekeyReport<'a> {
    pub fn new(options: &'a RekeyOptions, is_json: bool, reporter: &'a Reporter) -> Self {
        Self { options, is_json, reporter, messages: Default::default(), files: 0, failed: 0 }
    }

    /// Prints what was done, even if the run has `ended` early with an error.
    pub fn finish(mut self, ended: Result<()>) -> Result<()> {
        self.messages.print(self.reporter);
        ended?;
        if self.failed > 0 && self.files > 1 {
            self.reporter.always(format_args!("{} of {} files failed", self.failed, self.files));
        }
        Ok(())
    }

    fn add_done(&mut self, job: &Job, changes: &SlotChanges, warnings: &[Warning]) -> FileJson {
        let RekeyOptions { mode, dry_run, .. } = *self.options;
        let is_verbose = self.reporter.is_verbose();
        let is_news = mode != Mode::Repair || changes.effect == Effect::Changed;
        if !self.is_json && (is_news || dry_run || is_verbose) {
            let summary = words::changes(changes, mode, dry_run, is_verbose);
            self.messages.add(Severity::Note, &job.name, summary, None);
        }
        let warnings: Vec<_> = warnings.iter().map(|it| words::warning(it, mode)).collect();
        for warning in &warnings {
            self.messages.add(Severity::Warning, &job.name, warning.text.clone(), warning.hint);
        }
        let slots =
            |slots: &[SlotInfo]| slots.iter().filter(|_| self.is_json).map(SlotJson::of).collect();
        FileJson {
            ok: true,
            changed: changes.effect.is_written(),
            kept: slots(&changes.kept),
            removed: slots(&changes.removed),
            added: slots(&changes.added),
            warnings: warnings.into_iter().map(|warning| warning.text).collect(),
            ..FileJson::default()
        }
    }

    fn count_failed(&mut self, error: &anyhow::Error) -> FileJson {
        self.failed += 1;
        self.reporter.count_failure(FailureKind::of(error));
        FileJson { error: Some(failure::message(error)), ..FileJson::default() }
    }
}

impl Observer for RekeyReport<'_> {
    /// Prints the first warning of each kind at once, so that the user can still spare the other files.
    fn before_change(&mut self, job: &Job, warnings: &[Warning]) {
        for warning in warnings.iter().map(|it| words::warning(it, self.options.mode)) {
            self.messages.warn_ahead(&job.name, &warning.text, warning.hint, self.reporter);
        }
    }

    fn finished(&mut self, job: &Job, outcome: Result<RekeyOutcome>) -> Result<()> {
        self.files += 1;
        let json = match outcome {
            Ok(RekeyOutcome::Done { changes, warnings }) => self.add_done(job, &changes, &warnings),
            Ok(RekeyOutcome::Refused(refusal)) => {
                let error = anyhow::Error::new(words::refusal(refusal, self.options.mode));
                let hint = failure::hint(&error);
                self.messages.add(Severity::Error, &job.name, error.to_string(), hint.as_deref());
                self.count_failed(&error.context(job.name.clone()))
            }
            Err(error) => {
                self.reporter.error(&error);
                self.count_failed(&error)
            }
        };
        if self.reporter.is_verbose() {
            self.messages.print(self.reporter);
        }
        if self.is_json {
            let json = FileJson { file: job.json_name(), dry_run: self.options.dry_run, ..json };
            self.reporter.print(json_line(&json))?;
        }
        Ok(())
    }
}

#[derive(Default, Serialize)]
struct FileJson {
    file: String,
    ok: bool,
    error: Option<String>,
    dry_run: bool,
    changed: bool,
    kept: Vec<SlotJson>,
    removed: Vec<SlotJson>,
    added: Vec<SlotJson>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct SlotJson {
    number: usize,
    r#type: &'static str,
    #[serde(flatten)]
    owner: OwnerJson,
}

impl SlotJson {
    fn of(slot: &SlotInfo) -> Self {
        Self {
            number: slot.position + 1,
            r#type: type_name(slot.slot_type),
            owner: OwnerJson::of(slot),
        }
    }
}
