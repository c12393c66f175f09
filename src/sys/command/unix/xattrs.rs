//! Extended attributes. The `xattr` crate hides how they differ between systems.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;

use xattr::FileExt;

use crate::sys::base::is_unsupported;

/// A file system that has no extended attributes lists none.
pub(crate) fn xattr_names(file: &File) -> io::Result<Vec<OsString>> {
    match file.list_xattr() {
        Err(error) if is_unsupported(&error) => Ok(Vec::new()),
        names => Ok(names?.collect()),
    }
}

pub(crate) fn xattr(file: &File, name: &OsStr) -> io::Result<Option<Vec<u8>>> {
    file.get_xattr(name)
}

pub(crate) fn set_xattr(file: &File, name: &[u8], value: &[u8]) -> io::Result<()> {
    file.set_xattr(OsStr::from_bytes(name), value)
}

pub(crate) fn remove_xattr(file: &File, name: &OsStr) -> io::Result<()> {
    file.remove_xattr(name)
}
