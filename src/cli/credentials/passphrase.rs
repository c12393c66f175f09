//! Gets the passphrase from its source: once for all files, and only when one needs it.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};

use aegisx::{Passphrase, PassphraseSource};
use anyhow::{Context, Result};
use zeroize::Zeroizing;

use crate::cli::failure::Failure;
use crate::cli::sys::{self, Patient};
use crate::cli::terminal::console::Console;
use crate::cli::terminal::prompt;

pub(crate) const ENV: &str = "AEGISX_PASSPHRASE";
const TRIES: usize = 3;
const MISMATCH: &str = "the passphrases do not match";

pub(crate) enum Origin {
    Prompt,
    File { name: String, file: File },
    Env(OsString),
    Command(OsString),
}

pub(crate) struct PassphraseInput {
    pub origin: Origin,
    /// Whether it answers to `--new-passphrase…`.
    is_new: bool,
    console: Console,
    /// Every passphrase that was given, with the one that worked last.
    known: Mutex<Option<Result<Vec<Passphrase>, Failure>>>,
}

impl PassphraseInput {
    pub fn new(origin: Origin, is_new: bool, console: &Console) -> Self {
        Self { origin, is_new, console: console.clone(), known: Mutex::new(None) }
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
    fn read(&self, prompt: &str) -> Result<prompt::Typed> {
        let flag = if self.is_new { "--new-passphrase" } else { "--passphrase" };
        let passphrase = match &self.origin {
            Origin::Prompt => return self.console.without_bar(|| prompt::ask(prompt, flag)),
            Origin::File { name, file } => Passphrase::read(Patient(file)).context(name.clone()),
            Origin::Env(variable) => from_env(variable),
            Origin::Command(command) => self
                .console
                .without_bar(|| from_command(command))
                .context(format!("{flag}-command")),
        };
        passphrase.map(Ok)
    }
}

impl PassphraseSource for PassphraseInput {
    /// One that is typed is asked for twice.
    fn for_new_slot(&self) -> aegisx::Result<Passphrase> {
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
                    self.console.always(format_args!("{MISMATCH}; try again"));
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
        opens: &mut dyn FnMut(&Passphrase) -> aegisx::Result<bool>,
    ) -> aegisx::Result<()> {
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
                    self.console.always(format_args!("{complaint}; try again"));
                }
            }
            Ok(missed)
        })?;
        let mut outcomes = settled.into_iter().chain(known.iter().map(opens));
        outcomes.find(|outcome| !matches!(outcome, Ok(false))).transpose().map(drop)
    }
}

fn from_env(variable: &OsString) -> Result<Passphrase> {
    // Anything unlike a variable's name may be the passphrase itself, passed by mistake.
    let is_name =
        |name: &&str| name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    let name =
        variable.to_str().filter(is_name).unwrap_or("the variable that was named").to_owned();
    let Some(value) = std::env::var_os(variable) else {
        return Err(Failure::new(format!("{name} is not set"))
            .hint("give the name of the variable, without a $")
            .into());
    };
    Passphrase::new(&*Zeroizing::new(value.into_encoded_bytes())).context(name)
}

fn from_command(command: &OsString) -> Result<Passphrase> {
    let mut child = sys::shell(command).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let pipe = child.stdout.take().context("the command has no output")?;
    let mut output = pipe.take(Passphrase::MAX_SOURCE_LEN as u64 + 1);
    let passphrase = Passphrase::read(&mut output);
    let was_cut_off = output.limit() == 0;
    // The pipe closes here, which ends a command that would write for ever.
    drop(output);
    let status = child.wait()?;
    if !status.success() && !was_cut_off {
        return Err(Failure::new(format!("the command failed ({status})")).into());
    }
    Ok(passphrase?)
}
