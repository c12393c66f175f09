//! What every Unix has.

mod access;
mod descriptors;
mod files;
mod folder;
mod process;
mod terminal;

pub(crate) use access::*;
pub(crate) use descriptors::*;
pub(crate) use files::*;
pub(crate) use folder::*;
pub(crate) use process::*;
pub(crate) use terminal::Terminal;
