//! Compares a run of small members, which is work for any thread.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::change::{Aspect, Aspects};
use super::metadata::{Look, Rules, look};
use crate::archive::member::{Kind, Member};
use crate::io::Buffer;
use crate::sys::Folder;

const MAX_MEMBERS: usize = 128;
/// Each stays open until the batch is done.
const MAX_FOLDERS: usize = 8;
const MAX_WEIGHT: usize = 1 << 20;

/// What has come of comparing one member.
pub(super) enum Outcome {
    Absent,
    /// The tree has the name. With no aspects, it is the same.
    Present(Aspects),
    /// A hard link is one file with the member of this name, and so differs as that does.
    SameFileAs(Vec<u8>),
    Failed(anyhow::Error),
}

impl Outcome {
    pub fn of(result: io::Result<Option<Aspects>>) -> Self {
        result.map_or_else(
            |error| Self::Failed(error.into()),
            |it| it.map_or(Self::Absent, Self::Present),
        )
    }
}

pub(super) enum Work {
    Done(Outcome),
    /// The folder that should hold the member, and where its data is among the batch's bytes.
    Compare(Arc<Folder>, Range<usize>),
}

#[derive(Default)]
pub(super) struct Batch {
    pub bytes: Buffer,
    scratch: Buffer,
    waiting: Vec<(Member, Work)>,
    folders: Vec<Arc<Folder>>,
    weight: usize,
    /// The members, in the archive's order, once [`Self::compare`] has run.
    pub outcomes: Vec<(Member, Outcome)>,
}

impl Batch {
    pub fn add(&mut self, member: Member, work: Work) {
        if let Work::Compare(folder, _) = &work
            && !self.folders.iter().any(|other| Arc::ptr_eq(other, folder))
        {
            self.folders.push(Arc::clone(folder));
        }
        let link_len = match &member.kind {
            Kind::Symlink(target) | Kind::HardLink(target) => target.len(),
            _ => 0,
        };
        self.weight += member.name.len() + link_len + member.attributes.weight();
        self.waiting.push((Member { extents: None, ..member }, work));
    }

    pub fn is_full(&self) -> bool {
        self.waiting.len() >= MAX_MEMBERS
            || self.folders.len() >= MAX_FOLDERS
            || self.weight + self.bytes.len() >= MAX_WEIGHT
    }

    /// Fills in the outcomes, and leaves the rest of the batch empty, to be used again.
    pub fn compare(mut self, rules: Rules) -> Self {
        for (member, work) in self.waiting.drain(..) {
            let outcome = match work {
                Work::Done(outcome) => outcome,
                Work::Compare(folder, data) => Outcome::of(compare(
                    &member,
                    &folder,
                    &self.bytes[data],
                    &mut self.scratch,
                    rules,
                )),
            };
            self.outcomes.push((member, outcome));
        }
        self.bytes.clear();
        self.folders.clear();
        self.weight = 0;
        self
    }
}

fn compare(
    member: &Member,
    folder: &Folder,
    data: &[u8],
    scratch: &mut Buffer,
    rules: Rules,
) -> io::Result<Option<Aspects>> {
    let Some(Look { mut differences, contents }) = look(member, folder, rules)? else {
        return Ok(None);
    };
    if let Some(mut contents) = contents {
        contents.compare(0, data, scratch)?;
        differences.add_if(Aspect::Contents, !contents.finish(scratch)?);
    }
    Ok(Some(differences))
}
