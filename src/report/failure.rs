//! What an error means to the user: a message, a hint and a kind.

use std::{fmt, io};

use super::names::show;
use crate::error::{Error, PluginFault, Rejection};

/// What sort of thing went wrong, as far as a script needs to tell. The order is that of the kind codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FailureKind {
    Other,
    Usage,
    WrongKey,
    Damaged,
    Unsupported,
    /// Salvage has written its output, but with holes.
    DataLost,
    Signature,
    /// `diff` has found a difference.
    Differs,
}

impl FailureKind {
    pub fn of(error: &anyhow::Error) -> Self {
        match (Failure::within(error), error.downcast_ref()) {
            (Some(failure), _) => failure.kind,
            (None, Some(error)) => Self::of_library(error),
            (None, None) => Self::Other,
        }
    }

    fn of_library(error: &Error) -> Self {
        match error {
            Error::InvalidSettings(_) | Error::MixedRecipients => Self::Usage,
            Error::WrongKey(_) => Self::WrongKey,
            Error::Signature(_) => Self::Signature,
            Error::Unsupported(_) | Error::KdfLimit(_) | Error::OverLimit(_) => Self::Unsupported,
            _ if error.is_damage() => Self::Damaged,
            _ => Self::Other,
        }
    }
}

/// An error with its own kind or hint.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    kind: FailureKind,
    message: String,
    /// The end of the message, if names were put in front of it.
    cause: Option<String>,
    hint: Option<String>,
    /// It has nothing to do with one file, and would only repeat for the rest.
    ends_run: bool,
    is_bad_sector: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::of_kind(FailureKind::Other, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::of_kind(FailureKind::Usage, message)
    }

    pub fn of_kind(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            cause: None,
            hint: None,
            ends_run: false,
            is_bad_sector: false,
        }
    }

    /// Flattens any error into one that can be cloned and given another hint.
    pub fn of(error: impl Into<anyhow::Error>) -> Self {
        let error = error.into();
        Self {
            kind: FailureKind::of(&error),
            message: message(&error),
            cause: Some(cause(&error)),
            hint: hint(&error),
            ends_run: ends_run(&error),
            is_bad_sector: is_bad_sector(&error),
        }
    }

    /// The failure in `error`, also if a remote or a source of credentials has passed it through the library.
    fn within(error: &anyhow::Error) -> Option<&Self> {
        let in_io_error = || error.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref();
        match error.downcast_ref().or_else(in_io_error) {
            Some(Error::Credential(cause) | Error::Adapter(cause)) => cause.downcast_ref(),
            _ => error.downcast_ref(),
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn ending_run(self) -> Self {
        Self { ends_run: true, ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Credential(Box::new(failure))
    }
}

/// One line: the file, then the cause.
pub(crate) fn message(error: &anyhow::Error) -> String {
    let mut parts: Vec<_> = error.chain().map(ToString::to_string).collect();
    // An input and its output may have one name.
    parts.dedup();
    // The failure of a remote names its own file, since that may be another one.
    if matches!(&parts[..], [name, rest, ..] if rest.starts_with(&format!("{name}: "))) {
        parts.remove(0);
    }
    without_code(parts.join(": "), error)
}

/// What the errors of many files can have in common.
pub(crate) fn cause(error: &anyhow::Error) -> String {
    match Failure::within(error) {
        Some(Failure { cause, message, .. }) => cause.as_ref().unwrap_or(message).clone(),
        None => without_code(error.root_cause().to_string(), error),
    }
}

fn without_code(mut line: String, error: &anyhow::Error) -> String {
    if let Some(code) = io_cause(error).and_then(io::Error::raw_os_error)
        && let Some(kept) = line.strip_suffix(&format!(" (os error {code})"))
    {
        line.truncate(kept.len());
    }
    line
}

pub(crate) fn hint(error: &anyhow::Error) -> Option<String> {
    if let Some(failure) = Failure::within(error) {
        return failure.hint.clone();
    }
    let hint = match error.downcast_ref()? {
        Error::KdfLimit(_) => {
            "if that cost is intended, and this machine can bear it, raise --kdf-limit"
        }
        Error::MixedRecipients => {
            "`aegisx keygen --type x25519` makes a key that goes with SSH keys, age1… keys and most tokens; or give everyone a post-quantum key"
        }
        Error::Plugin { name, fault: PluginFault::Missing, .. }
            if name == "tag" || name == "tagpq" =>
        {
            return Some(format!(
                "age has this kind built in; for aegisx, `go install filippo.io/age/extra/age-plugin-{name}@latest`"
            ));
        }
        Error::Plugin { fault: PluginFault::TimedOut(_), .. } => {
            "if it needs longer, raise --plugin-timeout"
        }
        Error::InputShrank | Error::InputChanged | Error::Signature(Rejection::Changed) => {
            "try again when nothing is writing to it, or read from a snapshot"
        }
        Error::OtherText => "save the armor in a file of its own",
        Error::LostHeaders { next_file: Some(offset), .. } => {
            return Some(format!("`tail -c +{}` cuts out the file that follows", offset + 1));
        }
        Error::LostHeaders { .. } => {
            "check the credential: with no sound header, a wrong one looks the same"
        }
        Error::TemporaryFile(_) => {
            return Some(format!("{} needs room for it; set TMPDIR", show(std::env::temp_dir())));
        }
        _ => return None,
    };
    Some(hint.into())
}

pub(crate) fn ends_run(error: &anyhow::Error) -> bool {
    let has_hung =
        matches!(error.downcast_ref(), Some(Error::Plugin { fault: PluginFault::TimedOut(_), .. }));
    has_hung
        || is_closed_pipe(error)
        || Failure::within(error).is_some_and(|failure| failure.ends_run)
}

/// Whether the input's bytes are at fault, or the disk that they are on.
pub(crate) fn is_damage(error: &anyhow::Error) -> bool {
    FailureKind::of(error) == FailureKind::Damaged || is_bad_sector(error)
}

fn is_bad_sector(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(Error::is_bad_sector)
        || Failure::within(error).is_some_and(|failure| failure.is_bad_sector)
}

pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    io_cause(error).is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

fn io_cause(error: &anyhow::Error) -> Option<&io::Error> {
    error.root_cause().downcast_ref()
}
