//! The calls of the `unix` module, for Windows.

mod access;
mod feed;
mod ffi;
mod files;
mod folder;
mod handles;
mod metadata;
mod process;
mod terminal;

pub(crate) use access::*;
pub(crate) use feed::*;
pub(crate) use files::*;
pub(crate) use folder::*;
pub(crate) use handles::*;
pub(crate) use metadata::*;
pub(crate) use process::*;
pub(crate) use terminal::Terminal;
