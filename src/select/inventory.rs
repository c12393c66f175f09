//! What the names, folders and lists of a request have turned out to hold.

use std::path::{Path, PathBuf};

use super::job::Job;
use super::naming::{Direction, output_name};
use super::request::Request;
use crate::fs::output::Target;
use crate::fs::stamp::Stamp;
use crate::sys::{self, Metadata};

/// Only names have been read for it, so that a mirror can pass over most files at little cost.
#[derive(Default)]
pub(crate) struct Inventory {
    pub inputs: Vec<Found>,
    /// The folders that the output folder needs, also those that hold no file.
    pub folders: Vec<Folder>,
    pub trees: Vec<Tree>,
}

pub(crate) enum Found {
    /// A name that has not been looked up yet.
    File {
        path: PathBuf,
        /// Its place in the output folder, still under the input's own name.
        mirrored: Option<PathBuf>,
    },
    /// Stdin, another descriptor, or something that is known to fail.
    Job(Box<Job>),
}

/// A folder in the output folder.
pub(crate) struct Folder {
    pub path: PathBuf,
    /// The time and the mode of the folder that it mirrors.
    pub stamp: Option<Stamp>,
}

/// A folder that was walked, and where its outputs go.
pub(crate) struct Tree {
    pub source: PathBuf,
    pub mirror: PathBuf,
    pub has_files: bool,
    /// Whether it is the only one, and so is mirrored into the output folder itself.
    pub is_alone: bool,
}

impl Found {
    /// The path from which its output's name is made, by adding or removing an extension.
    pub fn stem(&self) -> Option<&Path> {
        match self {
            Self::File { path, mirrored } => Some(mirrored.as_ref().unwrap_or(path)),
            Self::Job(_) => None,
        }
    }

    /// Looks the input up, and names its output.
    pub fn into_job(self, request: &Request) -> Job {
        let Request { selection, naming, .. } = request;
        let derived = (self.stem().filter(|_| request.derives_names()))
            .map(|stem| output_name(stem, naming.direction, naming.is_compressed));
        let mut job = match self {
            Self::Job(job) => *job,
            Self::File { path, .. } => {
                let metadata = sys::metadata(&path);
                let is_folder = metadata.as_ref().is_ok_and(Metadata::is_dir);
                let mut job = selection.job(path, metadata);
                if is_folder && naming.direction == Direction::Encrypt {
                    let hint = "`aegisx pack` makes one archive of it, and --recursive takes each file in it";
                    job.obstacle = job.obstacle.map(|refusal| refusal.hint(hint));
                }
                job
            }
        };
        job.target = match derived {
            None => naming.destination.target(),
            Some(Ok(path)) => Target::Derived(path),
            Some(Err(failure)) => return job.refused(failure),
        };
        job
    }
}
