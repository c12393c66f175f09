//! The system calls that the standard library lacks, under one name on every system.
//!
//! The library needs only a few. The rest serve the command, and are built only with it.

mod base;
#[cfg(feature = "cli")]
mod command;
pub(crate) mod limits;

pub use self::base::available_cores;
pub(crate) use self::base::*;
#[cfg(feature = "cli")]
pub(crate) use self::command::*;
