//! The command's system calls that the standard library lacks, with a portable fallback for each.

#[cfg(target_os = "linux")]
mod acl;
#[cfg(target_os = "linux")]
mod attributes;
pub(crate) mod cleanup;
#[cfg(target_os = "linux")]
mod direct;
#[cfg(unix)]
mod ffi;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
pub(crate) mod memory;
#[cfg(not(target_os = "linux"))]
mod not_linux;
mod pages;
mod patient;
pub(crate) mod scratch;
mod status;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
#[cfg(target_os = "linux")]
mod writers;

#[cfg(target_os = "linux")]
pub(crate) use acl::*;
#[cfg(target_os = "linux")]
pub(crate) use attributes::*;
#[cfg(target_os = "linux")]
pub(crate) use direct::*;
#[cfg(target_os = "linux")]
pub(crate) use linux::*;
#[cfg(target_os = "macos")]
pub(crate) use macos::*;
#[cfg(not(target_os = "linux"))]
pub(crate) use not_linux::*;
pub(crate) use pages::HugePages;
pub(crate) use patient::Patient;
pub(crate) use status::*;
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;
#[cfg(target_os = "linux")]
pub(crate) use writers::has_writer;

/// Who may read a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Mode 0600.
    Owner,
    /// Whatever the umask allows.
    Default,
}

/// What a file is sure to keep when it is renamed, besides its size and modification time.
pub(crate) struct Lasting {
    pub id: bool,
    pub birth: bool,
}

/// What is safe of `mode` for a file that has another group than the mode was meant for. The members
/// of the two groups change places with everyone else, so both get only what both had.
pub(crate) fn mode_in_other_group(mode: u32) -> u32 {
    mode & !0o077 | ((mode & mode >> 3 & 0o7) * 0o11)
}
