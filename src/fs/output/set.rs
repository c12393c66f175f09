//! A file and its companions, which are committed together.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Output;
use crate::fs::paths::followed;

type Precondition<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;
type FindStale<'a> = Box<dyn FnOnce(&Path) -> Vec<StaleFile> + Send + 'a>;

/// Finished outputs that belong together, and the old files that they make useless.
///
/// All of a set's renames and removals happen under one lock on the name of its file. So two runs
/// never leave the file of one with the companion of the other.
pub(crate) struct OutputSet<'a> {
    /// The file that the companions belong to, if it exists already and is not among `outputs`.
    pub(super) existing_file: Option<PathBuf>,
    /// The new file, if there is one, and then the companions.
    pub(super) outputs: Vec<Output>,
    pub(super) has_new_file: bool,
    pub(super) precondition: Option<Precondition<'a>>,
    pub(super) find_stale: Option<FindStale<'a>>,
    pub(super) stale_if_new: Vec<StaleFile>,
}

/// A file that was of use only with the file that a set replaces.
pub(crate) struct StaleFile {
    pub path: PathBuf,
    /// What the warning about its removal calls it, as in "signature". With none it goes silently.
    pub noun: Option<&'static str>,
}

impl<'a> OutputSet<'a> {
    /// A new file with its new companions. An error about the file itself does not name it.
    pub fn new(file: Output, companions: Vec<Output>) -> Self {
        let outputs = [file].into_iter().chain(companions).collect();
        Self { has_new_file: true, ..Self::for_existing(None, outputs) }
    }

    /// New companions for the existing `file`, which has no path if it is a pipe. An error names
    /// the companion.
    pub fn for_existing(file: Option<&Path>, companions: Vec<Output>) -> Self {
        Self {
            existing_file: file.map(followed),
            outputs: companions,
            has_new_file: false,
            precondition: None,
            find_stale: None,
            stale_if_new: Vec::new(),
        }
    }

    /// Commits the set only if `check` succeeds. It is called under the lock, just before the renames.
    pub fn only_if(self, check: impl FnOnce() -> Result<()> + Send + 'a) -> Self {
        Self { precondition: Some(Box::new(check)), ..self }
    }

    /// If the new file replaces an old one, `find` is called with its path, under the lock and
    /// before the renames. The files that it returns are removed after them, in order, except for
    /// protected files and those whose names the set itself has taken.
    pub fn removing(self, find: impl FnOnce(&Path) -> Vec<StaleFile> + Send + 'a) -> Self {
        Self { find_stale: Some(Box::new(find)), ..self }
    }

    /// The files to remove if the new file replaces none: the companions of a file that is gone.
    pub fn removing_if_new(self, stale_if_new: Vec<StaleFile>) -> Self {
        Self { stale_if_new, ..self }
    }
}

impl From<Output> for OutputSet<'_> {
    fn from(file: Output) -> Self {
        Self::new(file, Vec::new())
    }
}
