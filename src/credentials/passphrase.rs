//! Gets the passphrase from its source: once for all files, and only when one needs it.

use std::ffi::OsString;
use std::fs::File;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use super::sources;
use crate::keys::{Passphrase, PassphraseSource};
use crate::report::failure::Failure;
use crate::report::{NoAnswer, Reporter};
use crate::sys::Patient;

pub(crate) const ENV: &str = "AEGISX_PASSPHRASE";
pub(super) const TRIES: usize = 3;
const MISMATCH: &str = "the passphrases do not match";

pub(crate) enum Origin {
    Prompt,
    File { name: String, file: File },
    Env(OsString),
    Command(OsString),
}

impl Origin {
    /// The passphrase, unless it has to be typed. `flag` is the start of this origin's flag.
    pub(super) fn read(&self, flag: &str, reporter: &Reporter) -> Result<Option<Passphrase>> {
        let passphrase = match self {
            Self::Prompt => return Ok(None),
            Self::File { name, file } => Passphrase::read(Patient(file)).context(name.clone()),
            Self::Env(variable) => {
                let (name, value) = sources::from_env(variable)?;
                Passphrase::new(&*value).context(name)
            }
            Self::Command(command) => reporter
                .lend_terminal(|| sources::from_command(command, |output| Passphrase::read(output)))
                .context(format!("{flag}-command")),
        };
        passphrase.map(Some)
    }
}

pub(crate) struct PassphraseInput {
    pub origin: Origin,
    /// Whether it answers to `--new-passphrase…`.
    is_new: bool,
    reporter: Reporter,
    /// Every passphrase that was given, with the one that worked last.
    known: Mutex<Option<Result<Vec<Passphrase>, Failure>>>,
}

impl PassphraseInput {
    pub fn new(origin: Origin, is_new: bool, reporter: &Reporter) -> Self {
        Self { origin, is_new, reporter: reporter.clone(), known: Mutex::new(None) }
    }

    /// What may have kept a passphrase that nobody saw from opening a file.
    pub fn oddity(&self) -> Option<&'static str> {
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.as_ref()?.as_ref().ok()?.iter().find_map(Passphrase::oddity)
    }

    fn acquire(
        &self,
        first_time: impl FnOnce() -> Result<Vec<Passphrase>>,
    ) -> Result<Vec<Passphrase>, Failure> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.get_or_insert_with(|| first_time().map_err(Failure::of)).clone()
    }

    /// The outer error is the source's, and the inner one is that of what was typed.
    fn read(&self, prompt: &str) -> Result<Typed> {
        let flag = if self.is_new { "--new-passphrase" } else { "--passphrase" };
        if let Some(passphrase) = self.origin.read(flag, &self.reporter)? {
            return Ok(Ok(passphrase));
        }
        let others = match self.is_new {
            true => ", --new-key or --new-recipient",
            false => ", AEGISX_PASSPHRASE, or -k with a key file",
        };
        let hint = format!("use {flag}-file, {flag}-fd, {flag}-env, {flag}-command{others}");
        ask(prompt, hint, &self.reporter)
    }
}

impl PassphraseSource for PassphraseInput {
    /// One that is typed is asked for twice.
    fn for_new_slot(&self) -> crate::error::Result<Passphrase> {
        let known = self.acquire(|| {
            for tries_left in (0..TRIES).rev() {
                let passphrase =
                    self.read(if self.is_new { "New passphrase: " } else { "Passphrase: " })??;
                if !matches!(self.origin, Origin::Prompt)
                    || self.read("The same again: ")?.is_ok_and(|again| again == passphrase)
                {
                    return Ok(vec![passphrase]);
                }
                if tries_left > 0 {
                    self.reporter.always(format_args!("{MISMATCH}; try again"));
                }
            }
            Err(Failure::new(MISMATCH).into())
        });
        let none = || Failure::new("no passphrase was given");
        Ok(known.and_then(|mut known| known.pop().ok_or_else(none)).map_err(Failure::ending_run)?)
    }

    /// The first file to ask gets three tries at a prompt.
    fn offer(
        &self,
        opens: &mut dyn FnMut(&Passphrase) -> crate::error::Result<bool>,
    ) -> crate::error::Result<()> {
        let mut settled = None;
        let known = self.acquire(|| {
            if !matches!(self.origin, Origin::Prompt) {
                return Ok(vec![self.read("")??]);
            }
            // Misses are kept: they may be right for the other files.
            let mut missed = Vec::new();
            for tries_left in (0..TRIES).rev() {
                let complaint = match self.read("Passphrase: ")? {
                    Ok(typed) => match opens(&typed) {
                        Ok(false) => {
                            missed.push(typed);
                            "wrong passphrase".to_owned()
                        }
                        // An error is not the passphrase's fault.
                        outcome => {
                            settled = Some(outcome);
                            return Ok(vec![typed]);
                        }
                    },
                    Err(unusable) if tries_left == 0 && missed.is_empty() => {
                        return Err(unusable.into());
                    }
                    Err(unusable) => unusable.to_string(),
                };
                if tries_left > 0 {
                    self.reporter.always(format_args!("{complaint}; try again"));
                }
            }
            Ok(missed)
        })?;
        let mut outcomes = settled.into_iter().chain(known.iter().map(opens));
        outcomes.find(|outcome| !matches!(outcome, Ok(false))).transpose().map(drop)
    }
}

/// What was typed, or why it is no passphrase.
pub(super) type Typed = crate::error::Result<Passphrase>;

/// `hint` names what would do where nobody can be asked.
pub(super) fn ask(prompt: &str, hint: String, reporter: &Reporter) -> Result<Typed> {
    match reporter.ask(prompt, true) {
        Ok(typed) => Ok(Passphrase::new(&*typed)),
        Err(NoAnswer::NoTerminal) => {
            let failure =
                Failure::new("a passphrase is needed, and there is no terminal to ask on");
            Err(failure.hint(hint).into())
        }
        Err(NoAnswer::EndOfInput) => Err(Failure::new("no passphrase was entered").into()),
        Err(NoAnswer::Failed(error)) => Err(error).context("the terminal"),
    }
}
