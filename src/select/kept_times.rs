//! Keeps the times in a mirror while a run changes its files or their companions.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::job::Job;
use super::plan::Plan;
use super::writable::WritableFolders;
use crate::fs::paths::{folder_of, followed};
use crate::fs::stamp::Preserved;
use crate::mirror_record::Mirrors;
use crate::report::Reporter;
use crate::sys;

/// The times of a mirror's files and folders are its only record of their sources' times. Any other
/// file must get a new time when it changes, or rsync would not pass the change on.
///
/// The folders get their times back when this is dropped. Until then, their owner may write to them.
pub(crate) struct KeptTimes<'a> {
    is_asked: bool,
    in_mirrors: HashSet<&'a Path>,
    folders: Vec<(PathBuf, Preserved)>,
    writable: WritableFolders,
}

impl<'a> KeptTimes<'a> {
    /// `is_asked` is `--preserve`, which treats every file as if it were part of a mirror.
    pub fn of_files(plan: &'a Plan, is_asked: bool, mirrors: &Mirrors) -> Self {
        let paths =
            plan.jobs.iter().filter(|job| job.size.is_some()).filter_map(|job| job.path.as_deref());
        let in_mirrors =
            paths.filter(|path| !is_asked && mirrors.path_of(path).is_some()).collect();
        Self { is_asked, in_mirrors, folders: Vec::new(), writable: WritableFolders::default() }
    }

    /// For a run that will make, rename or remove files beside those of `plan`.
    pub fn and_folders(mut self, plan: &Plan) -> Self {
        let paths =
            plan.jobs.iter().filter(|job| self.covers(job)).filter_map(|job| job.path.as_deref());
        let folders: BTreeSet<_> =
            paths.map(|path| folder_of(&followed(path)).to_owned()).collect();
        for folder in folders {
            self.writable.add(&folder);
            let time = sys::metadata(&folder).ok().as_ref().and_then(Preserved::of);
            self.folders.extend(time.map(|time| (folder, time)));
        }
        self
    }

    /// Whether the input of `job` keeps its time.
    pub fn covers(&self, job: &Job) -> bool {
        self.is_asked || job.path.as_deref().is_some_and(|path| self.in_mirrors.contains(path))
    }

    /// For a run that changes files, since a copy that goes by times and sizes would miss that.
    pub fn tell_how_to_copy(&self, reporter: &Reporter) {
        if !self.in_mirrors.is_empty() {
            reporter.note(
                "a mirror's files keep their times, so update any copy of it with --checksum",
            );
        }
    }
}

impl Drop for KeptTimes<'_> {
    fn drop(&mut self) {
        // The next night sets the time of a folder that refuses it now.
        for (folder, time) in &self.folders {
            if !sys::metadata(folder).is_ok_and(|now| now.modified().ok() == Some(time.time)) {
                let _ = sys::open_to_sync(folder).map(|folder| time.put_time_on(&folder));
            }
        }
    }
}
