//! Files: their identity, kind, names and durability.

use std::fs::File;
pub(crate) use std::fs::{Metadata, metadata, read_link, symlink_metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::sys::{self, ffi};

/// What makes two names the same file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileId {
    Inode { device: u64, number: u64 },
    Disk(u64),
}

impl FileId {
    /// A terminal, a socket or /dev/null has none, since it may well be both input and output.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let kind = metadata.file_type();
        if kind.is_block_device() {
            return Some(Self::Disk(metadata.rdev()));
        }
        let (device, number) = (metadata.dev(), metadata.ino());
        (kind.is_file() || kind.is_dir() || kind.is_fifo())
            .then_some(Self::Inode { device, number })
    }
}

pub(crate) fn metadata_of(file: &File) -> io::Result<Metadata> {
    file.metadata()
}

pub(crate) fn is_disk(metadata: &Metadata) -> bool {
    metadata.file_type().is_block_device()
}

pub(crate) fn is_pipe(metadata: &Metadata) -> bool {
    metadata.file_type().is_fifo()
}

pub(crate) fn link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// When the file's inode last changed. Unlike the modification time, no program can set it back.
pub(crate) fn change_time(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// The part of that time that is less than a second.
pub(crate) fn change_nanos(metadata: &Metadata) -> u64 {
    metadata.ctime_nsec().unsigned_abs()
}

/// Any file may have them, if its file system can.
pub(crate) fn allow_holes(_file: &File) {}

/// Syncs what can be synced: a pipe or a terminal cannot, nor can folders on some file systems.
pub(crate) fn sync_if_possible(file: &File) -> io::Result<()> {
    sys::sync(file).or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

pub(crate) fn is_unsupported(error: &io::Error) -> bool {
    let codes = [libc::EINVAL, libc::ENOSYS, libc::ENOTSUP, libc::EOPNOTSUPP, libc::ENOTTY];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// Opens a file only to sync it. It does not wait if a FIFO has taken the name.
pub(crate) fn open_to_sync(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    match File::open(path) {
        // A drop box, which takes files but cannot be read.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            sys::sync_file_system(path)
        }
        folder => sync_if_possible(&folder?),
    }
}

/// Collects the write errors that a network file system saves for `close`, which `Drop` ignores.
pub(crate) fn check_close(file: &File) -> io::Result<()> {
    ffi::close(file.try_clone()?.into())
}

/// Whether what is written to `file` goes nowhere.
pub(crate) fn is_null_device(file: &File) -> bool {
    let device =
        |metadata: Metadata| metadata.file_type().is_char_device().then(|| metadata.rdev());
    let null = || metadata("/dev/null").ok().and_then(device);
    file.metadata().ok().and_then(device).is_some_and(|device| Some(device) == null())
}
