//! What every Unix has.

mod descriptors;
mod files;
#[cfg(feature = "cli")]
mod process;
mod terminal;

pub(crate) use descriptors::*;
pub(crate) use files::*;
#[cfg(feature = "cli")]
pub(crate) use process::*;
pub(crate) use terminal::Terminal;
