//! The calls of `unix` with only the standard library. A new file inherits its folder's ACL.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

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

pub(crate) fn stdin() -> io::Result<File> {
    io::stdin().as_handle().try_clone_to_owned().map(File::from)
}

pub(crate) fn stdout() -> io::Result<File> {
    io::stdout().as_handle().try_clone_to_owned().map(File::from)
}

pub(crate) fn child_output(pipe: std::process::ChildStdout) -> File {
    OwnedHandle::from(pipe).into()
}

pub(crate) fn inherited(descriptor: i32) -> io::Result<File> {
    match descriptor {
        0 => stdin(),
        _ => Err(io::Error::new(io::ErrorKind::Unsupported, "Windows passes on only descriptor 0")),
    }
}

pub(crate) fn descriptor_named(_path: &Path) -> Option<i32> {
    None
}

pub(crate) fn wait_readable(_file: &File, _timeout: Duration) -> bool {
    true
}

pub(crate) fn wait_writable(_file: &File) {}

pub(crate) fn shell(command: &OsStr) -> Command {
    let mut shell = Command::new("cmd");
    shell.arg("/C").raw_arg(command);
    shell
}

pub(crate) fn disable_core_dumps() {}

pub(crate) fn on_termination<T>(_clean_up: fn() -> T) -> io::Result<()> {
    Ok(())
}

pub(crate) fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub(crate) fn survive_file_size_limit() {}

pub(crate) fn die_by_closed_pipe() -> ! {
    std::process::exit(1)
}
