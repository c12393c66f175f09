//! Who may open a file: its owner, group, mode and ACL.

use std::borrow::Borrow;
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown, fchown};
use std::path::Path;

use crate::sys::{self, Access};

impl Access {
    /// The mode with which a file is created, before the umask applies.
    pub(super) fn file_mode(self) -> u32 {
        if self == Self::Owner { 0o600 } else { 0o666 }
    }
}

/// Call [`make_private`] on a file for its owner, before anything is written to it.
pub(crate) fn new_file_options(access: Access) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(access.file_mode());
    options
}

/// Takes away all but the owner's rights, also those of an ACL that came from the folder. Says
/// whether that worked: some file systems have one mode for all files.
pub(crate) fn make_private(file: &File) -> bool {
    let has_no_acl = sys::set_acl(file, None);
    let mode = || file.metadata().map_or(0o777, |metadata| metadata.mode());
    let is_closed =
        mode() & 0o077 == 0 || set_mode(file, mode() & 0o700).is_ok() && !others_can_read(file);
    // On Linux the mode limits every entry of an ACL.
    is_closed && (has_no_acl || cfg!(target_os = "linux"))
}

pub(crate) fn others_can_read(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o044 != 0)
}

pub(crate) fn is_own(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.uid() == rustix::process::geteuid().as_raw())
}

pub(crate) fn have_same_owner(a: &Metadata, b: &Metadata) -> bool {
    a.uid() == b.uid()
}

/// Gives `file` the owner, group, mode and ACL of `original`, which is at `path`. Where one of them
/// cannot be had, fewer people get access, never more.
pub(crate) fn copy_access(original: &Metadata, path: &Path, file: &File) -> io::Result<()> {
    // Only root can give a file away; others can at least keep its group, if they are in it.
    let _ = fchown(file, Some(original.uid()), Some(original.gid()))
        .or_else(|_| fchown(file, None, Some(original.gid())));
    let has_group = file.metadata()?.gid() == original.gid();
    let acl = sys::acl_at(path);
    // With none to copy, this removes one that came from the folder.
    let has_acl = sys::set_acl(file, acl.as_ref().filter(|_| has_group).map(Borrow::borrow));
    let mode = original.mode();
    let shared = match (has_acl, has_group) {
        (true, true) => mode & 0o077,
        (true, false) if acl.is_none() => sys::mode_in_other_group(mode) & 0o077,
        // Beside an ACL the group's bits are its mask, and say nothing about the group.
        _ => 0,
    };
    set_mode(file, mode & 0o700 | shared)
}

pub(crate) fn group_of(metadata: &Metadata) -> Option<u32> {
    Some(metadata.gid())
}

pub(crate) fn set_group(file: &File, group: u32) -> io::Result<()> {
    if file.metadata()?.gid() == group { Ok(()) } else { fchown(file, None, Some(group)) }
}

pub(crate) fn set_group_at(path: &Path, group: u32) -> io::Result<()> {
    if fs::metadata(path)?.gid() == group { Ok(()) } else { chown(path, None, Some(group)) }
}

/// Takes from `file`'s mode whatever that of `limit` lacks.
pub(crate) fn limit_access(limit: &Metadata, file: &File) -> io::Result<()> {
    set_mode(file, file.metadata()?.mode() & limit.mode() & 0o777)
}

/// A file system with one mode for all its files may refuse even a change to the same.
pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    match file.metadata()?.mode() & 0o777 == mode {
        true => Ok(()),
        false => file.set_permissions(Permissions::from_mode(mode)),
    }
}

/// Like [`set_mode`], by path and for the bits of [`mode_of`]. A folder keeps its setgid bit.
pub(crate) fn set_mode_at(path: &Path, mode: u32) -> io::Result<()> {
    let old = fs::metadata(path)?;
    match mode_of(&old) == Some(mode) {
        true => Ok(()),
        false => fs::set_permissions(path, Permissions::from_mode(old.mode() & 0o2000 | mode)),
    }
}

/// The bits 0777. A folder has its sticky bit too, without which a copy of /tmp would be open to all.
pub(crate) fn mode_of(metadata: &Metadata) -> Option<u32> {
    Some(metadata.mode() & if metadata.is_dir() { 0o1777 } else { 0o777 })
}

/// The mode for a copy that this user will own. They could read the original, and so must be able to
/// read the copy.
pub(crate) fn mode_for_copy(metadata: &Metadata) -> Option<u32> {
    let (mode, needed) = (mode_of(metadata)?, if metadata.is_dir() { 0o500 } else { 0o400 });
    let is_readable = mode & needed == needed || rustix::process::geteuid().is_root();
    Some(if is_readable { mode } else { mode | needed })
}
