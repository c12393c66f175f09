//! All that a backup needs of the place where it lies, besides reading and writing files. That is a
//! local folder or one on a remote, and the code above this file does not care which.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};

use super::names::ChainName;
use crate::remote::{self, is_remote};
use crate::report::names::show;
use crate::select::is_metadata_name;
use crate::state::another_run;
use crate::sys;

/// The files in `folder`, and in the folders of chains there, with their sizes. The paths start at
/// `folder`, and have slashes. A chain's folder itself is listed with a slash at its end.
pub(super) fn list(folder: &Path) -> Result<Vec<(String, u64)>> {
    if !is_remote(folder) {
        let mut files = Vec::new();
        list_local(folder, "", &mut files).with_context(|| show(folder))?;
        return Ok(files);
    }
    let listed = remote::list(folder, 2)?.into_iter();
    Ok(listed.map(|it| (it.path.clone() + if it.is_dir { "/" } else { "" }, it.size())).collect())
}

fn list_local(folder: &Path, prefix: &str, files: &mut Vec<(String, u64)>) -> io::Result<()> {
    let is_absent =
        |error: &io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
    let entries = match fs::read_dir(Path::new(".").join(folder)) {
        Err(error) if is_absent(&error) => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let Ok(name) = entry.file_name().into_string() else { continue };
        // Every name of a backup starts with a number, and any other file may be a mount that hangs.
        if prefix.is_empty() && !name.starts_with(|c: char| c.is_ascii_digit()) {
            continue;
        }
        let metadata = match fs::metadata(entry.path()) {
            Err(error) if is_absent(&error) => continue,
            metadata => metadata?,
        };
        if metadata.is_file() {
            files.push((format!("{prefix}{name}"), metadata.len()));
        } else if prefix.is_empty() && ChainName::parse(&name).is_some() {
            files.push((format!("{name}/"), 0));
            list_local(&entry.path(), &format!("{name}/"), files)?;
        }
    }
    Ok(())
}

/// The name of something in a local `folder` that is no part of a backup.
pub(super) fn stranger_in(folder: &Path) -> Option<OsString> {
    let mut names = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    names.find(|name| !is_metadata_name(name) && name.to_str().and_then(ChainName::parse).is_none())
}

/// Keeps the runs of other users and hosts out of a local folder, where its file system can do that.
/// The lock lasts until the result is dropped.
pub(super) fn lock(folder: &Path) -> Result<Option<File>> {
    let opened = (!is_remote(folder) && folder.is_dir()).then(|| File::open(folder).ok()).flatten();
    match opened.as_ref().map(File::try_lock) {
        Some(Err(TryLockError::WouldBlock)) => Err(another_run()).context(show(folder)),
        _ => Ok(opened),
    }
}

/// Makes sure that a power cut cannot take this file, which may have been written with `--no-sync`.
pub(super) fn sync(file: &Path) -> Result<()> {
    if is_remote(file) {
        return Ok(());
    }
    crate::fs::staged::sync_name(file).with_context(|| show(file))
}

/// Once this returns, the file cannot come back.
pub(super) fn remove(file: &Path) -> Result<()> {
    if is_remote(file) {
        return Ok(remote::remove(file)?);
    }
    let synced = || sys::sync_folder(crate::fs::paths::folder_of(file));
    fs::remove_file(file).and_then(|()| synced()).with_context(|| show(file))
}

/// A folder that still holds something stays, and a bucket has no folders to remove.
pub(super) fn remove_if_empty(folder: &Path) {
    match is_remote(folder) {
        true => _ = remote::remove_empty_folder(folder),
        false => _ = fs::remove_dir(folder),
    }
}
