//! Tells which members of a backup's night an earlier archive holds already.
//!
//! A file is looked at with one `stat`, and is not opened unless it has changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use crate::archive::index::NightId;
use crate::archive::member::{Kind, Member};
use crate::state::{self, Fingerprints, InputPrint};
use crate::sys::{FileId, Metadata, Status};

/// The hashes of a mount point's name and of its folder's name. One that lies above the packed paths
/// has the hash of its absolute path, and 0.
pub(crate) type MountPointPrint = [u64; 2];

/// What the local state knows at the start of a night.
pub(crate) struct Baseline {
    pub night: NightId,
    pub prints: Fingerprints,
    /// The earlier nights of the chain, each with the id in its archive's marks. With none, the
    /// archive is a full one.
    pub earlier: BTreeMap<u64, u64>,
    /// The members that those nights hold, sorted by the hashes of their names.
    pub members: Vec<state::Entry>,
    /// The mount points that have held stored files.
    pub mount_points: Vec<MountPointPrint>,
    /// `-f`, which accepts that a mount point has lost its disk.
    pub accepts_lost_disks: bool,
}

/// Where an archive holds a member, and how the member looked when it was stored.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub night: u64,
    pub offset: u64,
    pub has_xattrs: bool,
    pub print: InputPrint,
}

impl Stored {
    fn of(entry: &state::Entry) -> Self {
        let [night, offset, has_xattrs] = entry.stored;
        Self { night, offset, has_xattrs: has_xattrs != 0, print: entry.input }
    }

    pub fn to_entry(self, name: u64) -> state::Entry {
        let stored = [self.night, self.offset, self.has_xattrs.into()];
        state::Entry { name, input: self.print, stored }
    }
}

impl Baseline {
    pub(super) fn find(&self, name: &[u8]) -> Option<Stored> {
        if self.members.is_empty() {
            return None;
        }
        let hash = self.prints.of(name);
        let index = self.members.binary_search_by_key(&hash, |entry| entry.name).ok()?;
        Some(Stored::of(&self.members[index])).filter(|it| self.earlier.contains_key(&it.night))
    }

    /// `stored` as it is to be remembered now, if `member` is still what it describes.
    pub(super) fn if_unchanged(
        &self,
        stored: Stored,
        member: &Member,
        status: &Status,
        open: impl FnOnce() -> io::Result<File>,
    ) -> Option<Stored> {
        let print = self.prints.compare(stored.print, self.print_of(member, status)?, open)?;
        Some(Stored { print, ..stored })
    }

    /// Call it just before a member is read. With no print, it is stored again on the next night.
    pub(super) fn before_reading(
        &self,
        member: &Member,
        status: &Status,
        file: Option<&(File, Metadata)>,
        path: &Path,
    ) -> Option<InputPrint> {
        let print = self.print_of(member, status)?;
        let Some((file, metadata)) = file else { return Some(print) };
        self.prints.settle(print, file, metadata, path).ok()?
    }

    /// It covers all that the index says of the member, since a reader compares that with the old
    /// header. A restore makes anything but a file from the index alone, so that has no print if the
    /// index could not describe it.
    fn print_of(&self, member: &Member, status: &Status) -> Option<InputPrint> {
        let Member { name, kind, attributes, len, .. } = member;
        if *kind != Kind::File && (!attributes.xattrs.is_empty() || attributes.is_folder_link) {
            return None;
        }
        let owner = (attributes.owner.user, attributes.owner.group, &attributes.group_name);
        let described = (name, kind, len, attributes.mode, owner, attributes.modified);
        let (changed, inode) = match kind {
            Kind::File => (Some(status.changed), status.id.as_ref().map_or(0, FileId::number)),
            _ => (None, 1),
        };
        Some(InputPrint { metadata: self.prints.of((described, changed)), inode, contents: 0 })
    }
}
