//! Opening, syncing and closing files.

use std::fs::{File, Metadata, metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use super::ffi;
use crate::sys::{self, is_unsupported};

/// On Unix a file needs no flag to have holes.
pub(crate) fn allow_holes(_file: &File) {}

/// Syncs what can be synced: a pipe or a terminal cannot, nor can folders on some file systems.
pub(crate) fn sync_if_possible(file: &File) -> io::Result<()> {
    sys::sync(file).or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

/// Opens a file only to sync it. It does not wait if a FIFO has taken the name.
pub(crate) fn open_to_sync(path: &Path) -> io::Result<File> {
    retry_while_leased(|| File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path))
}

/// Repeats an `open` with `O_NONBLOCK`. That fails while another process, such as Samba, has a write
/// lease on the file, but it also tells that process to give the lease up.
pub(super) fn retry_while_leased(open: impl Fn() -> io::Result<File>) -> io::Result<File> {
    // By default, Linux takes the lease away after 45 seconds.
    const PATIENCE: Duration = Duration::from_secs(60);
    const LONGEST_PAUSE: Duration = Duration::from_millis(100);
    let (mut waited, mut pause) = (Duration::ZERO, Duration::from_millis(1));
    loop {
        match open() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && waited < PATIENCE => {
                std::thread::sleep(pause);
                (waited, pause) = (waited + pause, LONGEST_PAUSE.min(2 * pause));
            }
            result => return result,
        }
    }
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

/// How many bytes are in use on the file system of `path`.
pub(crate) fn used_space(path: &Path) -> Option<u64> {
    let system = rustix::fs::statvfs(path).ok()?;
    system.f_blocks.checked_sub(system.f_bfree)?.checked_mul(system.f_frsize)
}
