//! Syncs a whole file system, which is far quicker than syncing many small files.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::files::{BTRFS, EXT4, XFS, create_unnamed};
use crate::sys::command::types::Access;
pub(crate) use crate::sys::command::unix::ffi::{sync_system_of, wait_until_written};

/// The number of the file system that holds `file`, if one sync of all of it is as sure as a sync
/// of each file, and it has `room` bytes free.
pub(crate) fn syncable_system(file: &File, room: u64) -> Option<u64> {
    let system = rustix::fs::fstatfs(file).ok()?;
    let has_room = system.f_bavail.saturating_mul(system.f_bsize as u64) >= room;
    let is_local = matches!(system.f_type as u32, EXT4 | XFS | BTRFS);
    Some(file.metadata().ok()?.dev()).filter(|_| is_local && has_room)
}

/// Syncs all that shares a file system with `folder`, which need not be readable.
pub(crate) fn sync_file_system(folder: &Path) -> io::Result<()> {
    create_unnamed(folder, Access::Owner).map_or(Ok(()), |file| sync_system_of(&file))
}

/// Before Linux 5.8, a sync of a file system succeeds even if data could not be written.
pub(crate) fn system_sync_reports_failures() -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let mut numbers = release.split(['.', '-']).map(|number| number.trim().parse::<u32>().ok());
    numbers.next().flatten().zip(numbers.next().flatten()).is_some_and(|it| it >= (5, 8))
}
