//! Finds the index of an archive, and loads its blocks.

use std::ops::Range;

use anyhow::Result;

use super::entry::PageReader;
use super::facts::Facts;
use super::locator::Locator;
use super::night::NightFacts;
use super::table::{self, Block, Page};
use crate::archive::bytes::Bytes;
use crate::archive::tar::{BLOCK, END, Marker};
use crate::io::Buffer;
use crate::report::failure::{Failure, FailureKind};

/// How far from the tar's end the locator is looked for: first in a header with no data after it,
/// and then before the data of a small file.
const TAIL_LENS: [u64; 2] = [2560, 260 << 10];
/// These bound the memory that an index can take. They allow for about 300 million members.
const MAX_ROWS: usize = 1 << 18;
const MAX_TABLES_LEN: u64 = 32 << 20;
const MAX_FACTS: usize = 1 << 20;
const MAX_FACTS_LEN: u64 = 32 << 20;

pub(crate) struct Index {
    /// The offset of the two zero blocks that end the tar.
    pub end: u64,
    /// The pages in the order of their members, each with its place in the tar.
    pub pages: Vec<(Page, Range<u64>)>,
    facts: Vec<Range<u64>>,
    pub marker: Marker,
    /// Whether it describes a whole tree, of which this archive holds only what has changed. The
    /// `first` and `last` of a page then count entries, and are no offsets.
    pub is_incremental: bool,
    pub night: Option<NightFacts>,
}

impl Index {
    /// Returns `None` if the archive has no index that this release knows, or none that can be found.
    /// An error means that it has one, which is of no use.
    pub fn open(bytes: &mut dyn Bytes) -> Result<Option<Self>> {
        let Some(Locator { is_incremental, marker, root, tar_len }) = find_locator(bytes) else {
            return Ok(None);
        };
        let end = tar_len.checked_sub(END.len() as u64).ok_or_else(malformed)?;
        let root = load(bytes, &root)?;
        let night = NightFacts::find_in(&root).filter(|night| night.is_some() || !is_incremental);
        let night = night.ok_or_else(malformed)?;
        let (pages, facts) = Default::default();
        let mut index = Self { end, pages, facts, marker, is_incremental, night };
        let mut room = MAX_TABLES_LEN;
        for (block, place) in table::parse(&root).ok_or_else(malformed)? {
            let Block::Table = block else {
                index.add_row(block, place)?;
                continue;
            };
            // Even an empty table costs a seek.
            room = room.checked_sub((place.end - place.start).max(4096)).ok_or_else(malformed)?;
            for (block, place) in table::parse(&load(bytes, &place)?).ok_or_else(malformed)? {
                index.add_row(block, place)?;
            }
        }
        Ok(Some(index))
    }

    /// Blocks must come in order, so that no index can have the same bytes read again and again.
    fn add_row(&mut self, block: Block, place: Range<u64>) -> Result<(), Failure> {
        let is_in_order = match block {
            Block::Page(page) => {
                let follows = |(before, its_place): &(Page, Range<u64>)| {
                    before.last < page.first && its_place.end <= place.start
                };
                let is_in_order = self.pages.last().is_none_or(follows)
                    && (self.is_incremental || page.last < self.end);
                self.pages.push((page, place));
                is_in_order
            }
            Block::Facts => {
                let is_in_order = self.facts.last().is_none_or(|before| before.end <= place.start);
                self.facts.push(place);
                is_in_order
            }
            Block::Table => false,
        };
        let has_room = self.pages.len() + self.facts.len() <= MAX_ROWS;
        if is_in_order && has_room { Ok(()) } else { Err(malformed()) }
    }

    pub fn load_page(&self, bytes: &mut dyn Bytes, number: usize) -> Result<PageReader> {
        load(bytes, &self.pages[number].1).map(PageReader::new)
    }

    pub fn load_facts(&self, bytes: &mut dyn Bytes) -> Result<Facts> {
        let (mut facts, mut room) = (Facts::default(), MAX_FACTS_LEN);
        for place in &self.facts {
            room = room.checked_sub(place.end - place.start).ok_or_else(malformed)?;
            let taken = facts.take(&load(bytes, place)?);
            taken.filter(|()| facts.count() <= MAX_FACTS).ok_or_else(malformed)?;
        }
        Ok(facts)
    }
}

/// Damage is no error here, since a reader that has no index reads the headers, and meets it there.
fn find_locator(bytes: &mut dyn Bytes) -> Option<Locator> {
    if !bytes.can_seek() {
        return None;
    }
    // The marker is random, so a file that was packed cannot pose as the index of its archive.
    let marker = match first_marker(bytes) {
        Ok(marker) => Some(marker?),
        Err(_) => bytes.past_damage().map(|_| None)?,
    };
    let tar_len = bytes.len()?;
    TAIL_LENS.into_iter().find_map(|len| {
        let tail = load(bytes, &(tar_len.saturating_sub(len)..tar_len)).ok()?;
        Locator::all_in(&tail, tar_len).find(|it| marker.is_none_or(|marker| marker == it.marker))
    })
}

/// The id in the mark of the first member, if `pack` has written the archive.
pub(crate) fn first_marker(bytes: &mut dyn Bytes) -> Result<Option<Marker>> {
    Ok(Marker::of(&load(bytes, &(0..2 * BLOCK as u64))?[BLOCK..], 0))
}

/// Reads a block, and no frame of zstd after it.
fn load(bytes: &mut dyn Bytes, place: &Range<u64>) -> Result<Vec<u8>> {
    bytes.read_ahead_until(Some(place.end));
    let block = read(bytes, place);
    bytes.read_ahead_until(None);
    block
}

/// The length of `place` must have been checked.
fn read(bytes: &mut dyn Bytes, place: &Range<u64>) -> Result<Vec<u8>> {
    let mut buffer = Buffer::default();
    let is_whole = bytes.append_to(&mut buffer, place.start, (place.end - place.start) as usize)?;
    if is_whole { Ok(buffer.to_vec()) } else { Err(malformed().into()) }
}

pub(crate) fn malformed() -> Failure {
    Failure::of_kind(FailureKind::Damaged, "it is malformed")
}
