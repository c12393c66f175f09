//! The calls of `unix`, for Windows. A new file inherits its folder's ACL.

mod ffi;
mod handles;
mod process;
mod terminal;

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use self::handles::*;
pub(crate) use self::process::*;
pub(crate) use self::terminal::Terminal;
use super::Access;

/// The canonical path. It misses hard links, but replacing one name leaves the other's data alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(PathBuf);

impl FileId {
    pub fn of(_metadata: &Metadata, path: Option<&Path>) -> Option<Self> {
        fs::canonicalize(path?).ok().map(Self)
    }
}

pub(crate) fn is_disk(_metadata: &Metadata) -> bool {
    false
}

pub(crate) fn link_count(_metadata: &Metadata) -> u64 {
    1
}

pub(crate) fn change_time(_metadata: &Metadata) -> (i64, i64) {
    (0, 0)
}

pub(crate) fn new_file_options(_access: Access) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    options
}

pub(crate) fn others_can_read(_file: &File) -> bool {
    false
}

pub(crate) fn copy_access(original: &Metadata, file: &File) -> io::Result<()> {
    file.set_permissions(original.permissions())
}

pub(crate) fn sync_if_possible(file: &File) -> io::Result<()> {
    if file.metadata().is_ok_and(|metadata| metadata.is_file()) { file.sync_all() } else { Ok(()) }
}

pub(crate) fn sync_folder(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn check_close(_file: &File) -> io::Result<()> {
    Ok(())
}
