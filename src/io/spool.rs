//! Copies ciphertext to a temporary file, for work that has to jump about in it.

use std::fs::File;

use super::Sink;
use crate::error::{Error, Result};

/// The file, and what `fill` returned, unless the temporary file itself failed.
pub(crate) fn spool<T>(fill: impl FnOnce(&mut dyn Sink) -> Result<T>) -> Result<(File, Result<T>)> {
    let file = tempfile::tempfile().map_err(Error::TemporaryFile)?;
    match fill(&mut &file) {
        Err(Error::Write(error)) => Err(Error::TemporaryFile(error)),
        filled => Ok((file, filled)),
    }
}
