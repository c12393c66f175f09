//! What `--update` adds to a plan.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::gather::Request;
use super::{Direction, Job, Plan};
use crate::cli::args::{Destination, Inputs};
use crate::companion::{Companion, Kind};
use crate::fs::identity::folded_hash;
use crate::fs::output::{Target, shared_output};
use crate::fs::paths::folder_of;
use crate::fs::rights::Rights;
use crate::mirror::update::{Current, Update, may_be_one};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys;

impl Plan {
    /// It has no job for an input whose output is up to date.
    pub fn to_update(
        inputs: &Inputs,
        direction: Direction,
        destination: &Destination,
        update: &Update,
        reporter: &Reporter,
    ) -> Result<Self> {
        if inputs.reads_stdin() {
            return Err(Failure::usage("--update needs files, and stdin is none").into());
        }
        let request = Request::to_convert(inputs, direction, destination, reporter)?;
        let mut plan = Request { update: Some(update), ..request }.gather()?;
        plan.updates = true;
        plan.warn_if_empty(inputs, reporter);
        plan.refuse_shared_outputs();
        plan.refuse_outputs_that_are_one(reporter);
        Ok(plan)
    }

    /// Two inputs with one output would take turns at it from night to night, or both pass for
    /// stored. On some file systems `a` and `A` are such a pair.
    fn refuse_outputs_that_are_one(&mut self, reporter: &Reporter) {
        let mut outputs: Vec<_> = (self.output_paths().enumerate())
            .filter_map(|(index, path)| Some((folded_hash(path?), index, path?)))
            .collect();
        outputs.sort_unstable_by_key(|&(hash, index, _)| (hash, index));
        let mut shared = Vec::new();
        for alike in outputs.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
            let mut distinct: Vec<(usize, &Path)> = Vec::new();
            for &(_, index, path) in alike {
                match distinct.iter().find(|(_, other)| may_be_one(path, other)) {
                    Some(&(other, _)) => shared.extend([index, other]),
                    None => distinct.push((index, path)),
                }
            }
            if let [(_, a), (_, b), ..] = distinct[..]
                && sys::is_cloud_mount(folder_of(a))
            {
                let (a, b) = (show(a), show(b));
                reporter.warn(format_args!(
                    "{a}: this cloud's server may take it and {b} for one file"
                ));
            }
        }
        shared.sort_unstable();
        shared.dedup();
        self.refuse_outputs(shared, &shared_output());
    }

    /// `indices` rise, and count as in [`Self::output_paths`].
    fn refuse_outputs(&mut self, indices: Vec<usize>, failure: &Failure) {
        let planned = self.jobs.len();
        for index in indices.into_iter().rev() {
            match index.checked_sub(planned) {
                None => self.jobs[index].refuse_output(failure.clone()),
                Some(index) => {
                    let name = show(self.current.swap_remove(index).output);
                    let mut job = Job::unnamed(name, &Destination::default());
                    job.refuse(failure.clone());
                    self.jobs.push(job);
                }
            }
        }
    }

    /// That of each job, if its name is derived, and then those that are up to date.
    fn output_paths(&self) -> impl Iterator<Item = Option<&Path>> {
        let current = self.current.iter().map(|current| Some(current.output.as_path()));
        self.jobs.iter().map(Job::derived_output).chain(current)
    }

    /// Waits until any further write to an input will show in its time. That is a few seconds at most,
    /// and only for an input that has just been written, with a file system that rounds times.
    pub fn outwait_coarse_times(&self) {
        let mut newest = HashMap::new();
        for job in self.jobs.iter().filter(|_| self.preserves) {
            let (Target::Derived(path) | Target::Named(path)) = &job.target else { continue };
            if let Some(stamp) = job.stamp.filter(|stamp| stamp.is_recent()) {
                newest.entry(folder_of(path)).or_insert_with(Vec::new).push(stamp);
            }
        }
        let waits =
            newest.iter().flat_map(|(folder, all)| all.iter().map(|it| it.doubt_left(folder)));
        std::thread::sleep(waits.max().unwrap_or_default());
    }
}

impl Current {
    /// Gives the output its input's new rights, and keeps its companions as private. Says whether the
    /// file system has modes.
    pub fn pass_on(&self, rights: Rights) -> std::io::Result<bool> {
        if !rights.give_at(&self.output)? {
            return Ok(false);
        }
        let places = Kind::ALL.map(|kind| (kind, kind.beside(&self.output)));
        for Companion { path, .. } in Companion::own(&self.output, places) {
            let own = sys::mode_of(&sys::metadata(&path)?).unwrap_or_default();
            rights.for_companion(own).give_at(&path)?;
        }
        Ok(true)
    }
}
