//! Makes a tar of trees as it is read. Workers read small files ahead, and large ones go straight
//! into the cipher's buffers.

mod batch;
mod data;
mod late;
pub(crate) mod roots;
mod source;
mod walk;

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use self::batch::{Batch, Part};
use self::data::Data;
use self::late::FirstName;
use self::roots::Root;
pub(crate) use self::source::OwnFiles;
use self::source::{Remark, Source};
use self::walk::{Entry, Walk};
use super::member::{KEPT_CHANGING, Kind, shown};
use super::open_files;
use super::tar::{END, Marker};
use crate::error::Error;
use crate::io::Buffer;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::select::exclude::Glob;
use crate::sys::FileId;
use crate::work::OrderedQueue;
use crate::zstd::Content;

/// What to pack.
#[derive(Clone)]
pub(crate) struct Trees {
    pub roots: Arc<[Root]>,
    pub excludes: Vec<Glob>,
    pub stays_on_one_system: bool,
}

impl Trees {
    /// What an archive of them would list, each name with whether it counts as content, and why it
    /// would lack the rest.
    pub fn names(&self, own_files: OwnFiles) -> impl Iterator<Item = Result<(String, bool)>> {
        Walk::new(self).filter_map(move |entry| match Source::open(&entry, &own_files) {
            Ok(Source { member, is_content, .. }) => {
                let slash = if member.kind == Kind::Folder { "/" } else { "" };
                Some(Ok((shown(&member.name) + slash, is_content)))
            }
            Err(Remark::Unreadable(error)) => Some(Err(error).context(show(&entry.path))),
            Err(_) => None,
        })
    }
}

/// What went into an archive. Each problem that is counted here has been named already.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Packed {
    /// The members that count as content. An archive with none must not pass for a backup.
    pub files: u64,
    /// The paths and files that the archive lacks, which make it incomplete.
    pub missing: u64,
    /// The files that kept changing while they were read.
    pub changed: u64,
}

pub(crate) struct Packer {
    reporter: Reporter,
    walk: Walk,
    own_files: Arc<OwnFiles>,
    queue: OrderedQueue<Result<Batch, Error>>,
    batch: Batch,
    free: Vec<Buffer>,
    /// The next bytes of the tar: these of the batch's, and then the data.
    ready: Range<usize>,
    data: Option<(Data, Entry)>,
    /// How many of the batch's bytes are its own. Any headers of a late member follow them.
    batch_len: usize,
    has_own_frames: bool,
    is_at_boundary: bool,
    has_ended: bool,
    first_names: HashMap<FileId, FirstName>,
    marker: Marker,
    offset: u64,
    progress: Box<dyn FnMut(u64) + Send>,
    packed: Packed,
}

impl Packer {
    pub fn new(
        trees: &Trees,
        own_files: OwnFiles,
        threads: usize,
        reporter: &Reporter,
    ) -> Result<Self> {
        Ok(Self {
            reporter: reporter.clone(),
            walk: Walk::new(trees),
            own_files: own_files.into(),
            queue: OrderedQueue::new(open_files::pool(threads)),
            batch: Batch::default(),
            free: Vec::new(),
            ready: 0..0,
            data: None,
            batch_len: 0,
            has_own_frames: false,
            is_at_boundary: false,
            has_ended: false,
            first_names: HashMap::new(),
            marker: Marker::new()?,
            offset: 0,
            progress: Box::new(reporter.progress()),
            packed: Packed::default(),
        })
    }

    /// Call it once the archive has been read to its end.
    pub fn finish(self) -> Packed {
        self.packed
    }

