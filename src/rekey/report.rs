//! Tells what came of the files. Those that fared alike share a line, so that 500 read like one.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::account::{Account, State};
use super::owners::{Holder, Ownership};
use super::request::Mode;
use super::words::{Warning, list};
use crate::cli::args::Reporting;
use crate::cli::terminal::console::json_line;
use crate::report::Reporter;
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::count;
use crate::select::plan::Job;

/// The most lines for one topic.
const MOST_LINES: usize = 5;

pub(super) enum Outcome<'a> {
    Done(Account<'a>, Vec<Warning>),
    /// The file is left as it is. Like files are refused alike, so these may come in hundreds.
    Refused(Failure),
}

impl Outcome<'_> {
    /// Adds what came to light only in the writing.
    pub fn warn_of(&mut self, messages: Vec<String>) {
        if let Self::Done(_, warnings) = self {
            warnings.extend(messages.into_iter().map(Warning::from));
        }
    }
}

/// In the order in which they are told, so that what matters most comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Note,
    Warning,
    Error,
}

/// The messages that share a level and a hint.
struct Topic {
    level: Level,
    hint: Option<String>,
    groups: HashMap<String, Group>,
    /// The line that could not wait.
    told: Option<String>,
}

/// The files that share a message.
struct Group {
    position: usize,
    first: String,
    files: u64,
}

pub(super) struct Report<'a> {
    reporter: &'a Reporter,
    flags: &'a Reporting,
    mode: Mode,
    topics: Vec<Topic>,
    files: usize,
    failed: usize,
}

impl<'a> Report<'a> {
    pub fn new(reporter: &'a Reporter, flags: &'a Reporting, mode: Mode) -> Self {
        Self { reporter, flags, mode, topics: Vec::new(), files: 0, failed: 0 }
    }

    /// Tells at once the first warning of each kind, so that the user can still spare the other files.
    pub fn warn_ahead(&mut self, job: &Job, outcome: &Outcome) {
        let Outcome::Done(_, warnings) = outcome else { return };
        let reporter = self.reporter;
        for Warning { message, hint } in warnings {
            let topic = self.topic(Level::Warning, hint.map(String::from));
            if topic.told.is_none() {
                let line = topic.told.insert(format!("{}: {message}", job.name));
                reporter.warn(with_hint(line, *hint));
            }
        }
    }

    /// An error that it returns ends the run.
    pub fn add(&mut self, job: &Job, outcome: Result<Outcome>) -> Result<()> {
        self.files += 1;
        let result = match outcome {
            Ok(Outcome::Done(account, warnings)) => {
                let is_asked = self.flags.dry_run || self.reporter.is_verbose();
                let is_news = self.mode != Mode::Repair || account.state == State::Changed;
                if !self.flags.json && (is_news || is_asked) {
                    self.file_under(job, Level::Note, None, self.describe(&account));
                }
                for warning in &warnings {
                    let hint = warning.hint.map(String::from);
                    self.file_under(job, Level::Warning, hint, warning.message.clone());
                }
                Ok((account, warnings))
            }
            Ok(Outcome::Refused(refusal)) => {
                let (message, error) = (refusal.to_string(), anyhow::Error::new(refusal));
                self.file_under(job, Level::Error, failure::hint(&error), message);
                Err(error.context(job.name.clone()))
            }
            Err(error) if failure::ends_run(&error) => return Err(error),
            Err(error) => {
                self.reporter.error(&error);
                Err(error)
            }
        };
        if let Err(error) = &result {
            self.failed += 1;
            self.reporter.count_failure(FailureKind::of(error));
        }
        if self.reporter.is_verbose() {
            self.tell();
        }
        if self.flags.json {
            self.reporter.print(json_line(&FileReport::new(job, &result, self.flags.dry_run)))?;
        }
        Ok(())
    }

    /// What was done is told even if the run has `ended` early.
    pub fn finish(mut self, ended: Result<()>) -> Result<()> {
        self.tell();
        ended?;
        if self.failed > 0 && self.files > 1 {
            self.reporter.always(format_args!("{} of {} files failed", self.failed, self.files));
        }
        Ok(())
    }

