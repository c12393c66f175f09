//! The calls that only Linux has.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FallocateFlags};

use super::Access;

/// The most that an unprivileged process gets by default.
const PIPE_LEN: usize = 1 << 20;

/// A file in `folder` that has no name, and so vanishes however the process ends.
pub(crate) fn create_unnamed(folder: &Path, access: Access) -> Option<File> {
    let file = super::new_file_options(access).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
    // Naming it later takes /proc.
    fs::symlink_metadata(proc_path(&file)).is_ok().then_some(file)
}

/// Names such a file. It fails if the name is taken.
pub(crate) fn link_unnamed(file: &File, path: &Path) -> io::Result<()> {
    Ok(rustix::fs::linkat(CWD, proc_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

fn proc_path(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Allocates blocks ahead of the writes, where that makes them faster. Elsewhere it would
/// slow them (tmpfs) or turn compression off (Btrfs). A failure is left for them to report.
pub(crate) fn reserve(file: &File, len: u64) {
    const EXT4: i128 = 0xef53;
    const XFS: i128 = 0x5846_5342;
    if rustix::fs::fstatfs(file).is_ok_and(|system| matches!(i128::from(system.f_type), EXT4 | XFS))
    {
        let _ = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, len);
    }
}

pub(crate) fn grow_pipe(pipe: &File) {
    if rustix::pipe::fcntl_getpipe_size(pipe).is_ok_and(|len| len < PIPE_LEN) {
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_LEN);
    }
}

/// Sets or removes an extended attribute, if the file system has them.
pub(crate) fn set_attribute(file: &File, name: &str, value: Option<&[u8]>) {
    let _ = match value {
        Some(value) => rustix::fs::fsetxattr(file, name, value, rustix::fs::XattrFlags::empty()),
        None => rustix::fs::fremovexattr(file, name),
    };
}

pub(crate) fn has_attribute(file: &File, name: &str, value: &[u8]) -> bool {
    let mut found = vec![0; value.len()];
    rustix::fs::fgetxattr(file, name, &mut found[..]) == Ok(value.len()) && found == value
}

pub(crate) fn cpu_name() -> Option<String> {
    let info = fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}
