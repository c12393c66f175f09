//! What the names, folders and lists of a request have turned out to hold.

use std::path::{Component, Path, PathBuf};

use super::job::Job;
use super::naming::{Direction, output_name};
use super::request::Request;
use crate::fs::output::Target;
use crate::fs::stamp::Preserved;
use crate::remote;
use crate::report::failure::Failure;
use crate::sys::{self, Metadata};

/// It holds little more than names, so that a mirror can pass over a million files at little cost.
#[derive(Default)]
pub(crate) struct Inventory {
    pub inputs: Vec<Found>,
    /// The folders that the output folder needs, also those that hold no file.
    pub folders: Vec<Folder>,
    pub trees: Vec<Tree>,
    /// The places in the output folder of folders that vanished before they could be read.
    pub vanished_folders: Vec<PathBuf>,
}

pub(crate) enum Found {
    /// A name that has not been looked up yet.
    File(Box<Path>, Origin),
    /// Stdin, another descriptor, or something that is known to fail.
    Job(Box<Job>),
}

/// How an input was found, which decides its place in the output folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// An argument keeps only its own name.
    Named,
    /// A name in a list keeps its whole path.
    Listed,
    /// What a walk has met keeps its path from the top of the tree that has this index.
    Walked(u32),
}

/// A folder in the output folder.
#[derive(Clone)]
pub(crate) struct Folder {
    pub path: PathBuf,
    pub origin: Origin,
    /// The time and the mode of the folder that it mirrors.
    pub stamp: Option<Preserved>,
    pub is_mount_point: bool,
    /// Whether the walk has looked at all that is in it, which a filter may prevent.
    pub is_entered: bool,
}

/// A folder that was walked.
pub(crate) struct Tree {
    pub source: PathBuf,
    /// Where its outputs go, if that is not beside their inputs.
    pub mirror: Option<PathBuf>,
    pub is_listed: bool,
}

impl Inventory {
    /// The place of `path` in `output_folder`, still under the input's own name.
    pub fn mirrored(
        &self,
        path: &Path,
        origin: Origin,
        output_folder: Option<&Path>,
    ) -> Option<PathBuf> {
        match origin {
            Origin::Named => Some(output_folder?.join(path.file_name().unwrap_or_default())),
            Origin::Listed => {
                let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
                Some(output_folder?.join(names.collect::<PathBuf>()))
            }
            Origin::Walked(index) => {
                let Tree { source, mirror, .. } = &self.trees[index as usize];
                Some(mirror.as_ref()?.join(path.strip_prefix(source).ok()?))
            }
        }
    }

    /// Where the output of an input goes. It reads nothing.
    pub fn target(
        &self,
        path: &Path,
        origin: Origin,
        request: &Request,
    ) -> Result<Target, Failure> {
        if !request.derives_names() {
            return Ok(request.naming.destination.target());
        }
        let mirrored = self.mirrored(path, origin, request.output_folder());
        let stem = mirrored.as_deref().unwrap_or(path);
        output_name(stem, request.naming.direction, request.naming.is_compressed)
            .map(Target::Derived)
    }

    /// Looks an input up, and names its output.
    pub fn job(&self, found: &Found, request: &Request) -> Job {
        let (path, origin) = match found {
            Found::Job(job) => {
                return Job { target: request.naming.destination.target(), ..(**job).clone() };
            }
            Found::File(path, origin) => (path, *origin),
        };
        if origin == Origin::Named && remote::is_remote(path) {
            // Its output is named after it, and goes in the current folder.
            let job = Job::of_remote(path.to_path_buf());
            return match self.target(Path::new(&remote::file_name(path)), origin, request) {
                Ok(target) => Job { target, ..job },
                Err(failure) => job.refused(failure),
            };
        }
        let metadata = sys::metadata(path);
        let is_folder = metadata.as_ref().is_ok_and(Metadata::is_dir);
        let mut job = request.selection.job(path.to_path_buf(), metadata);
        if is_folder && request.naming.direction == Direction::Encrypt {
            let hint =
                "`aegisx pack` makes one archive of it, and --recursive takes each file in it";
            job.obstacle = job.obstacle.map(|refusal| refusal.hint(hint));
        }
        match self.target(path, origin, request) {
            Ok(target) => Job { target, ..job },
            Err(failure) => job.refused(failure),
        }
    }
}
