//! The `aegisx` command.

mod archive;
mod args;
mod commands;
mod credentials;
mod failure;
mod files;
mod jobs;
mod slot_id;
mod sys;
mod terminal;

use std::process::ExitCode;

use self::args::Cli;
use self::failure::Exit;
use self::terminal::console::Console;
use self::terminal::prompt;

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
    // By now every unfinished output has been dropped, and so removed.
    let exit = result.unwrap_or_else(|error| console.fail(&error));
    console.sum_up_errors();
    if exit != Exit::Success {
        #[cfg(unix)]
        sys::yield_to_signal();
        prompt::discard_rest_of_paste();
    }
    exit.into()
}
