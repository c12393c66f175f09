//! The system calls that the standard library lacks, with a portable fallback for each.

#[cfg(all(feature = "cli", target_os = "linux"))]
mod acl;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod attributes;
mod base;
pub(crate) mod limits;
#[cfg(feature = "cli")]
pub(crate) mod cleanup;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod direct;
#[cfg(all(feature = "cli", unix))]
mod ffi;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod linux;
#[cfg(all(feature = "cli", target_os = "macos"))]
mod macos;
#[cfg(feature = "cli")]
pub(crate) mod memory;
#[cfg(all(feature = "cli", not(target_os = "linux")))]
mod not_linux;
#[cfg(feature = "cli")]
mod pages;
#[cfg(feature = "cli")]
mod patient;
#[cfg(feature = "cli")]
pub(crate) mod scratch;
#[cfg(feature = "cli")]
mod status;
#[cfg(all(feature = "cli", unix))]
mod unix;
#[cfg(all(feature = "cli", windows))]
mod windows;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod writers;

#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) use acl::*;
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) use attributes::*;
pub use base::available_cores;
pub(crate) use base::*;
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) use direct::*;
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) use linux::*;
#[cfg(all(feature = "cli", target_os = "macos"))]
pub(crate) use macos::*;
#[cfg(all(feature = "cli", not(target_os = "linux")))]
pub(crate) use not_linux::*;
#[cfg(feature = "cli")]
pub(crate) use pages::HugePages;
#[cfg(feature = "cli")]
pub(crate) use patient::Patient;
#[cfg(feature = "cli")]
pub(crate) use status::*;
#[cfg(all(feature = "cli", unix))]
pub(crate) use unix::*;
#[cfg(all(feature = "cli", windows))]
pub(crate) use windows::*;
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) use writers::has_writer;

/// Who may read a new file.
#[cfg(feature = "cli")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Mode 0600.
    Owner,
    /// Whatever the umask allows.
    Default,
}

/// What a file is sure to keep when it is renamed, besides its size and modification time.
#[cfg(feature = "cli")]
pub(crate) struct Lasting {
    pub id: bool,
    pub birth: bool,
}

/// What is safe of `mode` for a file that has another group than the mode was meant for. The members
/// of the two groups change places with everyone else, so both get only what both had.
#[cfg(feature = "cli")]
pub(crate) fn mode_in_other_group(mode: u32) -> u32 {
    mode & !0o077 | ((mode & mode >> 3 & 0o7) * 0o11)
}
