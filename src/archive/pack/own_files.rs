//! The files that an archive must not hold: itself, and the earlier archives that it replaces.

use std::path::Path;

use crate::fs::identity::FileMap;
use crate::sys::FileId;

#[derive(Default)]
pub(crate) struct OwnFiles {
    /// The outputs of this run.
    pub written: Vec<FileId>,
    /// The outputs of earlier runs. These count only under their own names, and not as hard links.
    pub replaced: FileMap<()>,
}

impl OwnFiles {
    pub fn contains(&self, path: &Path, id: Option<&FileId>) -> bool {
        id.is_some_and(|id| self.written.contains(id)) || self.replaced.get_by_name(path).is_some()
    }
}
