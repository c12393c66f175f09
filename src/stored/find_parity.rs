//! Finds the parity file of a stored file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::file::StoredFile;
use crate::companion::Kind;
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::io::Source;
use crate::parity::{Parity, ProtectedFile, Scrub};
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::show;

/// A parity file that belongs to the stored file, joined to it.
pub(super) struct OwnParity {
    pub path: PathBuf,
    pub protected: ProtectedFile<'static>,
}

/// Why a file has no parity that can be used.
pub(super) enum NoParity {
    /// Nothing is at this place. An input with no name has no such place.
    Absent(Option<PathBuf>),
    /// There is a parity file, but the input is a pipe.
    InPipe,
    /// What lies here is no parity file.
    Stranger(PathBuf),
    /// What lies here is the parity of another file.
    Foreign(PathBuf),
}

impl StoredFile<'_> {
    /// The outer error is that of a parity file which cannot be read.
    pub(super) fn find_parity(&self) -> Result<Result<OwnParity, NoParity>> {
        let places = self.companions.places(Kind::Parity);
        let mut missing = NoParity::Absent(places.first().cloned());
        for path in places {
            match self.parity_at(&path).with_context(|| show(&path))? {
                Ok(protected) => return Ok(Ok(OwnParity { path, protected })),
                Err(NoParity::Absent(_)) => {}
                Err(reason) if matches!(missing, NoParity::Absent(_)) => missing = reason,
                Err(_) => {}
            }
        }
        Ok(Err(missing))
    }

    fn parity_at(&self, path: &Path) -> Result<Result<ProtectedFile<'static>, NoParity>> {
        let Some(bytes) = self.store.open_companion(path)? else {
            return Ok(Err(NoParity::Absent(Some(path.to_owned()))));
        };
        if Parity::fixed_in(&*bytes)?.is_none() {
            return Ok(Err(NoParity::Stranger(path.to_owned())));
        }
        Ok(match self.store.with_parity(Parity::open_boxed(bytes)?) {
            None => Err(NoParity::InPipe),
            Some(Err(Error::ForeignParity)) => Err(NoParity::Foreign(path.to_owned())),
            // Armor never has parity, and must not pass for a binary file that has lost its headers.
            Some(Ok(protected)) if protected.header().is_none() && self.is_armored() => {
                Err(NoParity::Foreign(path.to_owned()))
            }
            Some(protected) => Ok(protected?),
        })
    }

    fn is_armored(&self) -> bool {
        let Some(storage) = self.store.storage() else { return false };
        Source::storage(storage).and_then(EncryptedFile::open).is_ok_and(|file| file.is_armored())
    }

    pub(super) fn parity_is_named(&self) -> bool {
        self.companions.named(Kind::Parity).is_some()
    }

    /// For a sound file with no usable parity. Whoever keeps or names a parity file counts on it.
    pub(super) fn mention_missing_parity(&self, missing: &NoParity) -> Result<()> {
        if self.parity_is_named() {
            let outcome = "it is sound, but --parity-file is wrong";
            return Err(missing.failure(FailureKind::Other, outcome));
        }
        if missing.is_taken() {
            self.warn(missing.reason());
        }
        Ok(())
    }

    /// Reads all of the file and of its parity, and compares them with the checksums.
    pub(super) fn scrub(&self, protected: &ProtectedFile) -> Result<Scrub> {
        Ok(protected.scrub(self.threads, self.reporter.progress())?)
    }

    /// The file as its parity rebuilds it, for a reader that has met damage. What is wrong with the
    /// parity file is only a warning, so that it never hides what is wrong with the file.
    pub(super) fn rescue(&self) -> Option<&ProtectedFile<'static>> {
        let look = || {
            let problem = match self.find_parity() {
                Ok(Ok(own)) => return Some(own.protected),
                Ok(Err(NoParity::Absent(_) | NoParity::InPipe)) if !self.parity_is_named() => {
                    return None;
                }
                Ok(Err(missing)) => missing.reason(),
                Err(error) if failure::ends_run(&error) => {
                    self.reporter.error(&error);
                    return None;
                }
                Err(error) => failure::message(&error),
            };
            self.warn(problem);
            None
        };
        self.rescue.get_or_init(look).as_ref()
    }

    /// Tells the user if a reader has needed the parity, and whether that was enough.
    pub fn report_use_of_parity(&self, has_lost_data: bool) {
        if self.rescue.get().and_then(Option::as_ref).is_none() {
            return;
        }
        if has_lost_data {
            self.reporter.always(format_args!("{}: its parity cannot rebuild that", self.name));
        } else {
            self.warn("it is damaged, and was read with the help of its parity\nhint: `aegisx repair` mends the file itself");
        }
    }
}

impl NoParity {
    /// Whether some other file lies where the parity would.
    pub fn is_taken(&self) -> bool {
        matches!(self, Self::Stranger(_) | Self::Foreign(_))
    }

    pub fn reason(&self) -> String {
        match self {
            Self::Absent(Some(path)) => format!("there is no parity file {}", show(path)),
            Self::Absent(None) => "it has no name, and so no parity file".into(),
            Self::InPipe => "parity is of no use to a pipe".into(),
            Self::Stranger(path) => {
                format!("{} is no parity file, or is damaged at both ends", show(path))
            }
            Self::Foreign(path) => {
                format!("{} belongs to another file, or to an earlier one of this name", show(path))
            }
        }
    }

    /// The error of a command that needs parity. `outcome` starts the message, as in "not repaired".
    pub fn failure(&self, kind: FailureKind, outcome: &str) -> anyhow::Error {
        let hint = match self {
            Self::Absent(Some(_)) => {
                "`aegisx protect` makes one for a sound file, and --parity-file names one that lies elsewhere"
            }
            Self::Absent(None) => "name one with --parity-file",
            Self::InPipe => "save the input in a file",
            Self::Stranger(_) | Self::Foreign(_) => {
                "if the file is sound, `aegisx protect -f` makes its parity anew"
            }
        };
        Failure::of_kind(kind, format!("{outcome}: {}", self.reason())).hint(hint).into()
    }
}
