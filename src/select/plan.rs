//! All that a run will work on, settled before any of it is touched.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::inventory::{Folder, Inventory};
use super::job::Job;
use super::naming::{Direction, Naming};
use super::request::{Purpose, Request};
use super::selection::Selection;
use crate::fs::output::shared_output;
use crate::report::Reporter;

pub(crate) struct Plan {
    pub jobs: Vec<Job>,
    /// The folders to make in the output folder, each after its parent.
    pub folders: Vec<Folder>,
}

impl Plan {
    /// For a command that reads aegisx files, and gives them no outputs. It has at least one job.
    pub fn to_read(selection: &Selection, reporter: &Reporter) -> Result<Self> {
        let (naming, purpose) = (&Naming::default(), Purpose::Read);
        Self::of(Request { selection, naming, purpose, skipped_companions: &[], reporter })
    }

    pub fn of(request: Request) -> Result<Self> {
        let inventory = Inventory::gather(request)?;
        let jobs: Vec<_> =
            inventory.inputs.iter().map(|found| inventory.job(found, &request)).collect();
        let mut folders = inventory.folders;
        if request.naming.direction == Direction::Decrypt {
            drop_folders_in_the_way(&mut folders, &jobs);
        }
        Ok(Self::new(jobs, folders))
    }

    /// Jobs that would share an output are refused, all of them.
    pub fn new(jobs: Vec<Job>, mut folders: Vec<Folder>) -> Self {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let outputs: Vec<_> = jobs.iter().map(|job| job.derived_output().map(absolute)).collect();
        let mut users = HashMap::<&PathBuf, usize>::new();
        outputs.iter().flatten().for_each(|output| *users.entry(output).or_default() += 1);
        let judged = jobs.into_iter().zip(&outputs).map(|(job, output)| match output {
            Some(output) if users[output] > 1 => job.with_output_refused(shared_output()),
            _ => job,
        });
        folders.sort_by(|a, b| a.path.cmp(&b.path));
        Self { jobs: judged.collect(), folders }
    }

    pub fn single(job: Job) -> Self {
        Self { jobs: vec![job], folders: Vec::new() }
    }

    /// The same plan for a run that reads only `range` of each input.
    pub fn narrowed_to(self, range: &Range<u64>) -> Self {
        let narrowed = |size: u64| size.min(range.end).saturating_sub(range.start);
        let jobs = self.jobs.into_iter().map(|job| Job { size: job.size.map(narrowed), ..job });
        Self { jobs: jobs.collect(), ..self }
    }

    /// The bytes of all the inputs, unless one of them is a pipe or a device.
    pub fn total_size(&self) -> Option<u64> {
        let mut runnable = self.jobs.iter().filter(|job| job.obstacle.is_none());
        runnable.try_fold(0, |total, job| Some(job.size?.saturating_add(total)))
    }
}

/// When a source's folder has become a file, its mirror may keep the folder for another program's
/// file. A restore has nothing to put in that folder, and needs its name for the file.
fn drop_folders_in_the_way(folders: &mut Vec<Folder>, jobs: &[Job]) {
    let outputs: HashSet<_> = jobs.iter().filter_map(Job::derived_output).collect();
    let is_needed =
        |folder: &Path| outputs.iter().any(|it| *it != folder && it.starts_with(folder));
    let clashing =
        folders.iter().map(|folder| &folder.path).filter(|it| outputs.contains(it.as_path()));
    let in_the_way: Vec<_> = clashing.filter(|folder| !is_needed(folder)).cloned().collect();
    folders.retain(|folder| !in_the_way.iter().any(|it| folder.path.starts_with(it)));
}
