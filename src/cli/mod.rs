//! The `aegisx` command: flags, prompts, wording and exit codes.

pub(crate) mod args;
pub(crate) mod commands;
pub(crate) mod exit;
pub(crate) mod terminal;

use std::process::ExitCode;
use std::sync::Arc;

use self::args::{Cli, Command};
use self::terminal::console::Console;
use self::terminal::prompt;
use crate::report::Reporter;
use crate::sys;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    sys::disable_core_dumps();
    sys::limits::fit_heaps_to_memory_limit();
    sys::survive_file_size_limit();
    let cli = match Cli::from_process() {
        Ok(cli) => cli,
        Err(code) => return code,
    };
    let console = Arc::new(Console::new(&cli.messages));
    let reporter = Reporter::new(console.clone());
    let reads_members =
        matches!(cli.command, Command::List(_) | Command::Unpack(_) | Command::Diff(_));
    let result = commands::run(cli.command, &reporter);
    console.end_progress();
    // By now every unfinished output has been dropped, and so removed.
    let code = match result {
        Ok(()) => exit::of_tally(&reporter, reads_members),
        Err(error) => exit::fail(&error, &reporter),
    };
    reporter.sum_up_errors();
    if code != 0 {
        #[cfg(unix)]
        sys::yield_to_signal();
        prompt::discard_rest_of_paste();
    }
    code.into()
}
