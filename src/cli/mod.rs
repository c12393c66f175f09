//! The `aegisx` command.

mod args;
mod commands;
mod credentials;
mod failure;
mod files;
mod jobs;
mod sys;
mod terminal;

use std::process::ExitCode;

use self::args::Cli;
use self::failure::{Exit, is_closed_pipe};
use self::terminal::console::Console;

/// Runs the command line of this process.
pub(crate) fn main() -> ExitCode {
    sys::disable_core_dumps();
    sys::survive_file_size_limit();
    let cli = match Cli::from_process() {
        Ok(cli) => cli,
        Err(exit) => return exit.into(),
    };
    let console = Console::new(&cli.messages);
    let result = commands::run(cli.command, &console);
    console.end_progress();
    match result {
        Ok(exit) => exit,
        // By now every unfinished output has been dropped, and so removed.
        Err(error) if is_closed_pipe(&error) => sys::die_by_closed_pipe(),
        Err(error) => {
            console.error(&error);
            Exit::of(&error)
        }
    }
    .into()
}
