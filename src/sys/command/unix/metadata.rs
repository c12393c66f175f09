//! What kind of file something is, and which file.

use std::fs::File;
pub(crate) use std::fs::{Metadata, metadata, read_link, symlink_metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::time::{Duration, SystemTime};

/// What makes two names the same file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileId {
    Inode { device: u64, number: u64 },
    Disk(u64),
}

impl FileId {
    /// The number within its file system, whose own number may be another after the next mount.
    pub fn number(&self) -> u64 {
        match *self {
            Self::Inode { number, .. } | Self::Disk(number) => number,
        }
    }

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

/// The part of the change time that is less than a second.
pub(crate) fn change_nanos(metadata: &Metadata) -> u64 {
    metadata.ctime_nsec().unsigned_abs()
}

/// The same as a time, where the system has one.
pub(crate) fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    let since = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32);
    SystemTime::UNIX_EPOCH.checked_add(since)
}

/// The number of the file system, which may be another after the next mount.
pub(crate) fn device_of(metadata: &Metadata) -> Option<u64> {
    Some(metadata.dev())
}

pub(crate) fn inode_of(metadata: &Metadata) -> u64 {
    metadata.ino()
}
