//! Writes a run of small members, which is work for any thread.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::attributes::{self, lacks};
use super::rules::Rules;
use super::stage::{MemberResult, Place, StagedMember};
use crate::archive::member::{Attributes, Kind, Member};
use crate::fs::group::GroupSync;
use crate::io::Buffer;
use crate::sys::{self, Folder, Time};

const MAX_MEMBERS: usize = 64;
const MAX_FOLDERS: usize = 8;
const MAX_WEIGHT: usize = 1 << 20;
/// Fewer files than this are synced one by one. It is low because a batch is small.
const MIN_SYNCED_TOGETHER: usize = 8;

/// A file whose contents are in memory, or a symlink or a FIFO.
pub(super) struct SmallMember {
    pub member: Member,
    pub place: Place,
    /// Where its contents are among the batch's bytes.
    pub data: Range<usize>,
}

/// A folder whose members have all been seen, and which gets its attributes once they are written.
pub(super) struct FinishedFolder {
    pub name: Vec<u8>,
    pub folder: Arc<Folder>,
    pub pending: PendingAttributes,
}

/// What a folder gets once all its members are written.
pub(super) enum PendingAttributes {
    Nothing,
    Attributes(Attributes),
    /// The folder has had its attributes. Members that came later have changed its time, and its
    /// mode may have been opened up for them, so both must be put back.
    ModeAndTime(u32, Time),
}

impl PendingAttributes {
    pub fn weight(&self) -> usize {
        if let Self::Attributes(attributes) = self { attributes.weight() } else { 0 }
    }
}

impl FinishedFolder {
    pub fn finish(&self, rules: &Rules) -> Result<()> {
        let applied = match &self.pending {
            PendingAttributes::Nothing => Ok(()),
            PendingAttributes::Attributes(attributes) => self
                .folder
                .with_file(|file| Ok(attributes::apply(attributes, file, rules).result))?,
            &PendingAttributes::ModeAndTime(mode, time) => self.folder.with_file(|file| {
                let mode = lacks(sys::set_exact_mode(file, mode), "mode");
                Ok(mode.and(lacks(sys::set_time(file, time), "time")))
            })?,
        };
        rules.syncs.sync_folder(&self.folder).context("could not be synced")?;
        applied
    }
}

#[derive(Default)]
pub(super) struct WriteBatch {
    pub bytes: Buffer,
    members: Vec<SmallMember>,
    pub folders: Vec<FinishedFolder>,
    weight: usize,
    pub outcomes: Vec<(Vec<u8>, MemberResult)>,
}

impl WriteBatch {
    pub fn add(&mut self, small: SmallMember) {
        let link_len =
            if let Kind::Symlink(target) = &small.member.kind { target.len() } else { 0 };
        self.weight += small.member.name.len() + link_len + small.member.attributes.weight();
        self.members.push(small);
    }

    pub fn add_folder(&mut self, finished: FinishedFolder) {
        self.weight += finished.name.len() + finished.pending.weight();
        self.folders.push(finished);
    }

    pub fn is_full(&self) -> bool {
        self.members.len() >= MAX_MEMBERS
            || self.folders.len() >= MAX_FOLDERS
            || self.weight + self.bytes.len() >= MAX_WEIGHT
    }

    pub fn is_worth_a_thread(&self) -> bool {
        self.members.len() > 1
    }

    /// Files that need a sync wait for one of their whole file system, `most_waiting` at most.
    pub fn write(mut self, rules: &Rules, most_waiting: usize) -> Self {
        let mut waiting = Vec::new();
        for SmallMember { member, place, data } in std::mem::take(&mut self.members) {
            if member.kind != Kind::File {
                let outcome = place.special(&member.kind, &member.attributes, rules);
                self.outcomes.push((member.name, outcome));
                continue;
            }
            let staged = StagedMember::create(place, rules).and_then(|mut staged| {
                staged.write(0, &self.bytes[data], member.len)?;
                staged.finish(&member, rules).map(|()| staged)
            });
            match staged {
                Ok(staged) if staged.needs_sync && waiting.len() < most_waiting => {
                    match sys::syncable_system(&staged.file, 0) {
                        None => self.outcomes.push((member.name, staged.commit_alone())),
                        system => waiting.push((member.name, staged, system)),
                    }
                }
                staged => {
                    self.outcomes.push((member.name, staged.and_then(StagedMember::commit_alone)))
                }
            }
        }
        let files = waiting.iter().map(|(_, staged, system)| (&staged.file, *system));
        let group = GroupSync::sync(files, MIN_SYNCED_TOGETHER);
        for (name, staged, system) in waiting {
            let outcome = match group.covers(system) {
                true => staged.commit(sys::wait_until_written),
                false => staged.commit_alone(),
            };
            self.outcomes.push((name, outcome));
        }
        self
    }
}
