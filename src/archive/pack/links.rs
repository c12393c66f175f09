//! Finds the files that have been packed under another name already, and so become hard links.

use std::collections::HashMap;

use super::source::OpenEntry;
use crate::archive::member::Kind;
use crate::sys::{FileId, Time};

/// The files that have been packed, and have names that are still to come.
#[derive(Default)]
pub(super) struct HardLinks(HashMap<FileId, FirstName>);

struct FirstName {
    name: Box<[u8]>,
    /// The inode number may go to a new file while the tree is read, so these must match too.
    len_and_time: (u64, Time),
    names_to_come: u64,
}

impl HardLinks {
    /// Call it once a file has been packed soundly.
    pub fn remember(&mut self, source: &OpenEntry) {
        let OpenEntry { member, status, .. } = source;
        if source.has_other_names()
            && !matches!(member.kind, Kind::HardLink(_))
            && let Some(id) = status.id.clone()
        {
            let first = FirstName {
                name: member.name[..].into(),
                len_and_time: (status.len, status.modified),
                names_to_come: status.links - 1,
            };
            self.0.insert(id, first);
        }
    }

    /// The name under which the file of `source` is in the archive. After its last name, the file
    /// is forgotten.
    pub fn earlier_name(&mut self, source: &OpenEntry) -> Option<Vec<u8>> {
        let status = &source.status;
        let id = status.id.as_ref().filter(|_| source.has_other_names())?;
        let len_and_time = (status.len, status.modified);
        let first = self.0.get_mut(id).filter(|first| first.len_and_time == len_and_time)?;
        first.names_to_come -= 1;
        match first.names_to_come {
            0 => Some(self.0.remove(id)?.name.into()),
            _ => Some(first.name.to_vec()),
        }
    }
}