    /// Makes the next bytes ready, and says whether there may be any.
    fn advance(&mut self) -> Result<bool, Error> {
        self.batch.bytes.truncate(self.batch_len);
        match self.batch.parts.next() {
            Some(Part::Ready(range, path, is_content)) => {
                self.start_member(range);
                self.count(&path, is_content);
            }
            Some(Part::Later(entry)) => self.start_late_member(entry, false)?,
            Some(Part::Again(entry)) => self.start_late_member(entry, true)?,
            Some(Part::Remark(path, remark)) => self.tell(&path, remark),
            None if self.next_batch()? => {}
            None if self.has_ended => return Ok(false),
            None => {
                self.batch.bytes.append(&END)?;
                (self.ready, self.has_ended) = (self.batch_len..self.batch.bytes.len(), true);
            }
        }
        Ok(true)
    }

    fn next_batch(&mut self) -> Result<bool, Error> {
        while !self.queue.is_full() {
            let entries = batch::next_entries(&mut self.walk);
            if entries.is_empty() {
                break;
            }
            let (own_files, bytes) =
                (Arc::clone(&self.own_files), self.free.pop().unwrap_or_default());
            self.queue.push(move || batch::read(entries, &own_files, bytes));
        }
        let Some(batch) = self.queue.pop() else { return Ok(false) };
        self.free.push(std::mem::replace(&mut self.batch, batch?).bytes);
        self.batch_len = self.batch.bytes.len();
        Ok(true)
    }

    fn start_member(&mut self, range: Range<usize>) {
        self.marker.stamp(&mut self.batch.bytes[range.clone()], self.offset);
        self.ready = range;
    }

    /// For each path that is now in the archive.
    fn count(&mut self, path: &Path, is_content: bool) {
        self.packed.files += u64::from(is_content);
        if self.reporter.is_verbose() {
            self.reporter.detail(show(path));
        }
    }

    fn tell(&mut self, path: &Path, remark: Remark) {
        let (reporter, name) = (&self.reporter, show(path));
        let warn = |what: &str| reporter.warn(format_args!("{name}: {what}"));
        let (error, outcome) = match remark {
            Remark::Unreadable(error) => (error, "not packed"),
            Remark::LacksXattrs(error) => (error, "packed without its extended attributes"),
            Remark::Grew => {
                return warn("it changed while it was being read: what was added is not packed");
            }
            Remark::PackedTwice => {
                return warn("it changed while it was being read, so it is read again");
            }
            Remark::KeptChanging => {
                let failure = Failure::new(KEPT_CHANGING)
                    .hint("pack a database from a dump, or from a snapshot of its file system");
                self.packed.changed += 1;
                return reporter.error(&anyhow::Error::new(failure).context(name));
            }
            Remark::Vanished => return warn("it vanished before it was read"),
            Remark::Socket => return reporter.note(format_args!("{name}: skipped: a socket")),
            Remark::OwnOutput => {
                return reporter.detail(format_args!("{name}: skipped: it is the archive's own"));
            }
        };
        reporter
            .error(&anyhow::Error::new(Failure::of(error)).context(format!("{name}: {outcome}")));
        self.packed.missing += 1;
    }
}

impl Read for Packer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        self.is_at_boundary = false;
        while filled < buffer.len() && !self.is_at_boundary {
            let rest = &mut buffer[filled..];
            let count = if !self.ready.is_empty() {
                let count = (&self.batch.bytes[self.ready.clone()]).read(rest)?;
                self.ready.start += count;
                self.is_at_boundary = self.ready.is_empty() && self.has_own_frames;
                count
            } else if let Some((data, entry)) = self.data.take_if(|(data, _)| data.left == 0) {
                self.has_own_frames = false;
                self.finish_reading(entry, data)?;
                0
            } else if let Some((data, _)) = &mut self.data {
                let count = data.read(rest);
                self.is_at_boundary = data.left == 0 && self.has_own_frames;
                count
            } else if self.advance()? {
                0
            } else {
                break;
            };
            filled += count;
            self.offset += count as u64;
        }
        (self.progress)(self.offset);
        Ok(filled)
    }
}

impl Content for Packer {
    fn is_at_boundary(&self) -> bool {
        self.is_at_boundary
    }
}
