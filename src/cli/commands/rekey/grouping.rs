//! Gives the files that fared alike one line, so that a run on 500 files reads like a run on one.

use std::collections::HashMap;

use crate::report::Reporter;
use crate::report::names::count;

/// The most lines for one topic.
const MOST_LINES: usize = 5;

/// They are printed in this order, so that what matters most comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    Note,
    Warning,
    Error,
}

/// Messages about files, which wait to be printed together.
#[derive(Default)]
pub(super) struct GroupedMessages {
    topics: Vec<Topic>,
}

/// The messages that share a severity and a hint.
struct Topic {
    severity: Severity,
    hint: Option<String>,
    groups: HashMap<String, Group>,
    /// The line that was printed ahead of the others, with the hint.
    printed: Option<String>,
}

/// The files that share a message.
struct Group {
    /// How many other groups of the topic came before it.
    position: usize,
    first_file: String,
    files: u64,
}

impl GroupedMessages {
    pub fn add(&mut self, severity: Severity, file: &str, message: String, hint: Option<&str>) {
        let groups = &mut self.topic(severity, hint).groups;
        let new = Group { position: groups.len(), first_file: file.into(), files: 0 };
        groups.entry(message).or_insert(new).files += 1;
    }

    /// Prints a warning at once if it is the first of its topic. It must still be added.
    pub fn warn_ahead(
        &mut self,
        file: &str,
        message: &str,
        hint: Option<&str>,
        reporter: &Reporter,
    ) {
        let topic = self.topic(Severity::Warning, hint);
        if topic.printed.is_none() {
            reporter.warn(with_hint(topic.printed.insert(format!("{file}: {message}")), hint));
        }
    }

    /// Prints all that has been added since the last call.
    pub fn print(&mut self, reporter: &Reporter) {
        self.topics.sort_by_key(|topic| topic.severity);
        for Topic { severity, hint, groups, printed } in self.topics.drain(..) {
            let mut lines = lines(groups);
            lines.retain(|line| printed.as_ref() != Some(line));
            if let Some(last) = lines.last_mut().filter(|_| printed.is_none()) {
                *last = with_hint(last, hint.as_deref());
            }
            lines.iter().for_each(|line| match severity {
                Severity::Note => reporter.note(line),
                Severity::Warning => reporter.warn(line),
                Severity::Error => reporter.always(line),
            });
        }
    }

    fn topic(&mut self, severity: Severity, hint: Option<&str>) -> &mut Topic {
        let is_it = |topic: &Topic| topic.severity == severity && topic.hint.as_deref() == hint;
        let position = self.topics.iter().position(is_it).unwrap_or_else(|| {
            let hint = hint.map(String::from);
            self.topics.push(Topic { severity, hint, groups: HashMap::new(), printed: None });
            self.topics.len() - 1
        });
        &mut self.topics[position]
    }
}

fn with_hint(line: &str, hint: Option<&str>) -> String {
    hint.map_or(line.into(), |hint| format!("{line}\nhint: {hint}"))
}

/// One line for each of the largest groups, and one for the rest.
fn lines(groups: HashMap<String, Group>) -> Vec<String> {
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| (std::cmp::Reverse(group.files), group.position));
    let shown = if groups.len() > MOST_LINES { MOST_LINES - 1 } else { groups.len() };
    let line = |(message, Group { first_file, files, .. }): &(String, Group)| match files {
        1 => format!("{first_file}: {message}"),
        _ => format!("{first_file} and {}: {message}", count(files - 1, "more file")),
    };
    let mut lines: Vec<_> = groups[..shown].iter().map(line).collect();
    if let rest @ [_, ..] = &groups[shown..] {
        let files = count(rest.iter().map(|(_, group)| group.files).sum(), "more file");
        lines.push(format!("{files}, in {} other ways: -v or --json tells of each", rest.len()));
    }
    lines
}
