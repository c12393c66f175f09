//! The steps that encrypt and decrypt share: from an input to a committed output.

use std::io::{self, IsTerminal};

use aegisx::Error;
use anyhow::{Context, Result};

use crate::cli::args::Destination;
use crate::cli::credentials::Credentials;
use crate::cli::failure;
use crate::cli::files::input::Input;
use crate::cli::files::output::{Content, Output, Outputs, Target};
use crate::cli::files::plan::{Job, Plan};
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

    pub fn open_output(&self, job: &Job) -> Result<Output> {
        self.outputs.open(&job.target, self.content).with_context(|| job.target.name())
    }

    /// Commits the output, and only then removes the input.
    pub fn complete(&self, job: &Job, input: Option<Input>, output: Output) -> Result<()> {
        self.outputs.commit(output).with_context(|| job.target.name())?;
        self.console.detail(format_args!("{} -> {}", job.name, job.target.name()));
        let Some(input) = input else { return Ok(()) };
        if self.removes_inputs() {
            if input.remove().with_context(|| job.name.clone())? {
                self.console.warn(format_args!(
                    "{}: removed, but it was a link, so its data is still there",
                    job.name
                ));
            }
        } else if input.has_changed().with_context(|| job.name.clone())? {
            self.console.warn(format_args!("{}: it changed while it was being read", job.name));
        }
        Ok(())
    }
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
