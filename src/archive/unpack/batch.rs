//! Writes a run of small members, which is work for any thread.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::attributes::{self, lacks};
use super::rules::Rules;
use super::stage::{Outcome, Place, Staged};
use crate::archive::buffer::Buffer;
use crate::archive::member::{Attributes, Kind, Member};
use crate::sys::{self, Folder, Time};

const MAX_MEMBERS: usize = 64;
const MAX_FOLDERS: usize = 8;
const MAX_WEIGHT: usize = 1 << 20;
/// Fewer files than this are synced one by one: a sync of the file system also waits for others' data.
const MIN_SYNCED_TOGETHER: usize = 8;

pub(super) struct Job {
    pub member: Member,
    pub place: Place,
    /// Among the batch's bytes.
    pub data: Range<usize>,
}

/// A folder whose members have all been seen, and which gets its attributes once they are written.
pub(super) struct Left {
    pub name: Vec<u8>,
    pub folder: Arc<Folder>,
    pub due: Due,
}

/// What a folder gets when it is left.
pub(super) enum Due {
    Nothing,
    Attributes(Attributes),
    /// It has had its attributes, but new members have changed its time, and needed its mode changed.
    ModeAndTime(u32, Time),
}

impl Due {
    pub fn weight(&self) -> usize {
        if let Self::Attributes(attributes) = self { attributes.weight() } else { 0 }
    }
}

impl Left {
    pub fn finish(&self, rules: &Rules) -> Result<()> {
        let applied = match &self.due {
            Due::Nothing => Ok(()),
            Due::Attributes(attributes) => self
                .folder
                .with_file(|file| Ok(attributes::apply(attributes, file, rules).result))?,
            &Due::ModeAndTime(mode, time) => self.folder.with_file(|file| {
                let mode = lacks(sys::set_exact_mode(file, mode), "mode");
                Ok(mode.and(lacks(sys::set_time(file, time), "time")))
            })?,
        };
        rules.syncs.sync_folder(&self.folder).context("could not be synced")?;
        applied
    }
}

#[derive(Default)]
pub(super) struct Batch {
    pub bytes: Buffer,
    jobs: Vec<Job>,
    pub folders: Vec<Left>,
    weight: usize,
    pub outcomes: Vec<(Vec<u8>, Outcome)>,
}

impl Batch {
    pub fn add(&mut self, job: Job) {
        let link_len = if let Kind::Symlink(target) = &job.member.kind { target.len() } else { 0 };
        self.weight += job.member.name.len() + link_len + job.member.attributes.weight();
        self.jobs.push(job);
    }

    pub fn add_folder(&mut self, left: Left) {
        self.weight += left.name.len() + left.due.weight();
        self.folders.push(left);
    }

    pub fn is_full(&self) -> bool {
        self.jobs.len() >= MAX_MEMBERS
            || self.folders.len() >= MAX_FOLDERS
            || self.weight + self.bytes.len() >= MAX_WEIGHT
    }

    pub fn is_worth_a_thread(&self) -> bool {
        self.jobs.len() > 1
    }

    pub fn write(mut self, rules: &Rules, most_waiting: usize) -> Self {
        let (mut waiting, mut system) = (Vec::new(), None);
        for Job { member, place, data } in std::mem::take(&mut self.jobs) {
            if member.kind != Kind::File {
                let outcome = place.special(&member.kind, &member.attributes, rules);
                self.outcomes.push((member.name, outcome));
                continue;
            }
            let stage = || {
                let mut staged = Staged::create(place, rules)?;
                staged.write(0, &self.bytes[data], member.len)?;
                staged.finish(&member, rules).map(|()| staged)
            };
            let mut can_wait = |staged: &Staged| {
                let own = sys::syncable_system(&staged.file, 0);
                own.is_some() && own == *system.get_or_insert(own)
            };
            match stage() {
                Ok(staged)
                    if staged.needs_sync && waiting.len() < most_waiting && can_wait(&staged) =>
                {
                    waiting.push((member.name, staged));
                }
                staged => {
                    let outcome = staged.and_then(Staged::commit_alone);
                    self.outcomes.push((member.name, outcome));
                }
            }
        }
        let are_synced =
            waiting.len() >= MIN_SYNCED_TOGETHER && sys::sync_system_of(&waiting[0].1.file).is_ok();
        let commit = |staged: Staged| match are_synced {
            true => staged.commit(sys::wait_until_written),
            false => staged.commit_alone(),
        };
        self.outcomes.extend(waiting.into_iter().map(|(name, staged)| (name, commit(staged))));
        self
    }
}
