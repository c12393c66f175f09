//! Gets the passphrase from its source: once for all files, and only when one needs it.

use std::ffi::OsString;
use std::fs::File;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use zeroize::Zeroizing;

use super::new_passphrase::{self, TRIES};
use super::sources;
use crate::io::text;
use crate::keys::{Passphrase, PassphraseSource};
use crate::report::failure::Failure;
use crate::report::{NoAnswer, Reporter};
use crate::sys::Blocking;

pub(crate) const ENV: &str = "AEGISX_PASSPHRASE";

pub(crate) enum Origin {
    Prompt,
    File { name: String, file: File },
    Env(OsString),
    Command(OsString),
}

impl Origin {
    /// Whether it can be read without troubling the user. A command may prompt.
    pub fn is_silent(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Env(_))
    }

    pub fn is_regular_file(&self) -> bool {
        matches!(self, Self::File { file, .. } if file.metadata().is_ok_and(|it| it.is_file()))
    }

    /// Reads the passphrase, unless it has to be typed. `flag` is `--passphrase` or the like, for errors.
    pub(super) fn read(&self, flag: &str, reporter: &Reporter) -> Result<Option<Passphrase>> {
        let passphrase = match self {
            Self::Prompt => return Ok(None),
            Self::File { name, file } => Passphrase::read(Blocking(file)).context(name.clone()),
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

/// The passphrase of a run, which all its files share.
pub(crate) struct PassphraseInput {
    pub origin: Origin,
    /// Whether this is the new passphrase of a rekey, which has its own flags and prompt.
    is_new: bool,
    reporter: Reporter,
    /// The passphrases that were given, or why there are none. It is `None` until one is needed.
    known: Mutex<Option<Result<Vec<Passphrase>, Failure>>>,
}

impl PassphraseInput {
    pub fn new(origin: Origin, is_new: bool, reporter: &Reporter) -> Self {
        Self { origin, is_new, reporter: reporter.clone(), known: Mutex::new(None) }
    }

    pub fn is_typed(&self) -> bool {
        matches!(self.origin, Origin::Prompt)
    }

    /// Something in the passphrase that is easy to overlook, such as a space at its end.
    pub fn oddity(&self) -> Option<&'static str> {
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.as_ref()?.as_ref().ok()?.iter().find_map(Passphrase::oddity)
    }

    /// The passphrase, if a file with these `contents` holds it. This never prompts and runs no
    /// command, so it misses such a passphrase until a file has needed it.
    pub fn find_in(&self, contents: &[u8]) -> Option<Passphrase> {
        if self.origin.is_silent() {
            // A failure is kept, and reported when the passphrase is needed.
            let _ = self.acquire(|| Ok(vec![self.read("")??]));
        }
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        find_in(known.as_ref()?.as_ref().ok()?, contents)
    }

    /// The passphrases of the run. Only the first caller reads them, while the others wait.
    fn acquire(
        &self,
        first_time: impl FnOnce() -> Result<Vec<Passphrase>>,
    ) -> Result<Vec<Passphrase>, Failure> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.get_or_insert_with(|| first_time().map_err(Failure::of)).clone()
    }

    /// The outer error says that nothing could be read, and the inner one that it is no passphrase.
    fn read(&self, prompt: &str) -> Result<Typed> {
        match self.origin.read(self.flag(), &self.reporter)? {
            Some(passphrase) => Ok(Ok(passphrase)),
            None => ask(prompt, self.alternatives(), &self.reporter),
        }
    }

    fn flag(&self) -> &'static str {
        if self.is_new { "--new-passphrase" } else { "--passphrase" }
    }

    /// What a run with no terminal can use in place of the prompt.
    fn alternatives(&self) -> String {
        let flag = self.flag();
        let others = match self.is_new {
            true => ", --new-key or --new-recipient",
            false => ", AEGISX_PASSPHRASE, or -k with a key file",
        };
        format!("use {flag}-file, {flag}-fd, {flag}-env, {flag}-command{others}")
    }

    /// Reads the passphrase for new slots.
    fn read_new(&self) -> Result<Passphrase> {
        if let Some(passphrase) = self.origin.read(self.flag(), &self.reporter)? {
            return Ok(passphrase);
        }
        let prompt = if self.is_new { "New passphrase: " } else { "Passphrase: " };
        let ask = |prompt: &str| ask_for_line(prompt, self.alternatives(), &self.reporter);
        new_passphrase::choose(prompt, ask, &self.reporter)
    }

    /// Prompts until `is_final` accepts a passphrase, and returns that one. When the tries run out it
    /// returns the misses, since they may be right for other files.
    fn prompt_until(
        &self,
        mut is_final: impl FnMut(&Passphrase) -> bool,
    ) -> Result<Vec<Passphrase>> {
        let mut missed = Vec::new();
        for tries_left in (0..TRIES).rev() {
            let complaint = match self.read("Passphrase: ")? {
                Ok(typed) if is_final(&typed) => return Ok(vec![typed]),
                Ok(typed) => {
                    missed.push(typed);
                    "wrong passphrase".to_owned()
                }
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
    }
}

impl PassphraseSource for PassphraseInput {
    fn for_new_slot(&self) -> crate::error::Result<Passphrase> {
        let known = self.acquire(|| Ok(vec![self.read_new()?]));
        let none = || Failure::new("no passphrase was given");
        Ok(known.and_then(|mut known| known.pop().ok_or_else(none)).map_err(Failure::ending_run)?)
    }

    /// The first file to ask gets three tries at a prompt. Later files get what was typed then.
    fn offer(
        &self,
        opens: &mut dyn FnMut(&Passphrase) -> crate::error::Result<bool>,
    ) -> crate::error::Result<()> {
        let mut outcome = Ok(false);
        let known = self.acquire(|| match self.is_typed() {
            true => self.prompt_until(|typed| {
                outcome = opens(typed);
                // An error is not the passphrase's fault, so typing another would not help.
                !matches!(outcome, Ok(false))
            }),
            false => Ok(vec![self.read("")??]),
        })?;
        let mut is_open = outcome?;
        for passphrase in &known {
            is_open = is_open || opens(passphrase)?;
        }
        Ok(())
    }
}

/// The one of `passphrases` that is the first line of `contents`, where password stores keep it.
pub(super) fn find_in(passphrases: &[Passphrase], contents: &[u8]) -> Option<Passphrase> {
    let decoded = text::is_utf16(contents).then(|| text::decode(contents)).flatten();
    let utf8 = decoded.as_ref().map_or(contents, |text| text.as_bytes());
    let line = Passphrase::new(utf8.split(|&byte| byte == b'\n').next()?).ok()?;
    passphrases.iter().find(|&passphrase| *passphrase == line).cloned()
}

/// Adds a hint to a wrong passphrase that has an [oddity](Passphrase::oddity).
pub(super) fn with_oddity(wrong: Failure, oddity: Option<&str>) -> Failure {
    match oddity {
        Some(oddity) => wrong.hint(format!("the passphrase {oddity}, and that counts")),
        None => wrong,
    }
}

/// What was typed, or why it is no passphrase.
pub(super) type Typed = crate::error::Result<Passphrase>;

/// Prompts for a passphrase. `hint` names the alternatives, for a run with no terminal.
pub(super) fn ask(prompt: &str, hint: String, reporter: &Reporter) -> Result<Typed> {
    Ok(Passphrase::new(&*ask_for_line(prompt, hint, reporter)?))
}

fn ask_for_line(prompt: &str, hint: String, reporter: &Reporter) -> Result<Zeroizing<Vec<u8>>> {
    match reporter.ask(prompt, true) {
        Ok(typed) => Ok(typed),
        Err(NoAnswer::NoTerminal) => {
            let failure =
                Failure::new("a passphrase is needed, and there is no terminal to ask on");
            Err(failure.hint(hint).into())
        }
        Err(NoAnswer::EndOfInput) => Err(Failure::new("no passphrase was entered").into()),
        Err(NoAnswer::Failed(error)) => Err(error).context("the terminal"),
    }
}
