//! Builds the index as members are written, and hands out its blocks as pax records.

use std::collections::VecDeque;
use std::mem::take;
use std::ops::Range;

use super::entry::{Entry, PageWriter};
use super::facts::Fact;
use super::locator::{self, Locator};
use super::night::NightFacts;
use super::table::{Block, Page, write_row};
use crate::archive::member::{Member, ReadFault};
use crate::archive::tar::{Marker, push_comment};

/// A block ends once it is this long. A shorter page would be no cheaper to read, since a whole
/// segment is decrypted for it.
const BLOCK_LEN: usize = 32 << 10;
/// One header takes blocks until it has this many bytes. Some tars refuse a header of 1 MiB.
const LEN_PER_HEADER: usize = 256 << 10;
/// A huge folder is packed in sorted runs. A page ends with a run of this many names, since its
/// range would otherwise cover the whole folder.
const LONG_RUN: usize = 1024;
const BLOCK_COMMENT: &[u8] = b"aegisx block=";

#[derive(Default)]
pub(crate) struct IndexWriter {
    /// For an incremental archive: how many entries have been written.
    count: Option<u64>,
    /// The latest member. It waits for the next header, which may report a fault in it.
    latest: Option<Entry>,
    page: Option<(Page, PageWriter)>,
    /// How many names in a row have come in order.
    run_len: usize,
    facts: Vec<u8>,
    /// The blocks that are complete and have no place in the tar yet, and their total length.
    waiting: VecDeque<(Block, Vec<u8>)>,
    waiting_len: usize,
    /// The rows that are in no table yet.
    rows: Vec<u8>,
    /// The rows for the tables and for the night, with which the root starts.
    root: Vec<u8>,
}

/// Pax records that are to be added to a header.
pub(crate) struct Records {
    pub bytes: Vec<u8>,
    /// The offset in the tar at which they start, and that at which each block starts.
    offset: u64,
    pub block_starts: Vec<u64>,
}

impl Records {
    fn push_block(&mut self, block: &[u8]) -> Range<u64> {
        push_comment(&mut self.bytes, &[BLOCK_COMMENT, block].concat());
        let end = self.offset + self.bytes.len() as u64 - 1;
        self.block_starts.push(end - block.len() as u64);
        end - block.len() as u64..end
    }
}

impl IndexWriter {
    pub fn incremental() -> Self {
        Self { count: Some(0), ..Self::default() }
    }

    /// Adds a member that an earlier archive holds.
    pub fn add_unchanged(&mut self, entry: Entry) {
        if let Some(latest) = self.latest.replace(entry) {
            self.push_entry(latest);
        }
    }

    pub fn set_night(&mut self, night: &NightFacts) {
        night.write(&mut self.root);
    }

    /// Call it for every entry of the tar, in order, including those that only report a fault.
    pub fn add(&mut self, member: Member, offset: u64) {
        if let Some(latest) = self.latest.take() {
            self.push_entry(Entry { fault: member.previous, ..latest });
        }
        if member.previous.is_none_or(|fault| fault == ReadFault::Replaced) {
            self.latest = Some(Entry::new(member, offset));
        }
    }

    fn push_entry(&mut self, entry: Entry) {
        let (name, offset) = (&entry.member.name, self.count.unwrap_or(entry.offset));
        self.count = self.count.map(|count| count + 1);
        if self.page.as_ref().is_none_or(|(page, _)| page.ends_before(name)) {
            self.run_len += 1;
        } else if take(&mut self.run_len) >= LONG_RUN {
            self.end_page();
        }
        let (page, writer) =
            self.page.get_or_insert_with(|| (Page::new(name, offset), PageWriter::default()));
        page.add(name, offset);
        writer.push(entry);
        if writer.bytes.len() >= BLOCK_LEN {
            self.end_page();
        }
    }

    fn end_page(&mut self) {
        if let Some((page, writer)) = self.page.take() {
            self.enqueue(Block::Page(page), writer.bytes);
        }
    }

    pub fn add_fact(&mut self, fact: Fact) {
        fact.write(&mut self.facts);
        if self.facts.len() >= BLOCK_LEN {
            self.end_facts();
        }
    }

    fn end_facts(&mut self) {
        let facts = take(&mut self.facts);
        if !facts.is_empty() {
            self.enqueue(Block::Facts, facts);
        }
    }

    fn enqueue(&mut self, block: Block, mut bytes: Vec<u8>) {
        bytes.shrink_to_fit();
        self.waiting_len += bytes.len();
        self.waiting.push_back((block, bytes));
    }

    /// Call it after the last member.
    pub fn end_blocks(&mut self) {
        if let Some(latest) = self.latest.take() {
            self.push_entry(latest);
        }
        self.end_page();
        self.end_facts();
    }

    /// How many bytes wait for a header to hold them.
    pub fn waiting_len(&self) -> usize {
        self.waiting_len
    }

    /// Takes as many of the waiting blocks as one header should hold, for records that start at `offset`.
    pub fn take_blocks(&mut self, offset: u64) -> Records {
        let mut records = Records { bytes: Vec::new(), offset, block_starts: Vec::new() };
        while records.bytes.len() < LEN_PER_HEADER
            && let Some((block, bytes)) = self.waiting.pop_front()
        {
            self.waiting_len -= bytes.len();
            write_row(&mut self.rows, &block, &records.push_block(&bytes));
            if self.rows.len() >= BLOCK_LEN {
                let place = records.push_block(&take(&mut self.rows));
                write_row(&mut self.root, &Block::Table, &place);
            }
        }
        records
    }

    /// Adds the root and the locator to the records of the last header. Given the length that the
    /// records then have, `tar_len` says how long the whole tar will be.
    pub fn add_root(&self, records: &mut Records, marker: Marker, tar_len: impl Fn(usize) -> u64) {
        let root = records.push_block(&[&self.root[..], &self.rows].concat());
        let tar_len = tar_len(records.bytes.len() + locator::LEN);
        records.bytes.extend(
            Locator { is_incremental: self.count.is_some(), marker, root, tar_len }.record(),
        );
    }
}
