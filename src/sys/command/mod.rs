//! The system calls of the command.
//!
//! Each folder or file for a system defines the same names as its counterpart: `unix` and `windows`
//! are one pair, and `linux` and `not_linux` the other.

mod acl;
mod blocking;
pub(crate) mod cleanup;
pub(crate) mod memory;
pub(crate) mod scratch;
mod status;
mod types;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(not(target_os = "linux"))]
mod not_linux;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub(crate) use self::acl::{Acl, mode_in_other_group};
pub(crate) use self::blocking::Blocking;
#[cfg(target_os = "linux")]
pub(crate) use self::linux::*;
#[cfg(target_os = "macos")]
pub(crate) use self::macos::*;
#[cfg(not(target_os = "linux"))]
pub(crate) use self::not_linux::*;
pub(crate) use self::status::*;
pub(crate) use self::types::*;
#[cfg(unix)]
pub(crate) use self::unix::*;
#[cfg(windows)]
pub(crate) use self::windows::*;
