//! Files: their names, writers and durability.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_INVALID_FUNCTION, ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED,
    ERROR_SHARING_VIOLATION, GENERIC_READ,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_TYPE_DISK,
};

use super::ffi;

/// Repeats a rename or a removal for about two seconds while another program has the file open.
/// Virus scanners and indexers open every file that has just been written, for a moment.
pub(super) fn retry_while_in_use(mut step: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    // An open source gives the first error, and an open target the second.
    const IN_USE: [u32; 2] = [ERROR_SHARING_VIOLATION, ERROR_ACCESS_DENIED];
    for pause_ms in [1, 5, 20, 50, 100, 200, 400, 600, 600] {
        match step() {
            Err(error) if is_one_of(&error, &IN_USE) => {
                std::thread::sleep(Duration::from_millis(pause_ms));
            }
            result => return result,
        }
    }
    step()
}

/// Whether some process has `file` open or mapped for writing, in which case nobody can open it on
/// the terms that it has no writers.
pub(crate) fn has_writer(file: &File) -> bool {
    ffi::reopen(file, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE)
        .is_err_and(|error| is_one_of(&error, &[ERROR_SHARING_VIOLATION]))
}

/// Without this, or where it is refused, what is stepped over is filled with zeros.
pub(crate) fn allow_holes(file: &File) {
    let _ = ffi::set_sparse(file);
}

/// Syncs what can be synced. On a pipe the call would wait for the reader.
pub(crate) fn sync_if_possible(file: &File) -> io::Result<()> {
    const UNSUPPORTED: [u32; 3] =
        [ERROR_INVALID_FUNCTION, ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED];
    match (ffi::file_type(file) == FILE_TYPE_DISK).then(|| file.sync_all()) {
        Some(Err(error)) if !is_one_of(&error, &UNSUPPORTED) => Err(error),
        _ => Ok(()),
    }
}

/// Opens a file or a folder only to sync it, which takes the right to write.
pub(crate) fn open_to_sync(path: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// Not every file system lets a folder be opened for writing, or synced.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    match open_to_sync(path).map(|folder| sync_if_possible(&folder)) {
        Ok(Err(error)) if !is_one_of(&error, &[ERROR_ACCESS_DENIED]) => Err(error),
        _ => Ok(()),
    }
}

/// `NUL` is taken for a pipe, which is always safe.
pub(crate) fn is_null_device(_file: &File) -> bool {
    false
}

pub(crate) fn check_close(_file: &File) -> io::Result<()> {
    Ok(())
}

pub(super) fn is_one_of(error: &io::Error, codes: &[u32]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&code.cast_unsigned()))
}

pub(crate) fn used_space(_path: &Path) -> Option<u64> {
    None
}
