//! What a POSIX ACL means for a copy that has only a mode.
//!
//! Beside an ACL, the group's bits of a mode are its mask: the most that any entry may give. They
//! say nothing about the file's group.

use std::fs::File;
use std::path::Path;

use rustix::fs::{fgetxattr, getxattr, removexattr};
use rustix::io::Errno;

const ACL: &str = "system.posix_acl_access";

/// The bits of a mode that give nobody more than the ACL of `file` does.
pub(crate) fn allowed_by_acl(file: &File) -> u32 {
    allowed_by(|value| fgetxattr(file, ACL, value))
}

/// The same by name.
pub(crate) fn allowed_by_acl_at(path: &Path) -> u32 {
    allowed_by(|value| getxattr(path, ACL, value))
}

/// Leaves a new folder only its mode, whatever ACL the folder above has passed on.
pub(crate) fn remove_acl_at(path: &Path) {
    let _ = removexattr(path, ACL);
}

fn allowed_by(read: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> u32 {
    // The kernel clears as much room as it is offered, and nearly every ACL is short.
    for room in [256, 64 << 10] {
        let mut acl = vec![0; room];
        match read(&mut acl) {
            Ok(len) => return allowed_by_entries(&acl[..len]),
            Err(Errno::NODATA | Errno::NOTSUP | Errno::NOSYS) => return 0o777,
            Err(_) => {}
        }
    }
    0o700
}

/// `acl` is in the kernel's form: a version, then a tag, rights and an id for each entry.
pub(crate) fn allowed_by_entries(acl: &[u8]) -> u32 {
    const NAMED_USER: u8 = 0x02;
    const OWN_GROUP: u8 = 0x04;
    const NAMED_GROUP: u8 = 0x08;
    const MASK: u8 = 0x10;
    let entries = acl.get(4..).unwrap_or_default().as_chunks::<8>().0;
    let rights = |tag| entries.iter().filter(move |it| it[0] == tag).map(|it| u32::from(it[2]));
    let mask = rights(MASK).next().unwrap_or(0o7);
    let shared_by_all = |tag| rights(tag).fold(0o7, |shared, rights| shared & rights & mask);
    // An entry may be there to keep someone out, who would now count as the group or as others.
    let group = shared_by_all(OWN_GROUP) & shared_by_all(NAMED_USER);
    0o700 | group << 3 | shared_by_all(NAMED_USER) & shared_by_all(NAMED_GROUP)
}
