//! The calls that every Unix has.

mod access;
mod descriptors;
mod feed;
pub(super) mod ffi;
mod files;
mod folder;
mod metadata;
mod process;
mod terminal;
mod xattrs;

pub(crate) use self::access::*;
pub(crate) use self::descriptors::*;
pub(crate) use self::feed::*;
pub(crate) use self::files::*;
pub(crate) use self::folder::*;
pub(crate) use self::metadata::*;
pub(crate) use self::process::*;
pub(crate) use self::terminal::Terminal;
pub(crate) use self::xattrs::*;
