//! Who may open a file. Windows has no modes, only an ACL, which a new file inherits from its folder.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::LazyLock;

use windows_sys::Win32::Storage::FileSystem::FILE_SHARE_DELETE;

use super::ffi::{self, SecurityDescriptor};
use crate::sys::{Access, Metadata};

/// Call [`make_private`] on a file for its owner, before anything is written to it.
pub(crate) fn new_file_options(access: Access) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    if access == Access::Owner {
        // Nobody can open it during the moment in which it has its folder's ACL.
        options.share_mode(FILE_SHARE_DELETE);
    }
    options
}

/// Lets in only this user and the system, and says whether that worked. FAT has no ACLs.
pub(crate) fn make_private(file: &File) -> bool {
    static ONLY_USER: LazyLock<Option<String>> =
        LazyLock::new(|| ffi::user_sid().ok().map(|sid| format!("D:P(A;;FA;;;{sid})(A;;FA;;;SY)")));
    let descriptor = ONLY_USER.as_deref().and_then(|text| SecurityDescriptor::parse(text).ok());
    descriptor.is_some_and(|descriptor| ffi::set_access_list(file, &descriptor).is_ok())
}

pub(crate) fn others_can_read(_file: &File) -> bool {
    false
}

pub(crate) fn is_own(_file: &File) -> bool {
    true
}

pub(crate) fn have_same_owner(_a: &Metadata, _b: &Metadata) -> bool {
    true
}

/// Gives `file` the ACL of the file at `path`, where the file system lets this user do that.
pub(crate) fn copy_access(_original: &Metadata, path: &Path, file: &File) -> io::Result<()> {
    let original = File::options().access_mode(0).open(path);
    let copied = original.and_then(|it| ffi::set_access_list(file, &ffi::access_list(&it)?));
    // FAT has no ACLs, and a share may allow only the ACL of the folder.
    copied.or(Ok(()))
}

pub(crate) fn limit_access(_limit: &Metadata, _file: &File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn set_mode(_file: &File, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub(crate) fn set_mode_at(_path: &Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub(crate) fn mode_of(_metadata: &Metadata) -> Option<u32> {
    None
}

pub(crate) fn mode_for_copy(_metadata: &Metadata) -> Option<u32> {
    None
}

pub(crate) fn group_of(_metadata: &Metadata) -> Option<u32> {
    None
}

pub(crate) fn set_group(_file: &File, _group: u32) -> io::Result<()> {
    Ok(())
}

pub(crate) fn set_group_at(_path: &Path, _group: u32) -> io::Result<()> {
    Ok(())
}
