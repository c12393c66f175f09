//! One entry of an archive, apart from how tar spells it.

use std::ops::Range;

use crate::report::names::show_bytes;
use crate::sys::Acl;
use crate::sys::{Owner, Time};

pub(crate) const MAX_NAME_LEN: usize = 64 << 10;
/// The depth is limited because each folder on the way to a member is held open.
pub(crate) const MAX_DEPTH: usize = 4096;
pub(crate) const ACL: &str = "system.posix_acl_access";
pub(crate) const DEFAULT_ACL: &str = "system.posix_acl_default";
pub(crate) const CAPABILITIES: &str = "security.capability";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    File,
    Folder,
    Symlink(Vec<u8>),
    /// A hard link to the earlier member of this name.
    HardLink(Vec<u8>),
    Fifo,
    CharacterDevice(u32, u32),
    BlockDevice(u32, u32),
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attributes {
    pub mode: u32,
    pub owner: Owner,
    /// What the host that made the archive calls the owner's group.
    pub group_name: Option<Vec<u8>>,
    pub modified: Time,
    /// The names and values of its extended attributes.
    pub xattrs: Vec<(Vec<u8>, Vec<u8>)>,
    /// Whether tar gave it an NFSv4 ACL, which is not restored.
    pub lacks_acl: bool,
    /// Whether it is a symlink that Windows has marked as leading to a folder.
    pub is_folder_link: bool,
}

impl Attributes {
    /// About how much memory its extended attributes take.
    pub fn weight(&self) -> usize {
        self.xattrs.iter().map(|(name, value)| name.len() + value.len() + 96).sum()
    }

    pub fn xattr(&self, name: &str) -> Option<&[u8]> {
        self.xattrs.iter().rfind(|(own, _)| own == name.as_bytes()).map(|(_, value)| &value[..])
    }

    /// Its access ACL, as an extended attribute.
    pub fn acl(&self) -> Option<&[u8]> {
        self.xattr(ACL)
    }

    /// The mode that lets nobody new in if the file does not get its ACL.
    pub fn mode_without_acl(&self) -> u32 {
        match self.acl().map(Acl::from_xattr) {
            None => self.mode,
            Some(Some(acl)) => acl.mode_without(self.mode),
            Some(None) => self.mode & 0o7700,
        }
    }
}

/// What went wrong with a file after its header had been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReadFault {
    /// It changed, and the next member is a second reading of it.
    Replaced,
    /// It kept changing.
    Changed,
    /// It kept changing, and ended at this offset. The rest of the member is filler.
    Cut(u64),
    /// It could not be read to its end.
    Lost,
}

pub(crate) const KEPT_CHANGING: &str =
    "it kept changing while it was packed, so it may be a mixture of versions";
pub(crate) const WAS_UNREADABLE: &str = "it could not be read when the archive was made";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    /// The path, with slashes on every system. A name that was read from an archive is not to be trusted.
    pub name: Vec<u8>,
    pub kind: Kind,
    pub attributes: Attributes,
    /// The length of a regular file, holes included.
    pub len: u64,
    /// For a file that has holes, the ranges that are stored, in order.
    pub extents: Option<Vec<Range<u64>>>,
    /// Whether its data may be a mixture of versions.
    pub kept_changing: bool,
    /// What this entry says of the file just before it.
    pub previous: Option<ReadFault>,
}

impl Member {
    /// A member that has no data.
    pub fn new(name: Vec<u8>, kind: Kind, attributes: Attributes) -> Self {
        Self { name, kind, attributes, len: 0, extents: None, kept_changing: false, previous: None }
    }

    /// Takes in what the next header says went wrong with this file.
    pub fn correct(&mut self, fault: ReadFault) {
        match fault {
            ReadFault::Changed => self.kept_changing = true,
            ReadFault::Cut(len) => self.cut(len),
            ReadFault::Replaced | ReadFault::Lost => {}
        }
    }

    /// Corrects the member of a file that shrank to `len` bytes while it was read.
    pub fn cut(&mut self, len: u64) {
        (self.len, self.kept_changing) = (self.len.min(len), true);
        if let Some(extents) = &mut self.extents {
            extents.retain(|extent| extent.start < len);
            extents.iter_mut().for_each(|extent| extent.end = extent.end.min(len));
        }
    }

    pub fn stored_len(&self) -> u64 {
        let sum = |extents: &Vec<Range<u64>>| extents.iter().map(|it| it.end - it.start).sum();
        self.extents.as_ref().map_or(self.len, sum)
    }

    /// The ranges that are stored, whether or not the file has holes.
    pub fn stored_extents(&self) -> Vec<Range<u64>> {
        self.extents.clone().unwrap_or_else(|| std::iter::once(0..self.len).collect())
    }
}

/// Whether an archive keeps this extended attribute: the user's own, ACLs and capabilities, but none
/// that belongs to one machine.
pub(crate) fn keeps_xattr(name: &[u8]) -> bool {
    let is_for_access = [ACL, DEFAULT_ACL, CAPABILITIES].map(str::as_bytes).contains(&name);
    let is_in = |space: &str| name.starts_with(space.as_bytes());
    match cfg!(target_os = "linux") {
        true => is_for_access || is_in("user."),
        false => !["security.", "system.", "trusted.", "com.apple.system."].into_iter().any(is_in),
    }
}

/// The names on a path, less the empty ones and `.`.
pub(crate) fn parts(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|part| !matches!(*part, b"" | b"."))
}

/// The one spelling of a path, without `.` or repeated slashes. The top folder is the empty path.
pub(crate) fn normalized(path: &[u8]) -> Vec<u8> {
    parts(path).collect::<Vec<_>>().join(&b'/')
}

/// A normalized path, and then each folder above it, up to the top.
pub(crate) fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| split(path).0))
}

/// The folder and the last name of a normalized path.
pub(crate) fn split(path: &[u8]) -> (&[u8], &[u8]) {
    memchr::memrchr(b'/', path).map_or((&[], path), |slash| (&path[..slash], &path[slash + 1..]))
}

/// A normalized path as messages show it.
pub(crate) fn shown(path: &[u8]) -> String {
    if path.is_empty() { ".".into() } else { show_bytes(path) }
}
