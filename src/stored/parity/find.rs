//! Finds the parity file of an input.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::companion::{Kind, open_regular};
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::fs::input::Input;
use crate::io::Source;
use crate::parity::{Parity, ProtectedFile};
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::show;
use crate::select::plan::Job;

pub(super) struct Own {
    pub path: PathBuf,
    pub protected: ProtectedFile<'static>,
}

/// Why there is none to use.
pub(super) enum Lack {
    /// With the place where it would be, unless the input has no name.
    Absent(Option<PathBuf>),
    InPipe,
    Stranger(PathBuf),
    Foreign(PathBuf),
}

pub(super) fn find(job: &Job, input: &Input) -> Result<Result<Own, Lack>> {
    let places = job.places_of_companion(Kind::Parity);
    let mut lack = Lack::Absent(places.first().cloned());
    for path in places {
        match at(&path, input).with_context(|| show(&path))? {
            Ok(protected) => return Ok(Ok(Own { path, protected })),
            Err(found) if matches!(lack, Lack::Absent(_)) => lack = found.unwrap_or(lack),
            Err(_) => {}
        }
    }
    Ok(Err(lack))
}

fn at(path: &Path, input: &Input) -> Result<Result<ProtectedFile<'static>, Option<Lack>>> {
    let Some(file) = open_regular(path)? else { return Ok(Err(None)) };
    if Parity::fixed_in(&file)?.is_none() {
        return Ok(Err(Some(Lack::Stranger(path.to_owned()))));
    }
    let is_armored = || {
        let opened = Source::storage(&input.file).and_then(EncryptedFile::open);
        opened.is_ok_and(|opened| opened.is_armored())
    };
    Ok(match input.with_parity(Parity::open(file)?) {
        None => Err(Some(Lack::InPipe)),
        Some(Err(Error::ForeignParity)) => Err(Some(Lack::Foreign(path.to_owned()))),
        Some(Ok(protected)) if protected.header().is_none() && is_armored() => {
            Err(Some(Lack::Foreign(path.to_owned())))
        }
        Some(protected) => Ok(protected?),
    })
}

impl Lack {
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

    /// For a command that cannot do `without` parity.
    pub fn failure(&self, exit: FailureKind, without: &str) -> anyhow::Error {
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
        Failure::of_kind(exit, format!("{without}: {}", self.reason())).hint(hint).into()
    }
}
