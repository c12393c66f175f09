//! Compares an archive with a tree. People delete the tree on the strength of this, so whatever
//! cannot be compared is an error.
//!
//! This thread reads the archive and opens folders, and workers read the files. Afterwards the
//! packed folders are listed, to find what has been added.

mod added;
mod batch;
mod change;
mod content;
mod findings;
mod metadata;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use self::added::{OwnFiles, Search};
use self::batch::{Batch, Outcome, Work};
pub(crate) use self::change::Change;
use self::change::{Aspect, Aspects};
use self::content::Contents;
use self::findings::{Findings, Line};
use self::metadata::{Look, Rules, look};
use super::cursor::{Cursor, Found};
use super::index::{Everything, Facts};
use super::member::{Kind, Member, ReadFault, WAS_UNREADABLE, ancestors, normalized, shown, split};
use super::open_files;
use super::read::{ArchiveOptions, OpenArchive, with_archive};
use super::reader::Members;
use super::unpack::check_name;
use crate::io::Buffer;
use crate::report::names::show;
use crate::select::exclude::Glob;
use crate::setup::Setup;
use crate::sys::{self, Folder};
use crate::work::{OrderedQueue, Task};

/// A larger file is compared a piece at a time, while the next is decrypted.
const MAX_SMALL_LEN: u64 = 256 << 10;
const PIECE_LEN: usize = 1 << 20;

pub(crate) struct DiffOptions {
    /// The folder in which the archive's names start.
    pub folder: PathBuf,
    /// Whether only metadata is compared.
    pub is_quick: bool,
    pub ignored: Vec<Glob>,
    pub line: Line,
}

/// Prints the differences. They are counted as a failure, as is each member that cannot be compared.
pub(crate) fn diff(archive: ArchiveOptions, options: &DiffOptions, setup: &Setup) -> Result<()> {
    let own_files = OwnFiles::of(&archive);
    let verb = (!options.is_quick).then_some("comparing");
    with_archive(
        archive,
        verb,
        setup,
        |OpenArchive { name: archive, mut members, shortfall, .. }| {
            shortfall.last().inspect(|summary| setup.reporter.warn(summary));
            let (top, facts) = (&options.folder, members.facts());
            let mut run = Comparison {
                archive,
                members,
                rules: Rules {
                    is_quick: options.is_quick,
                    has_coarse_times: facts.is_none(),
                    is_root: sys::is_root(),
                },
                has_facts: facts.is_some(),
                cursor: open_cursor(top, facts.as_ref())?,
                originals: open_cursor(top, facts.as_ref())?,
                batch: Batch::default(),
                tasks: OrderedQueue::new(open_files::pool(setup.threads)),
                free: Vec::new(),
                buffers: Default::default(),
                findings: Findings::new(options.line, &options.ignored, &setup.reporter),
                folders: BTreeSet::new(),
                unpacked_parents: BTreeSet::new(),
                has_lost_members: false,
            };
            let ended = run.compare_members();
            run.settle()?;
            let Comparison {
                mut findings,
                cursor,
                folders,
                unpacked_parents,
                has_lost_members,
                ..
            } = run;
            match ended {
                Err(error) => setup.reporter.error(&error),
                // What is missing from a damaged archive may have been in it.
                Ok(()) if has_lost_members => {}
                Ok(()) => {
                    let mut search = Search::new(top, cursor, facts, own_files, &mut findings);
                    search.warn_of_neighbours(&unpacked_parents);
                    search.run(folders)?;
                }
            }
            findings.print()
        },
    )
}

/// `pack` followed the symlinks on the way to the paths that it was given, so this cursor does too.
fn open_cursor(top: &Path, facts: Option<&Facts>) -> Result<Cursor> {
    let mut cursor = Cursor::open(top).with_context(|| show(top))?;
    for folder in facts.iter().flat_map(|facts| &facts.folders) {
        cursor.followed.extend(ancestors(&folder.name).skip(1).map(<[u8]>::to_vec));
    }
    Ok(cursor)
}

