//! Finds the signature of each input: to say whose it is for `--signer`, or whether it is damaged.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use humantime::format_rfc3339_seconds;
use serde::Serialize;

use crate::cli::args;
use crate::companion::signature::{Found, damaged};
use crate::companion::{Companion, Kind, NamedCompanions, fixed_of, open_regular};
use crate::credentials::Credentials;
use crate::format::Header;
use crate::fs::input::Input;
use crate::fs::paths::{descriptor_behind, is_stdin};
use crate::report::Reporter;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::show;
use crate::select::plan::{Job, Plan};
use crate::signature::{Claim, Label, Signature, Verifier};
use crate::sys::{self, Patient};

/// What `--signer`, `--label` and `--max-age` require.
#[derive(Default)]
pub(crate) struct TrustOptions {
    /// The files that list the keys which may sign.
    pub signers: Vec<PathBuf>,
    pub label: Option<Label>,
    pub max_age: Option<Duration>,
}

/// Decides which signatures are accepted.
pub(crate) struct Trust(Verifier);

impl Trust {
    /// Nothing, if no signer is required. The files of signers join the credentials' files, which
    /// no output may replace.
    pub fn new(
        options: &TrustOptions,
        named: &NamedCompanions,
        credentials: &mut Credentials,
        stdin_is_data: bool,
    ) -> Result<Option<Self>> {
        if options.signers.is_empty() {
            return Ok(None);
        }
        let signature_is_stdin = named.signature.as_deref().is_some_and(is_stdin);
        if signature_is_stdin && stdin_is_data {
            return Err(Failure::usage("stdin cannot carry both the signature and the data").into());
        }
        let signers =
            credentials.read_signers(&options.signers, stdin_is_data || signature_is_stdin)?;
        let verifier = options.label.iter().cloned().fold(Verifier::new(signers), Verifier::label);
        Ok(Some(Self(options.max_age.into_iter().fold(verifier, Verifier::max_age))))
    }

    /// What `signature` says of the file with `header`, if it is good enough.
    pub(super) fn accept(&self, signature: &Signature, header: &Header) -> Result<Claim> {
        Ok(self.0.accept(signature, header, SystemTime::now())?)
    }

    /// Nothing without `--signer`. The files of signers join those that no output may replace.
    pub fn load(
        flags: args::Trust,
        plan: &mut Plan,
        credentials: &mut Credentials,
        stdin_is_data: bool,
    ) -> Result<Option<Self>> {
        let args::Trust { signer, label, max_age, signature } = flags;
        if signer.is_empty() {
            return Ok(None);
        }
        let signature_is_stdin = signature.as_deref().is_some_and(is_stdin);
        if signature_is_stdin && stdin_is_data {
            return Err(Failure::usage("stdin cannot carry both the signature and the data").into());
        }
        plan.name_companion(Kind::Signature, signature)?;
        let signers = credentials.read_signers(&signer, stdin_is_data || signature_is_stdin)?;
        let verifier = label.into_iter().fold(Verifier::new(signers), Verifier::label);
        Ok(Some(Self(max_age.into_iter().fold(verifier, Verifier::max_age))))
    }

    /// What an accepted signer says of the input of `job`, whose digest is yet to be checked.
    pub fn claim(&self, job: &Job, header: &Header) -> Result<Claim> {
        let mut places = job.places_of_companion(Kind::Signature);
        if places.len() > 1 {
            // Of a link and its target, either may have a stale signature. `sign` renews the target's.
            places.reverse();
            let fixed_at = |place: &Path| Some(Companion::at(Kind::Signature, place).ok()??.fixed);
            places.sort_by_cached_key(|place| fixed_at(place) != Some(header.fixed()));
        }
        let is_named = job.named_companion(Kind::Signature).is_some();
        for place in &places {
            let Some(file) = open(place, is_named).with_context(|| show(place))? else { continue };
            return match Found::read(Patient(&file)).with_context(|| show(place))? {
                Found::Intact(signature) => {
                    Ok(self.0.accept(&signature, header, SystemTime::now())?)
                }
                Found::Damaged(why) => Err(damaged(place, why).into()),
                Found::OfAnotherProgram(error) | Found::Unknown(error) => {
                    Err(error).context(show(place))
                }
            };
        }
        let missing =
            |why: &str| Failure::of_kind(FailureKind::Signature, format!("no signature: {why}"));
        Err(match places.first() {
            Some(place) => missing(&format!("there is no file {}", show(place))),
            None => missing("a pipe has none beside it").hint("name it with --signature"),
        }
        .into())
    }
}

/// A signature that a flag names may be a pipe.
fn open(path: &Path, is_named: bool) -> io::Result<Option<File>> {
    if !is_named {
        return open_regular(path);
    }
    match if is_stdin(path) { sys::stdin() } else { File::open(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file.map(Some),
    }
}

/// Who signed a file that has passed, for people and for JSON.
#[derive(Serialize)]
pub(crate) struct Signed {
    signer: Option<String>,
    fingerprint: String,
    key_type: String,
    time: String,
    label: Option<String>,
}

impl Signed {
    pub fn new(Claim { signer, statement, .. }: &Claim) -> Self {
        Self {
            signer: signer.name().map(str::to_owned),
            fingerprint: signer.fingerprint(),
            key_type: signer.key_type(),
            time: format_rfc3339_seconds(statement.time()).to_string(),
            label: statement.label().map(|label| label.as_str().to_owned()),
        }
    }

    /// Cron mails whatever a job prints, so off a terminal this takes `--verbose`.
    pub fn announce(&self, job: &Job, reporter: &Reporter) {
        let Self { signer, fingerprint, time, label, .. } = self;
        let who = signer
            .as_ref()
            .map_or(fingerprint.clone(), |name| format!("{} ({fingerprint})", show(name)));
        let label =
            label.as_ref().map_or("no label".into(), |label| format!("the label {}", show(label)));
        if io::stderr().is_terminal() || reporter.is_verbose() {
            reporter.note(format_args!("{}: signed by {who} at {time}, with {label}", job.name));
        }
    }
}
