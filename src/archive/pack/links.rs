//! Finds the files that have been packed under another name already, and so become hard links.

use std::collections::HashMap;

use super::source::OpenEntry;
use crate::archive::member::Kind;
use crate::sys::{FileId, Status, Time};

/// The files that have been packed, and have names that are still to come.
#[derive(Default)]
pub(super) struct HardLinks(HashMap<Key, FirstName>);

/// The inode number is not enough. It may go to a new file while the tree is read, and an overlay
/// shows the files of two Btrfs subvolumes with the same numbers.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    id: FileId,
    len: u64,
    modified: Time,
    changed: Time,
}

impl Key {
    /// Only a file that has other names has one.
    fn of(source: &OpenEntry) -> Option<Self> {
        let Status { ref id, len, modified, changed, .. } = source.status;
        let id = id.as_ref().filter(|_| source.has_other_names())?.clone();
        Some(Self { id, len, modified, changed })
    }
}

struct FirstName {
    name: Box<[u8]>,
    names_to_come: u64,
}

impl HardLinks {
    /// Call it once a file has been packed soundly.
    pub fn remember(&mut self, source: &OpenEntry) {
        let OpenEntry { member, status, .. } = source;
        if !matches!(member.kind, Kind::HardLink(_))
            && let Some(key) = Key::of(source)
        {
            let first = FirstName { name: member.name[..].into(), names_to_come: status.links - 1 };
            self.0.insert(key, first);
        }
    }

    /// The name under which the file of `source` is in the archive. After its last name, the file
    /// is forgotten.
    pub fn earlier_name(&mut self, source: &OpenEntry) -> Option<Vec<u8>> {
        let key = Key::of(source)?;
        let first = self.0.get_mut(&key)?;
        first.names_to_come -= 1;
        match first.names_to_come {
            0 => Some(self.0.remove(&key)?.name.into()),
            _ => Some(first.name.to_vec()),
        }
    }
}
