//! Linux's ways around the page cache, and to sync many files at once.

use std::fs::{self, File};
use std::io::IoSliceMut;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use rustix::fs::OFlags;
use rustix::io::{Errno, ReadWriteFlags};
use rustix::process::{Resource, Rlimit};

pub(crate) use super::ffi::{sync_file_system as sync_system_of, wait_until_written};
use super::linux::{EXT4, XFS, file_system, proc_path};

/// Whether direct I/O on `file` is known to be no slower. A network mount, for one, may take a
/// round trip for each request, and Btrfs would stop compressing.
pub(crate) fn gains_from_direct_io(file: &File) -> bool {
    let is_disk = file.metadata().is_ok_and(|metadata| super::is_disk(&metadata));
    (is_disk || matches!(file_system(file), Some(EXT4 | XFS))) && has_huge_pages()
}

/// A disk may split a request into scattered small pages, and then loses to the cache's large ones.
fn has_huge_pages() -> bool {
    fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled")
        .is_ok_and(|modes| !modes.contains("[never]"))
}

/// Whether most of a few places in the first `len` bytes can be read without the disk.
pub(crate) fn is_cached(file: &File, len: u64) -> bool {
    const SAMPLES: u64 = 9;
    let is_missing = |sample: &u64| {
        let offset = len / (2 * SAMPLES) * (2 * sample + 1);
        let flags = ReadWriteFlags::NOWAIT;
        rustix::io::preadv2(file, &mut [IoSliceMut::new(&mut [0])], offset, flags)
            == Err(Errno::AGAIN)
    };
    (0..SAMPLES).filter(is_missing).nth(SAMPLES as usize / 2).is_none()
}

/// The same file, opened anew: the flag must not reach whoever shares the descriptor.
pub(crate) fn open_direct(file: &File) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_DIRECT).open(proc_path(file)).ok()
}

/// For a file that this process opened. Says whether it took.
pub(crate) fn set_direct(file: &File, is_direct: bool) -> bool {
    let set = |mut flags: OFlags| {
        flags.set(OFlags::DIRECT, is_direct);
        rustix::fs::fcntl_setfl(file, flags)
    };
    rustix::fs::fcntl_getfl(file).and_then(set).is_ok()
}

/// The number of the file system that holds `file`, if one sync of all of it is as sure as a sync
/// of each file, and it has `room` bytes free.
pub(crate) fn syncable_system(file: &File, room: u64) -> Option<u64> {
    const BTRFS: u32 = 0x9123_683e;
    let system = rustix::fs::fstatfs(file).ok()?;
    let has_room = system.f_bavail.saturating_mul(system.f_bsize as u64) >= room;
    let is_local = matches!(system.f_type as u32, EXT4 | XFS | BTRFS);
    Some(file.metadata().ok()?.dev()).filter(|_| is_local && has_room)
}

/// Raises the limit on open files to allow `more` of them, and returns how many of those it does.
pub(crate) fn allow_open_files(more: u64) -> u64 {
    // A parent may have left any number open.
    let open = fs::read_dir("/proc/self/fd").map_or(0, Iterator::count) as u64;
    let wanted = open + more;
    let Rlimit { current, maximum } = rustix::process::getrlimit(Resource::Nofile);
    let (before, most) = (current.unwrap_or(u64::MAX), wanted.min(maximum.unwrap_or(u64::MAX)));
    let raise =
        || rustix::process::setrlimit(Resource::Nofile, Rlimit { current: Some(most), maximum });
    let limit = if before < most && raise().is_ok() { most } else { before.min(wanted) };
    limit.saturating_sub(open).max(1)
}