    fn describe(&self, account: &Account) -> String {
        let [kept, removed, added] = [&account.kept, &account.removed, &account.added]
            .map(|holders| list(holders, self.reporter.is_verbose()));
        match (account.state, self.flags.dry_run) {
            (State::Changed, false) if self.mode == Mode::Reencrypt => {
                format!("encrypted anew; kept {kept}; removed {removed}; added {added}")
            }
            (State::Changed, false) => format!("kept {kept}; removed {removed}; added {added}"),
            (State::Changed, true) => format!("would keep {kept}; remove {removed}; add {added}"),
            (State::Mended, false) => format!("mended a header copy, and kept {kept}"),
            (State::Mended, true) => format!("would mend a header copy, and keep {kept}"),
            (State::Unchanged, _) => format!("nothing to change; it opens for {kept}"),
            (State::DoneBefore, _) => "an earlier rekey had made this change already".into(),
        }
    }

    fn topic(&mut self, level: Level, hint: Option<String>) -> &mut Topic {
        let known = self.topics.iter().position(|it| it.level == level && it.hint == hint);
        let position = known.unwrap_or_else(|| {
            self.topics.push(Topic { level, hint, groups: HashMap::new(), told: None });
            self.topics.len() - 1
        });
        &mut self.topics[position]
    }

    fn file_under(&mut self, job: &Job, level: Level, hint: Option<String>, message: String) {
        let new = Group { position: self.files, first: job.name.clone(), files: 0 };
        self.topic(level, hint).groups.entry(message).or_insert(new).files += 1;
    }

    fn tell(&mut self) {
        self.topics.sort_by_key(|topic| topic.level);
        for Topic { level, hint, groups, told } in self.topics.drain(..) {
            let mut lines = lines(groups);
            lines.retain(|line| told.as_ref() != Some(line));
            if let Some(last) = lines.last_mut().filter(|_| told.is_none()) {
                *last = with_hint(last, hint.as_deref());
            }
            lines.iter().for_each(|line| match level {
                Level::Note => self.reporter.note(line),
                Level::Warning => self.reporter.warn(line),
                Level::Error => self.reporter.always(line),
            });
        }
    }
}

fn with_hint(line: &str, hint: Option<&str>) -> String {
    hint.map_or(line.into(), |hint| format!("{line}\nhint: {hint}"))
}

/// One for each of the largest groups, and one for the rest.
fn lines(groups: HashMap<String, Group>) -> Vec<String> {
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| (std::cmp::Reverse(group.files), group.position));
    let shown = if groups.len() > MOST_LINES { MOST_LINES - 1 } else { groups.len() };
    let line = |(message, Group { first, files, .. }): &(String, Group)| match files {
        1 => format!("{first}: {message}"),
        _ => format!("{first} and {}: {message}", count(files - 1, "more file")),
    };
    let mut lines: Vec<_> = groups[..shown].iter().map(line).collect();
    if let rest @ [_, ..] = &groups[shown..] {
        let files = count(rest.iter().map(|(_, group)| group.files).sum(), "more file");
        lines.push(format!("{files}, in {} other ways: -v or --json tells of each", rest.len()));
    }
    lines
}

#[derive(Default, Serialize)]
struct FileReport {
    file: String,
    ok: bool,
    error: Option<String>,
    dry_run: bool,
    changed: bool,
    kept: Vec<SlotReport>,
    removed: Vec<SlotReport>,
    added: Vec<SlotReport>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct SlotReport {
    number: usize,
    r#type: &'static str,
    #[serde(flatten)]
    ownership: Ownership,
}

impl FileReport {
    fn new(job: &Job, result: &Result<(Account, Vec<Warning>)>, dry_run: bool) -> Self {
        let slot = |it: &Holder| SlotReport {
            number: it.number,
            r#type: it.kind,
            ownership: it.ownership(),
        };
        let slots = |holders: &[Holder]| holders.iter().map(slot).collect();
        let blank = Self { file: job.json_name(), dry_run, ..Self::default() };
        match result {
            Ok((account, warnings)) => Self {
                ok: true,
                changed: account.state.is_written(),
                kept: slots(&account.kept),
                removed: slots(&account.removed),
                added: slots(&account.added),
                warnings: warnings.iter().map(|it| it.message.clone()).collect(),
                ..blank
            },
            Err(error) => Self { error: Some(failure::message(error)), ..blank },
        }
    }
}
