//! A file's ACL, which Linux keeps in an extended attribute, and copying the other attributes.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use xattr::FileExt;

use crate::sys::base::is_unsupported;
use crate::sys::command::acl::Acl;
use crate::sys::command::unix::xattr_names;

const ACL: &str = "system.posix_acl_access";
/// These attributes vouch for a file's contents, or grant them privileges.
const OF_CONTENTS: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

/// The bits of a mode that give nobody more than the ACL of `file` does.
pub(crate) fn allowed_by_acl(file: &File) -> u32 {
    allowed_by(file.get_xattr(ACL))
}

/// Like [`allowed_by_acl`], for the file at `path`.
pub(crate) fn allowed_by_acl_at(path: &Path) -> u32 {
    allowed_by(xattr::get_deref(path, ACL))
}

/// An ACL that cannot be read may keep anyone out, so only the owner is then allowed in.
fn allowed_by(value: io::Result<Option<Vec<u8>>>) -> u32 {
    match value {
        Ok(Some(value)) => Acl::from_xattr(&value).map_or(0o700, |acl| acl.mode_without(0o777)),
        Err(error) if !is_unsupported(&error) => 0o700,
        Ok(None) | Err(_) => 0o777,
    }
}

/// Leaves a new folder only its mode, whatever ACL the folder above has passed on.
pub(crate) fn remove_acl_at(path: &Path) {
    let _ = xattr::remove_deref(path, ACL);
}

pub(crate) fn acl_at(path: &Path) -> Option<Vec<u8>> {
    xattr::get_deref(path, ACL).ok()?
}

/// Gives `file` this ACL, or removes the one that it has. Says whether that worked.
pub(crate) fn set_acl(file: &File, acl: Option<&[u8]>) -> bool {
    let has_none = || file.get_xattr(ACL).map_or_else(|it| is_unsupported(&it), |it| it.is_none());
    match acl {
        Some(acl) => file.set_xattr(ACL, acl).is_ok(),
        None => file.remove_xattr(ACL).is_ok() || has_none(),
    }
}

/// Copies the extended attributes other than the ACL, and returns the names of those that failed.
pub(crate) fn copy_xattrs(from: &File, to: &File) -> Vec<OsString> {
    let copy = |name: &OsString| {
        let Some(value) = from.get_xattr(name)? else { return Ok(()) };
        // A security label may be right already, and not this user's to set.
        let is_same = to.get_xattr(name).is_ok_and(|own| own.as_ref() == Some(&value));
        if is_same { Ok(()) } else { to.set_xattr(name, &value) }
    };
    let mut names = xattr_names(from).unwrap_or_default();
    names.retain(|name| name != ACL && !OF_CONTENTS.iter().any(|other| name == other));
    names.into_iter().filter(|name| copy(name).is_err()).collect()
}
