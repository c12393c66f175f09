//! The files that an archive must not hold: itself, and the earlier archives that it replaces.

use std::path::Path;

use crate::companion::{NamedCompanions, is_written_by_aegisx};
use crate::fs::identity::{FileMap, Identity};
use crate::fs::incomplete;
use crate::fs::leftovers::is_temporary;
use crate::fs::output::Output;
use crate::fs::paths::folder_of;
use crate::sys::{self, FileId, Metadata};

#[derive(Default)]
pub(super) struct OwnFiles {
    /// The outputs of this run.
    written: Vec<Written>,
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
            if let Some(Ok(at_start)) = output.file().map(sys::metadata_of) {
                files.written.push(Written { at_start, is_staged: output.staged().is_some() });
            }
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

    /// Whether the regular file at `path`, which has this `metadata`, is one of them.
    pub fn contains(&self, path: &Path, metadata: &Metadata) -> bool {
        self.written.iter().any(|output| output.is(path, metadata))
            || self.replaced.get_by_name(path).is_some()
    }
}

struct Written {
    at_start: Metadata,
    /// Whether it has a temporary name, or none. Otherwise the shell has opened it, under any name.
    is_staged: bool,
}

impl Written {
    /// The inode number is not enough: an overlay shows the files of two Btrfs subvolumes with the
    /// same numbers.
    fn is(&self, path: &Path, metadata: &Metadata) -> bool {
        if FileId::of(metadata).is_none_or(|id| Some(id) != FileId::of(&self.at_start)) {
            return false;
        }
        match self.is_staged {
            true => path.file_name().is_some_and(is_temporary),
            false => {
                metadata.created().ok() == self.at_start.created().ok()
                    && sys::change_time(metadata) >= sys::change_time(&self.at_start)
            }
        }
    }
}
