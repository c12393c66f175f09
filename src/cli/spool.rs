//! Copies ciphertext to a temporary file, for work that has to jump about in it.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result};

use crate::cli::terminal::names::show;
use crate::error::Error;
use crate::stream::{self, Sink, Storage, WriteSink, armor};

/// The file, and what `fill` returned, unless the temporary file itself failed.
fn spool<T>(
    fill: impl FnOnce(&mut dyn Sink) -> crate::Result<T>,
) -> Result<(File, crate::Result<T>)> {
    let name = || format!("a temporary file in {}", show(std::env::temp_dir()));
    let file = tempfile::tempfile().with_context(name)?;
    match fill(&mut WriteSink(&file)) {
        Err(Error::Write(error)) => Err(error).with_context(name),
        filled => Ok((file, filled)),
    }
}

pub(super) fn copy_of(mut input: impl Read) -> Result<File> {
    let (file, copied) = spool(|sink| stream::copy(&mut input, sink))?;
    copied?;
    Ok(file)
}

/// The binary form of an armored file, however damaged, and of any other file nothing.
pub(super) fn decoded(storage: &(dyn Storage + Sync)) -> Result<Option<File>> {
    let mut as_far_as_sound = None;
    if let Some(mut text) = stream::unarmor(storage)? {
        match spool(|sink| stream::copy(&mut text, sink))? {
            (file, Ok(())) => return Ok(Some(file)),
            (_, Err(error @ (Error::Read(_) | Error::Unavailable(_)))) => return Err(error.into()),
            (file, Err(_)) => as_far_as_sound = Some(file),
        }
    }
    let Some(lines) = armor::Lines::detect(storage)? else {
        return Ok(as_far_as_sound);
    };
    let (file, decoded) = spool(|sink| lines.decode(storage, sink))?;
    decoded?;
    Ok(Some(file))
}
