//! The modes and ACLs of macOS. Unlike those of Linux, its ACLs let people in whatever the mode says.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

const ACL_TYPE_EXTENDED: c_int = 0x100;

unsafe extern "C" {
    fn acl_init(count: c_int) -> *mut c_void;
    fn acl_get_file(path: *const c_char, kind: c_int) -> *mut c_void;
    fn acl_set_fd_np(descriptor: c_int, acl: *mut c_void, kind: c_int) -> c_int;
    fn acl_free(acl: *mut c_void) -> c_int;
}

pub(crate) struct MacAcl(NonNull<c_void>);

impl Drop for MacAcl {
    fn drop(&mut self) {
        // SAFETY: libc allocated it for the caller to free, and nothing uses it afterwards.
        unsafe { acl_free(self.0.as_ptr()) };
    }
}

pub(crate) fn acl_at(path: &Path) -> Option<MacAcl> {
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: `path` ends in a zero, and the call returns a new ACL or null.
    NonNull::new(unsafe { acl_get_file(path.as_ptr(), ACL_TYPE_EXTENDED) }).map(MacAcl)
}

/// Says whether `file` now has this ACL, or none.
pub(crate) fn set_acl(file: &File, acl: Option<&MacAcl>) -> bool {
    // SAFETY: the call takes a number, and returns a new ACL or null.
    let empty = NonNull::new(unsafe { acl_init(0) }).map(MacAcl);
    let Some(MacAcl(entries)) = acl.or(empty.as_ref()) else { return false };
    // SAFETY: the descriptor is open, and the ACL is valid while it is borrowed.
    let result = unsafe { acl_set_fd_np(file.as_raw_fd(), entries.as_ptr(), ACL_TYPE_EXTENDED) };
    let has_no_acls = || crate::sys::is_unsupported(&io::Error::last_os_error());
    result == 0 || acl.is_none() && has_no_acls()
}

/// Whether the mode of `file` is its own, and not one that the file system shows for every file.
pub(crate) fn keeps_modes(file: &File, _metadata: &std::fs::Metadata) -> bool {
    let Ok(system) = rustix::fs::fstatfs(file) else { return true };
    let name = system.f_fstypename.map(|character| character as u8);
    !["msdos", "exfat", "ntfs", "smbfs"].iter().any(|other| name.starts_with(other.as_bytes()))
}
