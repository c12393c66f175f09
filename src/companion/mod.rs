//! Files that go with an encrypted file, and lie beside it under its name and one more extension.
//!
//! A companion has our magic and its file's `fixed`. Anything else at such a name is a stranger,
//! which is never removed, and replaced only with `-f`.

pub(crate) mod signature;
pub(crate) mod undo;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::file::EncryptedFile;
use crate::fs::paths::followed;
use crate::io::Source;
use crate::parity::Parity;
use crate::report::names::show;
use crate::signature::Signature;
use crate::sys;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Parity,
    Signature,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Parity, Self::Signature];

    fn extension(self) -> &'static str {
        match self {
            Self::Parity => "parity",
            Self::Signature => "sig",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Parity => "parity file",
            Self::Signature => "signature",
        }
    }

    /// The flag that names one that lies elsewhere.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Parity => "--parity-file",
            Self::Signature => "--signature",
        }
    }

    /// The `fixed` that `file` names, if it has the magic of this kind.
    fn fixed_in(self, file: &File) -> crate::error::Result<Option<[u8; 32]>> {
        match self {
            Self::Parity => Parity::fixed_in(file),
            Self::Signature => Signature::fixed_in(file),
        }
    }

    pub fn beside(self, path: &Path) -> PathBuf {
        path.with_added_extension(self.extension())
    }

    /// Where to look for the companion of `path`. A symlink may have one, and so may its target.
    pub fn places(self, path: &Path) -> Vec<PathBuf> {
        let mut places = vec![self.beside(path), self.beside(&followed(path))];
        places.dedup();
        places
    }

    /// The kind that the name `path` suggests, and the file that it would go with.
    pub fn by_name(path: &Path) -> Option<(Self, PathBuf)> {
        let extension = path.extension()?;
        let kind = Self::ALL.into_iter().find(|kind| extension == kind.extension())?;
        Some((kind, path.with_extension("")))
    }
}

/// A file with our magic. Whether it belongs to a given file is for its `fixed` to say.
pub(crate) struct Companion {
    pub kind: Kind,
    pub path: PathBuf,
    pub fixed: [u8; 32],
}

impl Companion {
    /// Nothing, if `path` is free or holds something that aegisx did not write.
    pub fn at(kind: Kind, path: &Path) -> Result<Option<Self>> {
        let Some(file) = open_regular(path).with_context(|| show(path))? else { return Ok(None) };
        let fixed = kind.fixed_in(&file).with_context(|| show(path))?;
        Ok(fixed.map(|fixed| Self { kind, path: path.to_owned(), fixed }))
    }

    /// Those among `places` that belong to the file at `path`. What cannot be read is a stranger.
    pub fn own(path: &Path, places: impl IntoIterator<Item = (Kind, PathBuf)>) -> Vec<Self> {
        let found = places.into_iter().filter_map(|(kind, place)| Self::at(kind, &place).ok()?);
        let mut found: Vec<_> = found.collect();
        if !found.is_empty() {
            let fixed = open_regular(path).ok().flatten().and_then(|file| fixed_of(&file));
            found.retain(|companion| Some(companion.fixed) == fixed);
        }
        found
    }

    /// Whether `file` is such a companion too, and of the same file.
    pub fn is(&self, file: &File) -> bool {
        self.kind.fixed_in(file).is_ok_and(|fixed| fixed == Some(self.fixed))
    }

    /// Whether `path` is a companion of the file that it is named after.
    pub fn lies_with_its_file(path: &Path) -> bool {
        Kind::by_name(path)
            .is_some_and(|(kind, file)| !Self::own(&file, [(kind, path.to_owned())]).is_empty())
    }
}

/// Opening anything but a regular file could block.
pub(crate) fn open_regular(path: &Path) -> io::Result<Option<File>> {
    use io::ErrorKind::{InvalidFilename, NotFound};
    match sys::metadata(path) {
        Ok(metadata) => metadata.is_file().then(|| File::open(path)).transpose(),
        Err(error) if matches!(error.kind(), NotFound | InvalidFilename) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether `bytes` are what a crash or a failing disk leaves of a file: nothing, zeros or ones.
pub(crate) fn is_wiped(bytes: &[u8]) -> bool {
    [0, 0xff].iter().any(|fill| bytes.iter().all(|byte| byte == fill))
}

/// By either header, so that a file whose start is damaged still has its companions.
pub(crate) fn fixed_of(file: &File) -> Option<[u8; 32]> {
    let opened = Source::storage(file).and_then(EncryptedFile::open);
    let opened = opened.or_else(|_| Source::storage(file).and_then(EncryptedFile::recover));
    Some(opened.ok()?.header().fixed())
}
