//! Files: their identity, size, mode and durability.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::cli::sys::{Access, ffi};

/// What makes two names the same file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileId {
    Inode { device: u64, number: u64 },
    Disk(u64),
}

impl FileId {
    /// A terminal, a socket or /dev/null has none, since it may well be both input and output.
    pub fn of(metadata: &Metadata, _path: Option<&Path>) -> Option<Self> {
        let kind = metadata.file_type();
        if kind.is_block_device() {
            return Some(Self::Disk(metadata.rdev()));
        }
        let (device, number) = (metadata.dev(), metadata.ino());
        (kind.is_file() || kind.is_dir() || kind.is_fifo())
            .then_some(Self::Inode { device, number })
    }
}

pub(crate) fn is_disk(metadata: &Metadata) -> bool {
    metadata.file_type().is_block_device()
}

pub(crate) fn link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// When the file's inode last changed. Unlike the modification time, no program can set it back.
pub(crate) fn change_time(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

pub(crate) fn new_file_options(access: Access) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(if access == Access::Owner { 0o600 } else { 0o666 });
    options
}

pub(crate) fn others_can_read(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o044 != 0)
}

/// Gives `file` the owner and the mode of `original`.
pub(crate) fn copy_access(original: &Metadata, file: &File) -> io::Result<()> {
    // Only root can give a file away; others can at least keep its group.
    let _ = std::os::unix::fs::fchown(file, Some(original.uid()), Some(original.gid()))
        .or_else(|_| std::os::unix::fs::fchown(file, None, Some(original.gid())));
    match file.metadata()?.permissions() == original.permissions() {
        true => Ok(()),
        false => file.set_permissions(original.permissions()),
    }
}

/// Syncs what can be synced: a pipe or a terminal cannot, nor can folders on some file systems.
pub(crate) fn sync_if_possible(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error)
            if matches!(
                error.raw_os_error(),
                Some(libc::EINVAL | libc::ENOTSUP | libc::ENOTTY)
            ) =>
        {
            Ok(())
        }
        result => result,
    }
}

pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    sync_if_possible(&File::open(path)?)
}

/// Collects the write errors that a network file system saves for `close`, which `Drop` ignores.
pub(crate) fn check_close(file: &File) -> io::Result<()> {
    ffi::close(file.try_clone()?.into())
}
