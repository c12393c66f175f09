//! What the user wants left out of the folders that are walked.

use std::io::Read;
use std::path::Path;

use super::exclude::{Excludes, Glob};
use crate::companion::open_regular;

/// The file that marks a folder as a cache (<https://bford.info/cachedir/>), and how it must start.
pub(crate) const CACHE_TAG: &str = "CACHEDIR.TAG";
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

#[derive(Clone, Default)]
pub(crate) struct Filter {
    /// `--exclude` and `--exclude-from`
    pub globs: Vec<Glob>,
    /// `--exclude-caches`
    pub skips_caches: bool,
    /// `--one-file-system`
    pub stays_on_one_system: bool,
}

/// How much a walk takes of a folder that no glob excludes. The folder itself is always taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    All,
    /// As in tar, a cache keeps its tag, so that it is still one after a restore.
    OnlyCacheTag,
    /// It is on another file system.
    Nothing,
}

impl Filter {
    pub fn excludes(&self) -> Excludes<'_> {
        Excludes(&self.globs)
    }

    /// `is_on_other_system` compares `folder` with the top of its tree.
    pub fn contents_of(&self, folder: &Path, is_on_other_system: bool) -> Contents {
        if self.stays_on_one_system && is_on_other_system {
            Contents::Nothing
        } else if self.skips_caches && is_cache(folder) {
            Contents::OnlyCacheTag
        } else {
            Contents::All
        }
    }
}

fn is_cache(folder: &Path) -> bool {
    let Ok(Some(mut tag)) = open_regular(&folder.join(CACHE_TAG)) else { return false };
    let mut start = [0; CACHE_SIGNATURE.len()];
    tag.read_exact(&mut start).is_ok() && start == CACHE_SIGNATURE
}
