//! The kinds of companion, and the names that they have beside their file.

use std::path::{Path, PathBuf};

use crate::fs::paths::followed;
use crate::io::Storage;
use crate::parity::{InOrder, Parity};
use crate::signature::Signature;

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

    /// The flag that names a companion which does not lie beside its file.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Parity => "--parity-file",
            Self::Signature => "--signature",
        }
    }

    /// The `fixed` of the encrypted file that `file` goes with, if it has the magic of this kind.
    pub fn fixed_in(self, file: &dyn Storage) -> crate::error::Result<Option<[u8; 32]>> {
        match self {
            Self::Parity => Parity::fixed_in(file),
            Self::Signature => Signature::fixed_in(InOrder::new(file, 0)),
        }
    }

    /// The usual place for this companion of the encrypted file at `path`.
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
