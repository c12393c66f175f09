//! Unnamed files, and what Linux can tell about a file, its file system and the machine.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use rustix::fs::{AtFlags, CWD, FallocateFlags, SeekFrom, StatxAttributes, StatxFlags};
use rustix::process::{Resource, Rlimit};

use crate::sys::command::types::{Access, KeptByRename};
use crate::sys::command::unix::new_file_options;

/// The largest pipe that an unprivileged process gets by default.
const PIPE_LEN: usize = 1 << 20;
pub(super) const EXT4: u32 = 0xef53;
pub(super) const XFS: u32 = 0x5846_5342;
pub(super) const BTRFS: u32 = 0x9123_683e;
const TMPFS: u32 = 0x0102_1994;
pub(super) const OVERLAY: u32 = 0x794c_7630;
const FUSE: u32 = 0x6573_5546;

/// A file in `folder` that has no name, and so vanishes however the process ends.
pub(crate) fn create_unnamed(folder: &Path, access: Access) -> Option<File> {
    let file = new_file_options(access).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
    Some(file).filter(can_be_named)
}

/// An unnamed file can be given a name only if /proc is mounted.
pub(crate) fn can_be_named(file: &File) -> bool {
    static HAS_PROC: OnceLock<bool> = OnceLock::new();
    *HAS_PROC.get_or_init(|| fs::symlink_metadata(proc_path(file)).is_ok())
}

pub(crate) fn proc_path(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

pub(crate) fn path_of(file: &File) -> Option<PathBuf> {
    fs::read_link(proc_path(file)).ok()
}

/// Asks the server of a FUSE or network file system, whose answers the kernel would reuse a while.
pub(crate) fn fresh_metadata(file: &File) -> io::Result<Metadata> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC;
    let _ = rustix::fs::statx(file, "", flags, StatxFlags::BASIC_STATS);
    file.metadata()
}

pub(crate) fn kept_by_rename(file: &File) -> KeptByRename {
    let has_disk = || file.metadata().is_ok_and(|metadata| rustix::fs::major(metadata.dev()) != 0);
    let system = file_system(file);
    // rclone numbers names instead of files, and an overlay renames a lower file by copying it.
    KeptByRename { id: system != Some(FUSE) || has_disk(), birth: system != Some(OVERLAY) }
}

pub(crate) fn is_cloud_mount(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|system| system.f_type as u32 == FUSE)
        && fs::metadata(folder).is_ok_and(|metadata| is_rclone(metadata.dev()))
}

fn is_rclone(device: u64) -> bool {
    let device = format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device));
    let mounts = fs::read("/proc/self/mountinfo").unwrap_or_default();
    String::from_utf8_lossy(&mounts)
        .lines()
        .any(|mount| mount.split(' ').nth(2) == Some(&device) && mount.contains(" - fuse.rclone "))
}

/// Whether the mode of `file` is its own. Some file systems show the mode that their mount options
/// give, for every file. Each file system is asked only once.
pub(crate) fn keeps_modes(file: &File, metadata: &Metadata) -> bool {
    // FAT, exFAT, two drivers for NTFS, two versions of SMB, and VirtualBox's shared folders.
    const MODELESS: [u32; 7] =
        [0x4d44, 0x2011_bab0, 0x5346_544e, 0x7366_746e, 0xff53_4d42, 0xfe53_4d42, 0x786f_4256];
    static KNOWN: Mutex<BTreeMap<u64, bool>> = Mutex::new(BTreeMap::new());
    let device = metadata.dev();
    let ask = || match file_system(file) {
        // FUSE on a disk is exFAT or NTFS.
        Some(FUSE) => rustix::fs::major(device) == 0 && !is_rclone(device),
        system => !system.is_some_and(|system| MODELESS.contains(&system)),
    };
    *KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(device).or_insert_with(ask)
}

/// A single file that is bound into a container is a mount point, and cannot be replaced or removed.
pub(crate) fn is_mount_point(path: &Path) -> bool {
    rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
        .is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// Allocates blocks ahead of the writes, where that makes them faster, and says whether it tried.
/// On other file systems it would slow them (tmpfs) or turn compression off (Btrfs). A failure is
/// left for the writes to report.
pub(crate) fn reserve(file: &File, Range { start, end }: Range<u64>) -> bool {
    let helps = matches!(file_system(file), Some(EXT4 | XFS));
    if helps {
        let _ =
            rustix::fs::fallocate(file, FallocateFlags::empty(), start, end.saturating_sub(start));
    }
    helps
}

/// The first stretch of data from `offset` on, if there is one. It asks only the file systems that are
/// known to be right. ZFS has reported data as a hole, and an overlay, FUSE or a network file system may
/// pass on the answers of any other.
pub(crate) fn next_data(file: &File, offset: u64) -> io::Result<Option<Range<u64>>> {
    if !matches!(file_system(file), Some(EXT4 | XFS | BTRFS | TMPFS)) {
        return Err(io::ErrorKind::Unsupported.into());
    }
    match rustix::fs::seek(file, SeekFrom::Data(offset)) {
        Err(rustix::io::Errno::NXIO) => Ok(None),
        start => Ok(Some(start?..rustix::fs::seek(file, SeekFrom::Hole(start?))?)),
    }
}

pub(super) fn file_system(file: &File) -> Option<u32> {
    rustix::fs::fstatfs(file).ok().map(|system| system.f_type as u32)
}

/// The free space in `folder`, if this user can write there and its files are kept in memory.
pub(crate) fn room_in_memory(folder: &Path) -> Option<u64> {
    const TMPFS: u32 = 0x0102_1994;
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).ok()?;
    let folder = File::open(folder).ok().filter(|it| file_system(it) == Some(TMPFS))?;
    let system = rustix::fs::fstatvfs(&folder).ok()?;
    Some(system.f_bavail.saturating_mul(system.f_frsize))
}

pub(crate) fn grow_pipe(pipe: &File) {
    if rustix::pipe::fcntl_getpipe_size(pipe).is_ok_and(|len| len < PIPE_LEN) {
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_LEN);
    }
}

pub(crate) fn cpu_name() -> Option<String> {
    let info = fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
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
