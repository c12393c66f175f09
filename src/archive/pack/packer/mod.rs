//! Makes a tar of trees as it is read. Workers read small files ahead, in batches, and large files
//! go straight into the cipher's buffers.

mod late;

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::baseline::Stored;
use super::batch::{self, Batch, Part};
use super::data::Data;
use super::facts;
use super::layout::{Form, Layout, Piece};
use super::links::HardLinks;
use super::log::{IsContent, Log, Remark, Totals};
use super::roots::Trees;
use super::source::{Known, OpenEntry};
use super::tonight::{PackedNight, Tonight};
use super::walk::{Entry, Walk};
use crate::archive::index;
use crate::archive::member::{Kind, Member};
use crate::archive::open_files;
use crate::error::Result;
use crate::io::Buffer;
use crate::report::Reporter;
use crate::state::InputPrint;
use crate::work::OrderedQueue;
use crate::zstd::Content;

pub(super) struct Packer {
    walk: Walk,
    known: Arc<Known>,
    /// Only for a night of a backup.
    tonight: Option<Tonight>,
    /// The batches that are being read ahead.
    queue: OrderedQueue<Result<Batch>>,
    /// The batch whose members are being written.
    batch: Batch,
    /// How many of the batch's bytes are its own. The headers of a late member follow them.
    batch_len: usize,
    /// The buffers of finished batches, to be used again.
    free: Vec<Buffer>,
    /// The next bytes of the tar are those that the layout has added, less the ones that have been
    /// taken, then the range `ready` of the batch's bytes, and then `data`.
    added: Buffer,
    added_taken: usize,
    ready: Range<usize>,
    /// The large file that is being read.
    data: Option<(Data, Entry)>,
    is_at_boundary: bool,
    links: HardLinks,
    layout: Layout,
    /// How many bytes of the tar have been read.
    offset: u64,
    /// The bytes of the unchanged files so far, which count as progress too.
    passed: u64,
    has_last_member: bool,
    progress: Box<dyn FnMut(u64) + Send>,
    log: Log,
}

impl Packer {
    pub fn new(
        trees: &Trees,
        known: Known,
        threads: usize,
        reporter: &Reporter,
    ) -> anyhow::Result<Self> {
        let form = match &known.baseline {
            None => Form::Alone,
            Some(baseline) if baseline.earlier.is_empty() => Form::Full,
            Some(_) => Form::Incremental,
        };
        let mut layout = Layout::new(trees.roots.len(), form)?;
        facts::add_filter(&mut layout, &trees.filter);
        Ok(Self {
            log: Log::new(reporter),
            walk: Walk::new(trees),
            tonight: known.baseline.clone().map(|baseline| Tonight::new(baseline, trees)),
            known: known.into(),
            queue: OrderedQueue::new(open_files::pool(threads)),
            batch: Batch::default(),
            free: Vec::new(),
            ready: 0..0,
            data: None,
            batch_len: 0,
            added: Buffer::default(),
            added_taken: 0,
            is_at_boundary: false,
            links: HardLinks::default(),
            layout,
            offset: 0,
            passed: 0,
            has_last_member: false,
            progress: Box::new(reporter.progress()),
        })
    }

    /// Call it once the archive has been read to its end.
    pub fn finish(self) -> (Totals, Option<PackedNight>) {
        (self.log.totals, self.tonight.map(|tonight| tonight.packed))
    }

    /// Makes the next bytes ready, and says whether there may be any.
    fn advance(&mut self) -> Result<bool> {
        self.batch.bytes.truncate(self.batch_len);
        match self.batch.parts.next() {
            Some(Part::Ready { range, member, is_named, path, is_content, print }) => {
                if is_named && member.kind == Kind::Folder {
                    facts::add_named_folder(&mut self.layout, &path);
                }
                let copy = self.tonight.is_some().then(|| member.clone());
                self.start_member(member, range)?;
                self.log.packed(&path, is_content);
                if let Some(member) = copy {
                    self.count_stored(&member, &path, is_content, print);
                }
            }
            Some(Part::Unchanged(entry, source)) => self.pass_over(&entry, *source)?,
            Some(Part::Later(entry)) => self.start_late_member(entry, false)?,
            Some(Part::Again(entry)) => self.start_late_member(entry, true)?,
            Some(Part::Remark(path, remark)) => self.remark(&path, remark),
            None if self.next_batch()? => {}
            None => {
                if !std::mem::replace(&mut self.has_last_member, true) {
                    self.end_night();
                }
                return self.layout.end(&mut self.added);
            }
        }
        Ok(true)
    }

