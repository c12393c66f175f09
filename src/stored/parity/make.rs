//! Writes parity files: for a new output, and for a stored file.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use super::batch::ensure_unchanged;
use crate::companion::Kind;
use crate::error::Error;
use crate::fs::input::Input;
use crate::fs::output::{Output, Outputs};
use crate::parity::Parity;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::select::plan::Job;
use crate::stored::damage::with_recovery_hint;

pub(crate) const DEFAULT_PERCENT: u8 = 5;
pub(super) const NOT_PROTECTED: &str = "it got no parity";

/// As a new file is on a cloud mount that streams its uploads.
fn is_write_only(error: &Error) -> bool {
    matches!(error, Error::Read(cause) if cause.kind() == ErrorKind::PermissionDenied)
}

/// For an error of making the parity of a staged file.
pub(crate) fn explain_read_back(error: Error) -> anyhow::Error {
    if !is_write_only(&error) {
        return error.into();
    }
    Failure::new("this file system does not let the new file be read back")
        .hint("do without parity here, and run `aegisx protect` afterwards; or give the mount a write cache")
        .into()
}

/// An encrypted file that is open, and no rekey can change.
pub(super) struct Stored<'a> {
    pub job: &'a Job,
    pub input: &'a Input,
    pub threads: usize,
    pub reporter: &'a Reporter,
}

impl Stored<'_> {
    /// Stages its parity at `place`, as [`Outputs::open_companion`] takes that.
    pub fn open_parity(&self, outputs: &Outputs, place: (&Path, bool)) -> Result<Output> {
        let model = self.job.path.as_deref().filter(|_| self.job.size.is_some());
        outputs
            .open_companion(Kind::Parity, place, model.map(|path| (path, &self.input.file)))
            .with_context(|| show(place.0))
    }

    pub fn fill_parity(&self, output: &mut Output, percent: u8) -> Result<()> {
        let name = output.staged().map(|staged| show(&staged.path)).unwrap_or_default();
        let storage = self.input.fastest_storage();
        match Parity::write(storage, percent, self.threads, output.sink(), self.reporter.progress())
        {
            Err(error @ Error::Write(_)) => Err(error).context(name),
            written => written.map_err(with_recovery_hint),
        }
    }

    /// Replaces its own parity file at `path`.
    pub fn renew_parity(&self, outputs: &Outputs, path: &Path, percent: u8) -> Result<()> {
        self.reporter.add_work(self.job.size.unwrap_or(0));
        let mut output = self.open_parity(outputs, (path, true))?;
        self.fill_parity(&mut output, percent)?;
        outputs.commit_if(output, || ensure_unchanged(self.job, self.input, NOT_PROTECTED))
    }
}
