//! Temporary files, and how a later run removes those that a killed run has left.
//!
//! A temporary file may hold plaintext. Its name has the id of its process, and that process holds a
//! lock on it. It is abandoned only if both show that the process is gone: the id says nothing
//! outside one machine or container, and the lock ends just before the file is renamed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::file::{Completeness, EncryptedFile};
use crate::io::Source;
use crate::sys::{self, FileKind, Folder};

/// A hidden name that no other file has.
pub(super) fn temporary_name() -> io::Result<String> {
    let tag = getrandom::u32().map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!(".aegisx-{:08x}{tag:08x}.tmp", std::process::id()))
}

/// Shows other runs that the temporary file is in use, for as long as it is open.
pub(super) fn mark_in_use(file: &File) {
    // Windows has no use for it: its locks would keep this run from reading the file back.
    if cfg!(unix) {
        let _ = file.try_lock();
    }
}

/// Whether `name` is that of a temporary file whose process may be gone. [`is_abandoned`] decides.
fn may_be_abandoned(name: &OsStr) -> bool {
    // Every run in a container may get the same id, so this process's own proves nothing.
    process_in(name).is_some_and(|id| id == std::process::id() || !sys::is_running(id))
}

/// Whether this is a name that aegisx gives a temporary file.
pub(crate) fn is_temporary(name: &OsStr) -> bool {
    process_in(name).is_some()
}

fn process_in(name: &OsStr) -> Option<u32> {
    let digits = name.to_str()?.strip_prefix(".aegisx-")?.strip_suffix(".tmp")?;
    let is_ours = digits.len() == 16 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    u32::from_str_radix(digits.get(..8).filter(|_| is_ours)?, 16).ok()
}

/// Whether the file behind such a name can go. A whole encrypted file stays: it reveals nothing,
/// and a rename that failed on SMB can leave it as the only copy.
fn is_abandoned(file: &File) -> bool {
    let inspected = || Source::storage(file).and_then(EncryptedFile::open)?.inspect();
    !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
        && !inspected().is_ok_and(|found| found.completeness == Completeness::Whole)
}

/// Whether `path` is a temporary file that a killed run has left. A whole encrypted file counts only
/// if the caller knows it to be its own.
pub(crate) fn is_left_at(path: &Path, is_own: impl FnOnce() -> bool) -> bool {
    path.file_name().is_some_and(may_be_abandoned)
        && File::open(path).is_ok_and(|file| is_abandoned(&file) || is_own())
}

/// Removes the abandoned temporary files in a folder in which this run has not written yet.
pub(crate) fn sweep(folder: &Folder) {
    for (name, _) in folder.entries().into_iter().flatten().map_while(Result::ok) {
        if may_be_abandoned(&name)
            && folder.status(&name).is_ok_and(|status| status.kind == FileKind::File)
            && folder.open_file(&name).is_ok_and(|file| is_abandoned(&file))
        {
            let _ = folder.remove(&name);
        }
    }
}

/// Sweeps the folder at `path`, unless this run has done so before.
pub(super) fn sweep_once(path: &Path) {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    // The lock keeps other threads from making their temporary files there meanwhile.
    let mut swept = SWEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if swept.insert(fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()))
        && let Ok(folder) = Folder::open(path)
    {
        sweep(&folder);
    }
}
