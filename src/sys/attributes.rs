//! Linux's extended attributes, of which a file's ACL is one.

use std::fs::File;
use std::path::Path;

use rustix::buffer::spare_capacity;
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr, getxattr};
use rustix::io::Errno;

const ACL: &str = "system.posix_acl_access";
/// The kernel's limit on a value, and on the list of names.
const MAX_LEN: usize = 64 << 10;
/// These vouch for the contents, or grant them privileges.
const OF_CONTENTS: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

pub(crate) fn remove_attribute(file: &File, name: &str) {
    let _ = fremovexattr(file, name);
}

/// Copies all but the ACL, and returns the names of those that `to` would not take.
pub(crate) fn copy_attributes(from: &File, to: &File) -> Vec<String> {
    let value_in = |file: &File, name: &[u8]| {
        let mut value = Vec::with_capacity(MAX_LEN);
        fgetxattr(file, name, spare_capacity(&mut value)).map(|_| value)
    };
    let copy = |name: &[u8]| match value_in(from, name)? {
        // A security label may be right already, and not ours to set.
        value if value_in(to, name).as_ref() == Ok(&value) => Ok(()),
        value => fsetxattr(to, name, &value, XattrFlags::empty()),
    };
    let is_left_out =
        |name: &[u8]| ["", ACL].iter().chain(&OF_CONTENTS).any(|other| other.as_bytes() == name);
    let mut names = Vec::with_capacity(MAX_LEN);
    let _ = flistxattr(from, spare_capacity(&mut names));
    let refused =
        names.split(|&byte| byte == 0).filter(|name| !is_left_out(name) && copy(name).is_err());
    refused.map(|name| String::from_utf8_lossy(name).into_owned()).collect()
}

pub(crate) fn acl_at(path: &Path) -> Option<Vec<u8>> {
    let mut acl = Vec::with_capacity(MAX_LEN);
    getxattr(path, ACL, spare_capacity(&mut acl)).ok().map(|_| acl)
}

/// Says whether `file` now has this ACL, or none.
pub(crate) fn set_acl(file: &File, acl: Option<&[u8]>) -> bool {
    match acl {
        Some(acl) => fsetxattr(file, ACL, acl, XattrFlags::empty()).is_ok(),
        None => {
            fremovexattr(file, ACL).is_ok()
                || matches!(fgetxattr(file, ACL, &mut [0; 0]), Err(Errno::NODATA | Errno::NOTSUP))
        }
    }
}
