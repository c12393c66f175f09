//! Everything that goes to stderr: messages and the progress bar.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use zeroize::Zeroizing;

use super::prompt;
use crate::cli::args::{Messages, When};
use crate::report::names::steers_terminal;
use crate::report::{Level, NoAnswer, Progress, Report};
use crate::sys::{self, Blocking};

const SIZED: &str =
    "{prefix} {wide_bar:.cyan} {bytes}/{total_bytes} {binary_bytes_per_sec} {eta} left";
const UNSIZED: &str = "{prefix} {spinner:.cyan} {bytes} {binary_bytes_per_sec}";
const DERIVING: &str = "{spinner:.cyan} Deriving the key from the passphrase";
const REDRAWS_PER_SECOND: u8 = 10;
const WORTH_A_BAR: u64 = 1 << 20;
/// A pipe or a small input shows no bar until data has flowed this long, so that it cannot cover
/// the prompt or the output of its neighbour in a pipeline.
const DELAY: Duration = Duration::from_millis(200);

/// The command's [`Report`]: messages and the progress bar go to stderr, and results to stdout.
pub(crate) struct Console {
    quiet: bool,
    verbose: bool,
    progress: When,
    bar: OnceLock<ProgressBar>,
    flowing: AtomicBool,
}

impl Report for Console {
    fn shows(&self, level: Level) -> bool {
        match level {
            Level::Error | Level::Warning | Level::Instruction => true,
            Level::Note => !self.quiet,
            Level::Detail => self.verbose,
        }
    }

    fn message(&self, level: Level, text: &str) {
        // Whoever must act on it is at the terminal, wherever stderr goes.
        if level == Level::Instruction && !io::stderr().is_terminal() && prompt::tell(text).is_ok()
        {
            return;
        }
        let prefix = if level == Level::Warning { "warning: " } else { "" };
        // One write, so that lines from parallel files stay whole. A closed stderr is no failure.
        let line = format!("aegisx: {prefix}{text}\n");
        let write = || write_text(io::stderr(), sys::stderr, &line);
        // The message may well be that no descriptor is left to copy stderr to.
        let _ = self.without_bar(|| write().or_else(|_| io::stderr().write_all(line.as_bytes())));
    }

    fn result(&self, text: &str) -> anyhow::Result<()> {
        self.without_bar(|| print(text))
    }

    fn progress(&self, event: Progress) {
        match event {
            Progress::Begin { verb, total, data_goes_to_stdout } => {
                self.begin_progress(verb, total, data_goes_to_stdout);
            }
            Progress::MoreWork(bytes) => self.bar.get().iter().for_each(|it| it.inc_length(bytes)),
            Progress::Done(bytes) => self.advance(bytes),
            Progress::Deriving(is_deriving) => self.show_deriving(is_deriving),
        }
    }

    fn can_ask(&self) -> bool {
        prompt::is_possible()
    }

    fn ask(&self, question: &str, is_secret: bool) -> Result<Zeroizing<Vec<u8>>, NoAnswer> {
        self.without_bar(|| prompt::ask(question, is_secret))
    }

    fn lend_terminal(&self, work: &mut dyn FnMut()) {
        self.without_bar(work);
    }
}

impl Console {
    pub fn new(&Messages { quiet, verbose, progress }: &Messages) -> Self {
        Self { quiet, verbose, progress, bar: OnceLock::new(), flowing: AtomicBool::new(false) }
    }

    fn without_bar<T>(&self, work: impl FnOnce() -> T) -> T {
        match self.bar.get() {
            Some(bar) if !bar.is_hidden() => bar.suspend(work),
            _ => work(),
        }
    }

    /// Sets up the run's one bar. It appears when there is something to show.
    fn begin_progress(&self, verb: &'static str, total: Option<u64>, data_goes_to_stdout: bool) {
        let wanted = match self.progress {
            When::Auto => {
                let data_goes_to_terminal = data_goes_to_stdout && io::stdout().is_terminal();
                !self.quiet
                    && !data_goes_to_terminal
                    && !is_dumb_terminal()
                    && io::stderr().is_terminal()
            }
            When::Always => true,
            When::Never => false,
        };
        if wanted {
            // indicatif would decide on colour by looking at stdout.
            console::set_colors_enabled(console::colors_enabled_stderr());
            let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
                .with_prefix(verb);
            let _ = self.bar.set(bar.with_style(transfer_style(total)));
        }
    }

    fn advance(&self, bytes: u64) {
        let Some(bar) = self.bar.get() else { return };
        if !self.flowing.swap(true, Ordering::Relaxed) {
            // The rate and the time left should not count the wait at a prompt.
            bar.reset_elapsed();
            bar.reset_eta();
        }
        if bar.is_hidden()
            && (bar.length().is_some_and(|total| total >= WORTH_A_BAR)
                || self.progress == When::Always
                || bar.elapsed() > DELAY)
        {
            reveal(bar);
        }
        bar.inc(bytes);
    }

    fn show_deriving(&self, deriving: bool) {
        let Some(bar) = self.bar.get() else { return };
        if deriving {
            bar.set_style(style(DERIVING));
            reveal(bar);
            bar.tick();
        } else {
            bar.set_style(style(""));
            bar.force_draw();
            bar.set_draw_target(ProgressDrawTarget::hidden());
            bar.set_style(transfer_style(bar.length()));
        }
    }

    pub fn end_progress(&self) {
        match self.bar.get() {
            // A log keeps the last state; a terminal is left as it was.
            Some(bar) if !bar.is_hidden() && !io::stderr().is_terminal() => {
                bar.abandon();
                let _ = writeln!(io::stderr());
            }
            Some(bar) => bar.finish_and_clear(),
            None => {}
        }
    }
}

/// Writes to stdout, where nothing else is going on.
pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    anyhow::Context::context(write_text(io::stdout(), sys::stdout, text), "stdout")
}

/// The standard library's own streams hide a bad descriptor, and give up on a non-blocking one.
/// But only they can write text to a Windows console.
fn write_text(
    mut stream: impl Write + IsTerminal,
    open: fn() -> io::Result<File>,
    text: &str,
) -> io::Result<()> {
    if cfg!(windows) && stream.is_terminal() {
        return stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
    }
    let file = open()?;
    Blocking(&file).write_all(text.as_bytes())?;
    sys::check_close(&file)
}

pub(crate) fn json_line(report: &impl serde::Serialize) -> String {
    let json = serde_json::to_string(report).expect("a report has only plain fields");
    let mut line = String::with_capacity(json.len() + 1);
    // JSON lets these stand bare in a string. All of them have four digits.
    for character in json.chars() {
        match steers_terminal(character) {
            true => line += &format!("\\u{:04x}", u32::from(character)),
            false => line.push(character),
        }
    }
    line + "\n"
}

/// indicatif's own stderr target would draw nothing for `--progress always` into a file.
fn reveal(bar: &ProgressBar) {
    if bar.is_hidden() {
        let stderr = Box::new(console::Term::buffered_stderr());
        bar.set_draw_target(ProgressDrawTarget::term_like_with_hz(stderr, REDRAWS_PER_SECOND));
    }
}

fn transfer_style(total: Option<u64>) -> ProgressStyle {
    style(if total.is_some() { SIZED } else { UNSIZED })
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ")
        .tick_chars("|/-\\ ")
}

fn is_dumb_terminal() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}