    /// Keeps the workers supplied, and moves on to the next batch. Says whether there is one.
    fn next_batch(&mut self) -> Result<bool> {
        while !self.queue.is_full() {
            let entries = batch::next_entries(&mut self.walk);
            if entries.is_empty() {
                break;
            }
            let (known, bytes) = (Arc::clone(&self.known), self.free.pop().unwrap_or_default());
            self.queue.push(move || batch::read(entries, &known, bytes));
        }
        let Some(batch) = self.queue.pop() else { return Ok(false) };
        self.free.push(std::mem::replace(&mut self.batch, batch?).bytes);
        self.batch_len = self.batch.bytes.len();
        (self.progress)(self.offset + self.passed);
        Ok(true)
    }

    /// `range` holds the member's headers, and its data unless that is still to be read.
    fn start_member(&mut self, member: Member, range: Range<usize>) -> Result<()> {
        let streamed_len = self.data.as_ref().map_or(0, |(data, _)| data.left);
        let piece = Piece { member, bytes: &mut self.batch.bytes[range.clone()], streamed_len };
        if self.layout.add(piece, &mut self.added)? {
            self.ready = range;
        }
        Ok(())
    }

    fn remark(&mut self, path: &Path, remark: Remark) {
        facts::add_omission(&mut self.layout, path, &remark);
        self.log.remark(path, remark);
    }
}

/// What a night of a backup adds.
impl Packer {
    /// Gives a member that an earlier archive holds its entry in the index.
    fn pass_over(&mut self, entry: &Entry, source: OpenEntry) -> Result<()> {
        let (Some(tonight), Some(stored)) = (&mut self.tonight, source.earlier) else {
            return Ok(());
        };
        self.links.remember(&source);
        let OpenEntry { member, is_content, .. } = source;
        if entry.is_named && member.kind == Kind::Folder {
            facts::add_named_folder(&mut self.layout, &entry.path);
        }
        tonight.add(&member, &entry.path, is_content, Some(stored));
        self.log.unchanged(&entry.path, is_content);
        self.passed += member.len;
        let Stored { night, offset, has_xattrs, .. } = stored;
        let entry = index::Entry { night, has_xattrs, ..index::Entry::new(member, offset) };
        self.layout.add_unchanged(entry, &mut self.added)
    }

    /// Call it once `member`, the latest one, is known to stay in the archive.
    fn count_stored(
        &mut self,
        member: &Member,
        path: &Path,
        is_content: IsContent,
        print: Option<InputPrint>,
    ) {
        let Some(tonight) = &mut self.tonight else { return };
        let (night, offset) = (tonight.baseline.night.number, self.layout.latest);
        let has_xattrs = !member.attributes.xattrs.is_empty();
        let stored = print.map(|print| Stored { night, offset, has_xattrs, print });
        tonight.add(member, path, is_content, stored);
    }

    fn end_night(&mut self) {
        let Some(mut tonight) = self.tonight.take() else { return };
        for (path, why) in tonight.lost_disks() {
            self.remark(&path, Remark::LostDisk(why));
        }
        tonight.conclude(self.log.totals);
        tonight.packed.marker = self.layout.marker.0;
        self.layout.set_night(&tonight.facts());
        self.tonight = Some(tonight);
    }
}

impl Read for Packer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        self.is_at_boundary = false;
        while filled < buffer.len() {
            let room =
                self.layout.frames.rest_from(self.offset).min((buffer.len() - filled) as u64);
            match (room, filled) {
                (0, 0) => continue,
                (0, _) => {
                    self.is_at_boundary = true;
                    break;
                }
                _ => {}
            }
            let rest = &mut buffer[filled..][..room as usize];
            let count = if self.added_taken < self.added.len() {
                let count = (&self.added[self.added_taken..]).read(rest)?;
                self.added_taken += count;
                if self.added_taken == self.added.len() {
                    self.added.clear();
                    self.added_taken = 0;
                }
                count
            } else if !self.ready.is_empty() {
                let count = (&self.batch.bytes[self.ready.clone()]).read(rest)?;
                self.ready.start += count;
                count
            } else if let Some((data, entry)) = self.data.take_if(|(data, _)| data.left == 0) {
                self.finish_reading(entry, data)?;
                0
            } else if let Some((data, _)) = &mut self.data {
                data.read(rest)
            } else if self.advance()? {
                0
            } else {
                break;
            };
            filled += count;
            self.offset += count as u64;
        }
        (self.progress)(self.offset + self.passed);
        Ok(filled)
    }
}

impl Content for Packer {
    fn is_at_boundary(&self) -> bool {
        self.is_at_boundary
    }
}
