//! The steps that encrypt and decrypt share: from an input to a committed output.

use std::io::{self, IsTerminal};

use aegisx::Error;
use anyhow::{Context, Result};

use crate::cli::args::Destination;
use crate::cli::credentials::Credentials;
use crate::cli::failure::{self, Exit};
use crate::cli::files::direct::Bypass;
use crate::cli::files::input::Input;
use crate::cli::files::output::{Content, Output, Outputs, Target};
use crate::cli::files::plan::{Job, Plan};
use crate::cli::jobs::{self, Outcome};
use crate::cli::terminal::console::Console;

pub(super) struct Transfer<'a> {
    console: &'a Console,
    outputs: Outputs,
    content: Content,
}

impl<'a> Transfer<'a> {
    pub fn begin(
        plan: &mut Plan,
        destination: &Destination,
        credentials: &Credentials,
        content: Content,
        console: &'a Console,
    ) -> Self {
        let outputs = plan.outputs(destination, &credentials.files, console);
        plan.make_folders(&outputs);
        let to_stdout = plan.jobs.iter().any(|job| matches!(job.target, Target::Stdout { .. }));
        let verb = if content == Content::Secret { "decrypting" } else { "encrypting" };
        console.begin_progress(verb, plan.total_size(), to_stdout && io::stdout().is_terminal());
        Self { console, outputs, content }
    }

    pub fn removes_inputs(&self) -> bool {
        self.outputs.removes_inputs
    }

    /// Opens the output of a job, whose input, if it has one, has chosen how it is read.
    pub fn open_output(&self, job: &Job, input: Option<&Input>, bypass: Bypass) -> Result<Output> {
        let mut output =
            self.outputs.open(&job.target, self.content).with_context(|| job.target.name())?;
        self.outputs.choose_writes(&mut output, bypass, input.is_some_and(Input::is_direct));
        Ok(output)
    }

    /// Has `write` fill the output of each job. It commits those, and only then removes inputs.
    pub fn run(
        &self,
        jobs: &[Job],
        threads: usize,
        write: impl Fn(&Job, usize) -> Result<Written> + Sync,
    ) -> Result<Exit> {
        let may_wait = |written: &Result<Written>| {
            written.as_ref().is_ok_and(|written| self.outputs.gains_by_waiting(&written.output))
        };
        let write = |job: &Job, threads| {
            let mut written = write(job, threads)?;
            written.input.iter_mut().for_each(Input::end_reads);
            Ok(written)
        };
        jobs::run_in_groups(jobs, threads, self.console, write, may_wait, |all| self.complete(all))
    }

    fn complete(&self, all: Vec<(&Job, Result<Written>)>) -> Vec<Outcome> {
        let (mut outputs, mut rests) = (Vec::new(), Vec::new());
        for (job, written) in all {
            let rest = written.map(|Written { input, output, verdict }| {
                outputs.push(output);
                (input, verdict)
            });
            rests.push((job, rest));
        }
        let mut commits = self.outputs.commit_all(outputs).into_iter();
        let complete = |(job, rest): (&Job, Result<_>)| {
            let (input, verdict): (Option<Input>, Result<()>) = rest?;
            let committed = commits.next().context("was never committed");
            committed.flatten().with_context(|| job.target.name())?;
            self.console.detail(format_args!("{} -> {}", job.name, job.target.name()));
            input
                .map_or(Ok(()), |input| self.leave(job, input).with_context(|| job.name.clone()))?;
            verdict
        };
        rests.into_iter().map(complete).map(Outcome::from).collect()
    }

    fn leave(&self, job: &Job, input: Input) -> Result<()> {
        let warn = |what| self.console.warn(format_args!("{}: {what}", job.name));
        if self.removes_inputs() {
            if input.remove()? {
                warn("removed, but it was a link, so its data is still there");
            }
        } else if input.has_changed()? {
            warn("it changed while it was being read");
        }
        Ok(())
    }
}

/// An output whose sink has finished.
pub(super) struct Written {
    /// None if there is no file to remove, or it must stay.
    pub input: Option<Input>,
    pub output: Output,
    /// What to report if the output is committed.
    pub verdict: Result<()>,
}

/// Puts the name of the file at fault in front of an error: the output's if a write failed.
pub(super) fn blame(job: &Job, error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    match error.downcast_ref() {
        Some(Error::Write(_)) => error.context(job.target.name()),
        // A passphrase that could not be had is no fault of this file.
        _ if failure::ends_run(&error) => error,
        _ => error.context(job.name.clone()),
    }
}

/// Tells someone who forgot to name a file why nothing happens.
pub(super) fn mention_terminal_input(input: &Input, console: &Console) {
    if input.storage().is_none() && input.file.is_terminal() {
        let keys = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        console.note(format_args!("reading from the terminal; end with {keys}"));
    }
}
