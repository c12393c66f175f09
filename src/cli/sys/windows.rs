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

pub(crate) fn is_pipe(_metadata: &Metadata) -> bool {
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

pub(crate) fn have_same_owner(_a: &Metadata, _b: &Metadata) -> bool {
    true
}

pub(crate) fn copy_access(_original: &Metadata, _path: &Path, _file: &File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn limit_access(_limit: &Metadata, _file: &File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn rename_exclusive(_from: &Path, _to: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

pub(crate) fn open_to_sync(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path)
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

pub(crate) fn read_now(_pipe: &File, _buffer: &mut [u8]) -> io::Result<usize> {
    Err(io::ErrorKind::WouldBlock.into())
}
