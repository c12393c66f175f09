//! Tells the files that aegisx wrote from those of other programs.

use std::io;
use std::path::Path;

use super::recognise::{fixed_of, is_companion, open_regular};
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::io::Source;
use crate::sys::Metadata;

/// Whether `path` holds an encrypted file, be it damaged or a later release's.
pub(crate) fn is_encrypted(path: &Path) -> io::Result<bool> {
    let Some(file) = open_regular(path)? else { return Ok(false) };
    match Source::storage(&file).and_then(EncryptedFile::open) {
        Err(Error::Read(error)) => Err(error),
        Ok(_) | Err(Error::Truncated(_) | Error::DamagedHeader(_) | Error::Unsupported(_)) => {
            Ok(true)
        }
        Err(_) => Ok(fixed_of(&file).is_some()),
    }
}

/// Whether `path` holds an encrypted file or a companion, or the empty file that a power cut can
/// leave of one.
pub(crate) fn is_written_by_aegisx(path: &Path, metadata: &Metadata) -> io::Result<bool> {
    Ok(metadata.is_file() && (metadata.len() == 0 || is_companion(path) || is_encrypted(path)?))
}
