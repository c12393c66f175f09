//! What the command line decides for all the outputs of a run.

use std::io;
use std::path::{Path, PathBuf};

use crate::fs::staged::Durability;
use crate::sys::Metadata;

/// Says whether the existing file at this path may be replaced.
pub(crate) type MayReplace = fn(&Path, &Metadata) -> io::Result<bool>;

#[derive(Clone, Default)]
pub(crate) struct OutputOptions {
    /// Whether an output may replace an existing file.
    pub force: bool,
    /// Narrows `force` to the files that this function accepts. `--update` uses it to spare the
    /// files that aegisx did not write.
    pub may_replace: Option<MayReplace>,
    pub durability: Durability,
    /// `--preserve`, which needs every output to be a regular file.
    pub preserves: bool,
    /// `--rm`, which needs the same.
    pub removes_inputs: bool,
    /// Whether the hint for an output that already exists mentions `--update`.
    pub suggests_update: bool,
    /// Whether the missing folders above an output are created, as under `--output-dir`.
    pub make_folders: bool,
    /// A folder that gets mode 0700 if this run creates it.
    pub private_folder: Option<PathBuf>,
}
