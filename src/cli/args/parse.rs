//! Parses the arguments, and words the error if they are wrong.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches};

use super::{Cli, Messages};
use super::{habits, overview, remotes};
use crate::cli::exit::{exit_code, fail};
use crate::cli::terminal::console::{self, Console};
use crate::report::Reporter;
use crate::report::failure::FailureKind;
use crate::report::names::show;

impl Cli {
    /// Parses the arguments. If that is the end of the run, as with `--help`, it says how it ends.
    pub fn from_process() -> Result<Self, ExitCode> {
        let reporter = || Reporter::new(Arc::new(Console::new(&Messages::default())));
        let matches = Self::command().try_get_matches();
        if let Ok(Err(refusal)) = matches.as_ref().map(remotes::check) {
            return Err(fail(&refusal.into(), &reporter()).into());
        }
        let parsed = matches.and_then(|mut matches| Self::from_arg_matches_mut(&mut matches));
        let mut error = match parsed {
            #[cfg(windows)]
            Ok(cli) => return Ok(super::wildcards::expanded(cli)),
            #[cfg(not(windows))]
            Ok(cli) => return Ok(cli),
            Err(error) => error,
        };
        let words: Vec<_> = std::env::args_os().collect();
        if words.len() < 2 || words[1] == "-h" {
            error = overview::command().try_get_matches_from(words).err().unwrap_or(error);
        }
        let is_passphrase_flag = error
            .get(ContextKind::InvalidArg)
            .is_some_and(|flag| flag.to_string().contains("passphrase"));
        // clap repeats what it rejects, which may be a secret or may steer the terminal.
        for kind in
            [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
        {
            let Some(ContextValue::String(text)) = error.get(kind) else { continue };
            let maybe_passphrase = is_passphrase_flag && kind == ContextKind::InvalidValue;
            let shown = if maybe_passphrase { "(not shown)".to_owned() } else { show(text) };
            if shown != *text {
                error.insert(kind, ContextValue::String(shown));
                error.remove(ContextKind::Suggested);
            }
        }
        mend_suggestions(&mut error);
        if error.use_stderr() {
            let _ = error.print();
            return Err(exit_code(FailureKind::Usage).into());
        }
        let printed = match io::stdout().is_terminal() {
            true => error.print().context("stdout"),
            false => console::print(&error.render().to_string()),
        };
        Err(printed.map_or_else(|error| fail(&error, &reporter()).into(), |()| ExitCode::SUCCESS))
    }
}

/// Whoever mistypes a flag is likely to take clap's guess on trust.
fn mend_suggestions(error: &mut clap::Error) {
    const DESTRUCTIVE: [&str; 6] =
        ["--rm", "--delete", "--force", "--only", "--remove-", "--reencrypt"];
    let suggestions =
        [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand, ContextKind::Suggested];
    let suggested: String =
        suggestions.iter().filter_map(|&kind| error.get(kind)).map(ToString::to_string).collect();
    let tip = habits::tip(error);
    if tip.is_some() || DESTRUCTIVE.iter().any(|flag| suggested.contains(flag)) {
        // The usage line repeats the guess.
        for kind in suggestions.into_iter().chain([ContextKind::Usage]) {
            error.remove(kind);
        }
    }
    if let Some(tip) = tip {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
}
