//! Tells a companion from a stranger, and finds out which encrypted file it goes with.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::kind::Kind;
use crate::file::EncryptedFile;
use crate::format::Header;
use crate::io::{SharedStorage, Source};
use crate::report::names::show;
use crate::sys;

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

    /// The companions among `places` that belong to the encrypted file at `path`. A file that cannot
    /// be read counts as a stranger.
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

    /// Whether `path` still holds this companion. Another run may have put its own there since.
    pub fn is_still_at(&self, path: &Path) -> Result<bool> {
        Ok(Self::at(self.kind, path)?.is_some_and(|now| now.fixed == self.fixed))
    }

    /// Whether `path` is a companion of the file that it is named after.
    pub fn lies_with_its_file(path: &Path) -> bool {
        Kind::by_name(path)
            .is_some_and(|(kind, file)| !Self::own(&file, [(kind, path.to_owned())]).is_empty())
    }
}

/// Opens `path` if it is a regular file. Opening anything else, such as a FIFO, could block.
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

/// The first header, or the spare if the first is damaged. It is not authenticated.
pub(crate) fn either_header(file: &SharedStorage) -> crate::error::Result<Header> {
    let opened = Source::storage(file).and_then(EncryptedFile::open);
    let opened = opened.or_else(|_| Source::storage(file).and_then(EncryptedFile::recover))?;
    Ok(opened.header().clone())
}

/// The `fixed` of an encrypted file. A file whose start is damaged still has its companions.
pub(crate) fn fixed_of(file: &File) -> Option<[u8; 32]> {
    Some(either_header(file).ok()?.fixed())
}

/// Whether `path` holds a parity file or a signature, whichever file it goes with.
pub(crate) fn is_companion(path: &Path) -> bool {
    Kind::ALL.into_iter().any(|kind| Companion::at(kind, path).is_ok_and(|found| found.is_some()))
}

/// Whether `path` holds an encrypted file, even though it may have the name of a companion.
pub(crate) fn starts_with_header(path: &Path) -> bool {
    let file = open_regular(path).ok().flatten();
    file.is_some_and(|file| Source::storage(&file).and_then(EncryptedFile::open).is_ok())
}
