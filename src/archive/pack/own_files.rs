//! The files that an archive must not hold: itself, and the earlier archives that it replaces.

use std::path::Path;

use crate::companion::{NamedCompanions, is_written_by_aegisx};
use crate::fs::identity::{FileMap, Identity};
use crate::fs::incomplete;
use crate::fs::output::Output;
use crate::fs::paths::folder_of;
use crate::sys::{self, FileId};

#[derive(Default)]
pub(super) struct OwnFiles {
    /// The outputs of this run.
    written: Vec<FileId>,
    /// The outputs of earlier runs. These count only under their own names, and not as hard links.
    replaced: FileMap<()>,
}

impl OwnFiles {
    pub fn of_outputs<'a>(
        named: &NamedCompanions,
        outputs: impl Iterator<Item = &'a Output>,
    ) -> Self {
        let mut files = Self::default();
        for output in outputs {
            files
                .written
                .extend(sys::metadata_of(output.file()).ok().and_then(|it| FileId::of(&it)));
            if let Some(staged) = output.staged() {
                files.add_earlier_outputs(named, &staged.path);
            }
        }
        files
    }

    /// Adds what aegisx has written at `path`, the incomplete archives beside it, and their companions. Any
    /// other file there is packed before it is replaced.
    pub fn add_earlier_outputs(&mut self, named: &NamedCompanions, path: &Path) {
        let companions = named.of(path).own().into_iter().map(|companion| companion.path);
        let beside = std::fs::read_dir(folder_of(path)).into_iter().flatten().flatten();
        let incomplete = (beside.map(|entry| path.with_file_name(entry.file_name())))
            .filter(|other| incomplete::is_name_for(path, other))
            .flat_map(|other| [other.with_added_extension("parity"), other]);
        for path in companions.chain([path.to_owned()]).chain(incomplete) {
            if let Ok(metadata) = sys::metadata(&path)
                && is_written_by_aegisx(&path, &metadata).unwrap_or(false)
            {
                self.replaced.insert(&Identity::at(&path, &metadata), ());
            }
        }
    }

    pub fn contains(&self, path: &Path, id: Option<&FileId>) -> bool {
        id.is_some_and(|id| self.written.contains(id)) || self.replaced.get_by_name(path).is_some()
    }
}