struct Comparison<'a> {
    archive: &'a str,
    members: Members<'a>,
    rules: Rules,
    /// Whether the archive says which paths were packed.
    has_facts: bool,
    cursor: Cursor,
    /// For the members that hard links lead to, which lie elsewhere in the tree.
    originals: Cursor,
    /// The batch that is being filled.
    batch: Batch,
    tasks: OrderedQueue<Batch>,
    free: Vec<Batch>,
    /// For a large file: one piece is compared, by way of the third buffer, while the other is filled.
    buffers: [Buffer; 3],
    findings: Findings<'a>,
    /// The folders of the tree in which a name that is no member counts as added.
    folders: BTreeSet<Vec<u8>>,
    /// The folders that are no members themselves, and hold files that were named one by one.
    unpacked_parents: BTreeSet<Vec<u8>>,
    has_lost_members: bool,
}

impl Comparison<'_> {
    /// It returns an error only if the run cannot go on.
    fn compare_members(&mut self) -> Result<()> {
        let mut has_members = false;
        loop {
            let on_gap = |gap: anyhow::Error| {
                self.has_lost_members = true;
                self.findings.reporter.error(&gap.context(self.archive.to_owned()));
            };
            let next = match self.rules.is_quick {
                true => self.members.next_metadata(&Everything, on_gap),
                false => self.members.next(&Everything, on_gap),
            };
            let Some(mut member) = next.with_context(|| self.archive.to_owned())? else {
                ensure!(has_members, "{}: it has no member to compare", self.archive);
                return Ok(());
            };
            has_members = true;
            let checked = check_name(&member.name);
            member.name = normalized(&member.name);
            let work = match checked {
                Err(refusal) => Work::Done(Outcome::Failed(refusal)),
                Ok(()) => match self.prepare(&mut member) {
                    Ok(work) => work,
                    Err(error) => {
                        self.lose(&member.name, error)?;
                        continue;
                    }
                },
            };
            self.add(member, work)?;
        }
    }

    /// Reads the member's data, if that is needed. An error is one of reading the archive.
    fn prepare(&mut self, member: &mut Member) -> Result<Work> {
        let folder = match self.cursor.enter(split(&member.name).0) {
            Ok(Found::Folder(folder)) => folder,
            Ok(Found::Nothing | Found::Obstacle) => return Ok(Work::Done(Outcome::Absent)),
            Err(error) => return Ok(Work::Done(Outcome::Failed(error.into()))),
        };
        let (bytes, has_data) = (&mut self.batch.bytes, !self.rules.is_quick);
        let start = bytes.len();
        match &member.kind {
            Kind::Unknown => Ok(Work::Done(Outcome::Failed(anyhow!("it is of an unknown type")))),
            Kind::HardLink(original) => {
                let outcome = self.compare_link(&member.name, original);
                Ok(Work::Done(outcome.unwrap_or_else(Outcome::Failed)))
            }
            Kind::File if has_data && (member.len > MAX_SMALL_LEN || member.extents.is_some()) => {
                Ok(Work::Done(Outcome::of(self.compare_large(member, &folder)?)))
            }
            Kind::File if has_data => {
                let len = member.len as usize;
                self.members.read(bytes, len).inspect_err(|_| bytes.truncate(start))?;
                Ok(Work::Compare(folder, start..start + len))
            }
            _ => Ok(Work::Compare(folder, start..start)),
        }
    }

    fn compare_link(&mut self, name: &[u8], original: &[u8]) -> Result<Outcome> {
        check_name(original).with_context(|| format!("a hard link to {}", shown(original)))?;
        let original = normalized(original);
        let Some(own) = self.cursor.status(name)? else { return Ok(Outcome::Absent) };
        let other = self.originals.status(&original)?;
        Ok(match own.id.is_some() && other.is_some_and(|other| other.id == own.id) {
            true => Outcome::SameFileAs(original),
            false => Outcome::Present(Aspects::of(Aspect::HardLink)),
        })
    }

    /// The outer error is the archive's, and the inner one the file's.
    fn compare_large(
        &mut self,
        member: &Member,
        folder: &Folder,
    ) -> Result<io::Result<Option<Aspects>>> {
        let (mut differences, contents) = match look(member, folder, self.rules) {
            Ok(Some(Look { differences, contents: Some(contents) })) => (differences, contents),
            other => return Ok(other.map(|look| look.map(|look| look.differences))),
        };
        let [mut piece, other, scratch] = std::mem::take(&mut self.buffers);
        let mut comparing: Task<(io::Result<Contents>, _, _)> =
            Task::Done((Ok(contents), other, scratch));
        'extents: for extent in member.stored_extents() {
            for offset in extent.clone().step_by(PIECE_LEN) {
                piece.clear();
                self.members
                    .read(&mut piece, (extent.end - offset).min(PIECE_LEN as u64) as usize)?;
                let (contents, free, mut scratch) = comparing.wait();
                let full = std::mem::replace(&mut piece, free);
                match contents {
                    Ok(mut contents) if contents.is_same => {
                        comparing = self.tasks.pool.start(move || {
                            let result = contents.compare(offset, &full, &mut scratch);
                            (result.map(|()| contents), full, scratch)
                        });
                    }
                    decided => {
                        comparing = Task::Done((decided, full, scratch));
                        break 'extents;
                    }
                }
            }
        }
        let (contents, other, mut scratch) = comparing.wait();
        let is_same = contents.and_then(|contents| contents.finish(&mut scratch));
        self.buffers = [piece, other, scratch];
        Ok(is_same.map(|is_same| {
            differences.add_if(Aspect::Contents, !is_same);
            Some(differences)
        }))
    }

    /// Reports a member whose data cannot be read.
    fn lose(&mut self, name: &[u8], error: anyhow::Error) -> Result<()> {
        self.has_lost_members = true;
        let lost = format!("{}: {} is lost", self.archive, shown(name));
        if !self.members.can_go_on() {
            return Err(error.context(format!("{lost}, and all after it")));
        }
        self.findings.reporter.error(&error.context(lost));
        Ok(())
    }

    /// Adds a member to the batch, once the archive has told whether it was packed whole.
    fn add(&mut self, mut member: Member, work: Work) -> Result<()> {
        let work = match (self.members.conclude(&mut member), work) {
            (Some(ReadFault::Replaced), Work::Compare(_, data)) => {
                self.batch.bytes.truncate(data.start);
                return Ok(());
            }
            (Some(ReadFault::Replaced), _) => return Ok(()),
            (Some(ReadFault::Lost), _) => Work::Done(Outcome::Failed(anyhow!(WAS_UNREADABLE))),
            // The data that was read ends in filler.
            (Some(ReadFault::Cut(_)), _) => {
                Work::Done(Outcome::Failed(anyhow!("it shrank while it was packed")))
            }
            (_, work) => work,
        };
        self.batch.add(member, work);
        if self.batch.is_full() {
            self.pass_on();
            while self.tasks.len() > self.tasks.pool.depth() {
                self.take_outcomes()?;
            }
        }
        Ok(())
    }

    fn pass_on(&mut self) {
        let batch = std::mem::replace(&mut self.batch, self.free.pop().unwrap_or_default());
        let rules = self.rules;
        match batch.is_full() {
            true => self.tasks.push(move || batch.compare(rules)),
            false => self.tasks.push_done(batch.compare(rules)),
        }
    }

    fn take_outcomes(&mut self) -> Result<()> {
        let Some(mut batch) = self.tasks.pop() else { return Ok(()) };
        for (Member { name, kind, .. }, outcome) in batch.outcomes.drain(..) {
            let is_folder = kind == Kind::Folder;
            let Some(aspects) = self.findings.record(&name, is_folder, outcome)? else { continue };
            // Some tars have no members for folders, and only their files show what was packed.
            let above = split(&name).0;
            if !is_folder && !above.is_empty() && !self.folders.contains(above) {
                let parents =
                    if self.has_facts { &mut self.unpacked_parents } else { &mut self.folders };
                parents.insert(above.to_vec());
            }
            if is_folder || aspects.has(Aspect::Type) {
                self.folders.insert(name);
            }
        }
        self.free.push(batch);
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        self.pass_on();
        while !self.tasks.is_empty() {
            self.take_outcomes()?;
        }
        Ok(())
    }
}
