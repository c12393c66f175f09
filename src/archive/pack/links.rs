//! Finds the files that have been packed under another name already, and so become hard links.

use std::collections::hash_map::{Entry, HashMap};

use super::baseline::Baseline;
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
    /// Whether an earlier archive of the backup holds its data.
    is_unchanged: bool,
}

impl HardLinks {
    /// Call it once a file has been packed soundly.
    pub fn remember(&mut self, source: &OpenEntry) {
        let OpenEntry { member, status, .. } = source;
        if !matches!(member.kind, Kind::HardLink(_))
            && let Some(key) = Key::of(source)
        {
            let first = FirstName {
                name: member.name[..].into(),
                names_to_come: status.links - 1,
                is_unchanged: source.earlier.is_some(),
            };
            self.0.insert(key, first);
        }
    }

    /// Makes `source` a hard link if its file is in the archive already, and says whether it is. After
    /// its last name, the file is forgotten.
    pub fn link(&mut self, source: &mut OpenEntry, baseline: Option<&Baseline>) -> bool {
        let Some(Entry::Occupied(mut first)) = Key::of(source).map(|key| self.0.entry(key)) else {
            return false;
        };
        let FirstName { name, names_to_come, is_unchanged } = first.get_mut();
        source.make_link_to(name.to_vec());
        // When tar replaces a file with a newer one, it needs the links again too.
        if let Some(baseline) = baseline.filter(|_| *is_unchanged) {
            source.compare_metadata(baseline);
        }
        *names_to_come -= 1;
        if *names_to_come == 0 {
            first.remove();
        }
        true
    }
}
