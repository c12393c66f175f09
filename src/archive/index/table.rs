//! The rows of a table, each of which says where one block of the index is.

use std::cmp::Ordering;
use std::ops::Range;

use super::selection::Prefix;
use super::wire::{Fields, put_number, put_record, put_string};
use crate::archive::member::ancestors;

/// The longest block that a reader takes.
pub(super) const MAX_BLOCK_LEN: u64 = 1 << 20;
/// A row holds only this much of a name.
const MAX_BOUND_LEN: usize = 256;

#[derive(Clone, Debug)]
pub(super) enum Block {
    Page(Page),
    Facts,
    Table,
}

/// What a table says of a page, so that a reader can tell whether it needs that page.
#[derive(Clone, Debug)]
pub(crate) struct Page {
    /// The offsets of its first and its last member, or in an incremental archive their numbers.
    pub first: u64,
    pub last: u64,
    /// The starts of its lowest and its highest name.
    lowest: Vec<u8>,
    highest: Vec<u8>,
}

impl Page {
    pub(super) fn new(name: &[u8], offset: u64) -> Self {
        let bound = truncated(name, MAX_BOUND_LEN).to_vec();
        Self { first: offset, last: offset, lowest: bound.clone(), highest: bound }
    }

    pub(super) fn add(&mut self, name: &[u8], offset: u64) {
        let name = truncated(name, MAX_BOUND_LEN);
        if compare(name, &self.highest).is_gt() {
            name.clone_into(&mut self.highest);
        } else if compare(name, &self.lowest).is_lt() {
            name.clone_into(&mut self.lowest);
        }
        self.last = offset;
    }

    /// The starts of the lowest and the highest of its names.
    pub fn bounds(&self) -> [&[u8]; 2] {
        [&self.lowest, &self.highest]
    }

    pub(super) fn ends_before(&self, name: &[u8]) -> bool {
        compare(&self.highest, name).is_le()
    }

    /// Whether it may hold a name that has this prefix, or a folder above such a name.
    pub fn may_hold(&self, Prefix { bytes, is_whole_name }: &Prefix) -> bool {
        let may_start_with = |prefix: &[u8]| {
            let prefix = truncated(prefix, MAX_BOUND_LEN);
            compare(truncated(&self.lowest, prefix.len()), prefix).is_le()
                && compare(prefix, &self.highest).is_le()
        };
        let may_have = |name: &[u8]| {
            let name = truncated(name, MAX_BOUND_LEN);
            compare(&self.lowest, name).is_le() && compare(name, &self.highest).is_le()
        };
        ancestors(bytes).any(may_have)
            || match *is_whole_name && !bytes.is_empty() {
                true => may_start_with(&[bytes, &b"/"[..]].concat()),
                false => may_start_with(bytes),
            }
    }
}

fn truncated(name: &[u8], len: usize) -> &[u8] {
    &name[..name.len().min(len)]
}

/// The order in which a sorted walk meets names: by bytes, but with `/` before every other.
fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let rank = |byte: u8| (byte != b'/', byte);
    match a.iter().zip(b).find(|(a, b)| a != b) {
        Some((&a, &b)) => rank(a).cmp(&rank(b)),
        None => a.len().cmp(&b.len()),
    }
}

pub(super) fn write_row(output: &mut Vec<u8>, block: &Block, place: &Range<u64>) {
    let mut body = Vec::new();
    put_number(&mut body, place.start);
    put_number(&mut body, place.end - place.start);
    let kind = match block {
        Block::Page(Page { first, last, lowest, highest }) => {
            put_number(&mut body, *first);
            put_number(&mut body, last - first);
            put_string(&mut body, lowest);
            put_string(&mut body, highest);
            1
        }
        Block::Facts => 2,
        Block::Table => 3,
    };
    put_record(output, kind, &body);
}

/// The rows of the types that are known, or `None` if the table is malformed.
pub(super) fn parse(table: &[u8]) -> Option<Vec<(Block, Range<u64>)>> {
    let (mut fields, mut rows) = (Fields(table), Vec::new());
    while !fields.is_empty() {
        let (kind @ 1..=3, mut body) = fields.record()? else { continue };
        let start: u64 = body.number()?;
        let end = start.checked_add(body.number().filter(|&len| len <= MAX_BLOCK_LEN)?)?;
        let block = match kind {
            1 => {
                let first: u64 = body.number()?;
                let last = first.checked_add(body.number()?)?;
                let mut bound = || body.string(MAX_BOUND_LEN).map(<[u8]>::to_vec);
                Block::Page(Page { first, last, lowest: bound()?, highest: bound()? })
            }
            2 => Block::Facts,
            _ => Block::Table,
        };
        rows.push((block, start..end));
    }
    Some(rows)
}
