//! What the work holds in order to report.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use zeroize::Zeroizing;

use super::failure::{self, FailureKind};
use super::interface::{Level, NoAnswer, Progress, Report};
use super::tally::{Subject, Tally};

/// A [`Report`], and the run's one tally of errors. Its clones share both.
#[derive(Clone)]
pub(crate) struct Reporter {
    report: Arc<dyn Report>,
    tally: Arc<Mutex<Tally>>,
}

impl Reporter {
    pub fn new(report: Arc<dyn Report>) -> Self {
        Self { report, tally: Arc::default() }
    }

    /// Reports the error of one file among others. After the first few of a cause it only counts
    /// them, unless the file is damaged: those take long to find again.
    pub fn error(&self, error: &anyhow::Error) {
        let kind = FailureKind::of(error);
        self.count_failure(kind);
        if self.is_verbose()
            || failure::is_damage(error)
            || kind == FailureKind::DataLost
            || self.tally().add(Subject::File, failure::cause(error)) <= Subject::File.most_named()
        {
            self.explain(error);
        }
    }

    /// The same for a member of an archive, of which thousands may fail alike. Only the first of a
    /// cause gets the hint. The root cause must hold no name.
    pub fn member_error(&self, error: &anyhow::Error) {
        self.count_failure(FailureKind::of(error));
        let cause = error.root_cause().to_string();
        let cause = cause.split_once(" (os error").map_or(&cause[..], |(text, _)| text);
        let number = self.tally().add(Subject::Member, cause.to_owned());
        if number == 1 {
            self.explain(error);
        } else if number <= Subject::Member.most_named() || self.is_verbose() {
            self.always(failure::message(error));
        }
    }

    /// Counts a failure that the caller tells of in its own way.
    pub fn count_failure(&self, kind: FailureKind) {
        self.tally().kinds.insert(kind);
    }

    /// The kinds of all that has failed so far.
    pub fn failures(&self) -> BTreeSet<FailureKind> {
        self.tally().kinds.clone()
    }

    /// Reports the errors that were only counted.
    pub fn sum_up_errors(&self) {
        let summary = self.tally().take_summary();
        summary.into_iter().filter(|_| !self.is_verbose()).for_each(|line| self.always(line));
    }

    /// Shows an error with its hint, and does not count it.
    pub fn explain(&self, error: &anyhow::Error) {
        let hint = failure::hint(error).map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
        self.always(format_args!("{}{hint}", failure::message(error)));
    }

    /// A message that not even a quiet run leaves out.
    pub fn always(&self, message: impl Display) {
        self.say(Level::Error, message);
    }

    pub fn warn(&self, message: impl Display) {
        self.say(Level::Warning, message);
    }

    pub fn instruct(&self, message: impl Display) {
        self.say(Level::Instruction, message);
    }

    pub fn note(&self, message: impl Display) {
        self.say(Level::Note, message);
    }

    pub fn detail(&self, message: impl Display) {
        self.say(Level::Detail, message);
    }

    pub fn is_verbose(&self) -> bool {
        self.report.shows(Level::Detail)
    }

    /// Passes on a result, which the command writes to stdout.
    pub fn print(&self, text: impl Display) -> anyhow::Result<()> {
        self.report.result(&text.to_string())
    }

    pub fn begin_progress(
        &self,
        verb: &'static str,
        total: Option<u64>,
        data_goes_to_stdout: bool,
    ) {
        self.report.progress(Progress::Begin { verb, total, data_goes_to_stdout });
    }

    /// Adds to the total, for an input that turns out to be read twice.
    pub fn add_work(&self, bytes: u64) {
        self.report.progress(Progress::MoreWork(bytes));
    }

    /// A callback for one pass over one file, which is told the bytes that are done so far.
    pub fn progress(&self) -> impl FnMut(u64) + Send + use<> {
        let (report, mut before) = (Arc::clone(&self.report), 0);
        move |total| report.progress(Progress::Done(total - std::mem::replace(&mut before, total)))
    }

    pub fn show_deriving(&self, is_deriving: bool) {
        self.report.progress(Progress::Deriving(is_deriving));
    }

    pub fn can_ask(&self) -> bool {
        self.report.can_ask()
    }

    pub fn ask(&self, question: &str, is_secret: bool) -> Result<Zeroizing<Vec<u8>>, NoAnswer> {
        self.report.ask(question, is_secret)
    }

    /// Runs `work`, in which another program may talk to the user.
    pub fn lend_terminal<T>(&self, work: impl FnOnce() -> T) -> T {
        let (mut work, mut result) = (Some(work), None);
        self.report.lend_terminal(&mut || result = work.take().map(|work| work()));
        result.expect("a report runs the work once")
    }

    fn say(&self, level: Level, message: impl Display) {
        if self.report.shows(level) {
            self.report.message(level, &message.to_string());
        }
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use crate::error::Error;
    use crate::report::failure::FailureKind;
    use crate::report::recorder::Recorder;

    #[test]
    fn errors_of_one_cause_are_counted_but_damage_is_always_named() {
        let (recorder, reporter) = Recorder::new();
        for number in 0..7 {
            reporter.error(&anyhow!("no room").context(number));
            reporter.error(&anyhow!(Error::TrailingBytes).context(number));
        }
        reporter.sum_up_errors();
        let text = recorder.text();
        assert_eq!([": no room\n", "trailing"].map(|it| text.matches(it).count()), [5, 7]);
        assert!(text.ends_with("2 more files: no room; -v names them all\n"), "{text}");
        assert_eq!(reporter.failures(), [FailureKind::Other, FailureKind::Damaged].into());
    }
}
