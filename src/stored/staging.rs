//! Opens the output for a new parity file or signature, and refuses the places where it must not go.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::companion::{Companion, Kind, starts_with_header};
use crate::error::Error;
use crate::fs::output::{Output, Outputs, Target};
use crate::report::failure::Failure;
use crate::report::names::show;

/// How much parity a file gets, in percent, unless the user says.
pub(crate) const DEFAULT_PERCENT: u8 = 5;

/// A companion that is about to be written.
pub(super) struct NewCompanion<'a> {
    pub kind: Kind,
    pub path: &'a Path,
    /// Whether a flag gave `path`. A symlink there is then followed.
    pub is_named: bool,
    /// The encrypted file, if it is a regular one, with the path where it is or will be. The
    /// companion is open to nobody whom that file keeps out.
    pub of: Option<(&'a Path, &'a File)>,
}

impl NewCompanion<'_> {
    /// Call this before the long work, which a refusal would waste.
    pub fn stage(&self, outputs: &Outputs) -> Result<Output> {
        let target = if self.is_named { Target::Named } else { Target::Derived }(self.path.into());
        outputs
            .stage_companion(&target, self.of, |path| refuse_other_kinds(self.kind, path))
            .with_context(|| show(self.path))
    }
}

/// Not even `-f` lets a companion replace an encrypted file, or a companion of another kind.
fn refuse_other_kinds(kind: Kind, path: &Path) -> Result<()> {
    ensure!(!starts_with_header(path), "is an encrypted file, which a companion never replaces");
    for other in Kind::ALL.into_iter().filter(|&other| other != kind) {
        let is_other = Companion::at(other, path).is_ok_and(|found| found.is_some());
        ensure!(!is_other, "is a {}, which a {} never replaces", other.noun(), kind.noun());
    }
    Ok(())
}

/// The name that a staged companion will get, for messages.
pub(super) fn name_of(companion: &Output) -> String {
    companion.path().map(show).unwrap_or_default()
}

/// Whether a new file could not be read back, as on a cloud mount that streams its uploads.
pub(super) fn is_write_only(error: &Error) -> bool {
    matches!(error, Error::Read(cause) if cause.kind() == ErrorKind::PermissionDenied)
}

/// Explains an error that came while the parity of a staged file was made.
pub(super) fn explain_read_back(error: Error) -> anyhow::Error {
    if !is_write_only(&error) {
        return error.into();
    }
    Failure::new("this file system does not let the new file be read back")
        .hint("do without parity here, and run `aegisx protect` afterwards; or give the mount a write cache")
        .into()
}
