//! Direct I/O, which goes around the page cache.

use std::fs::{self, File};
use std::io::IoSliceMut;
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::OFlags;
use rustix::io::{Errno, ReadWriteFlags};

use super::files::{EXT4, XFS, file_system, proc_path};
use crate::sys::command::unix::is_disk;

/// Whether direct I/O on `file` is known to be no slower. A network mount, for one, may take a
/// round trip for each request, and Btrfs would stop compressing.
pub(crate) fn gains_from_direct_io(file: &File) -> bool {
    let is_disk = file.metadata().is_ok_and(|metadata| is_disk(&metadata));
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

/// Opens `file` again, for direct reads. The flag must not reach others who share its descriptor.
pub(crate) fn open_direct(file: &File) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_DIRECT).open(proc_path(file)).ok()
}

/// Turns direct I/O on or off for a file that this process opened. Says whether that worked.
pub(crate) fn set_direct(file: &File, is_direct: bool) -> bool {
    let set = |mut flags: OFlags| {
        flags.set(OFlags::DIRECT, is_direct);
        rustix::fs::fcntl_setfl(file, flags)
    };
    rustix::fs::fcntl_getfl(file).and_then(set).is_ok()
}
