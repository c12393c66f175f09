//! What stands in for the calls that only Linux has. All of them are optional.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sys::{Metadata, metadata_of};

#[cfg(unix)]
pub(crate) fn create_unnamed(_folder: &Path, _access: super::Access) -> Option<File> {
    None
}

pub(crate) fn path_of(_file: &File) -> Option<PathBuf> {
    None
}

pub(crate) fn fresh_metadata(file: &File) -> io::Result<Metadata> {
    metadata_of(file)
}

#[cfg(unix)]
pub(crate) fn kept_by_rename(_file: &File) -> super::KeptByRename {
    super::KeptByRename { id: false, birth: true }
}

pub(crate) fn is_cloud_mount(_folder: &Path) -> bool {
    false
}

#[cfg(not(target_os = "macos"))]
pub(crate) fn keeps_modes(_file: &File, _metadata: &Metadata) -> bool {
    true
}

pub(crate) fn is_mount_point(_path: &Path) -> bool {
    false
}

#[cfg(unix)]
pub(crate) fn has_writer(_file: &File) -> bool {
    false
}

#[cfg(unix)]
pub(crate) fn sync_file_system(_folder: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn reserve(_file: &File, _range: Range<u64>) -> bool {
    false
}

/// macOS and ZFS have both reported data as a hole.
pub(crate) fn next_data(_file: &File, _offset: u64) -> io::Result<Option<Range<u64>>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn user_number(_name: &[u8]) -> Option<u32> {
    None
}

pub(crate) fn group_number(_name: &[u8]) -> Option<u32> {
    None
}

pub(crate) fn gains_from_direct_io(_file: &File) -> bool {
    false
}

pub(crate) fn is_cached(_file: &File, _len: u64) -> bool {
    true
}

pub(crate) fn open_direct(_file: &File) -> Option<File> {
    None
}

pub(crate) fn set_direct(_file: &File, _is_direct: bool) -> bool {
    false
}

pub(crate) fn syncable_system(_file: &File, _room: u64) -> Option<u64> {
    None
}

pub(crate) fn sync_system_of(_file: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn system_sync_reports_failures() -> bool {
    false
}

pub(crate) fn wait_until_written(_file: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn allow_open_files(_more: u64) -> u64 {
    0
}

pub(crate) fn grow_pipe(_pipe: &File) {}

pub(crate) fn copy_xattrs(_from: &File, _to: &File) -> Vec<OsString> {
    Vec::new()
}

#[cfg(all(unix, not(target_os = "macos")))]
pub(crate) fn acl_at(_path: &Path) -> Option<Vec<u8>> {
    None
}

#[cfg(all(unix, not(target_os = "macos")))]
pub(crate) fn set_acl(_file: &File, acl: Option<&[u8]>) -> bool {
    acl.is_none()
}

pub(crate) fn cpu_name() -> Option<String> {
    if cfg!(windows) {
        return std::env::var("PROCESSOR_IDENTIFIER").ok();
    }
    let name = if cfg!(target_os = "macos") { "machdep.cpu.brand_string" } else { "hw.model" };
    let output = Command::new("sysctl").args(["-n", name]).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub(crate) fn allowed_by_acl(_file: &File) -> u32 {
    0o777
}

pub(crate) fn allowed_by_acl_at(_path: &Path) -> u32 {
    0o777
}

pub(crate) fn remove_acl_at(_path: &Path) {}

pub(crate) fn room_in_memory(_folder: &Path) -> Option<u64> {
    None
}
