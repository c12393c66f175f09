//! The comment near the tar's end that says where the root table is.

use std::ops::Range;

use memchr::memmem;

use super::table::MAX_BLOCK_LEN;
use crate::archive::tar::Marker;

/// The start of the record, which the version of the index follows.
const START: &[u8] = b"94 comment=aegisx index=";
pub(super) const LEN: usize = 94;

pub(super) struct Locator {
    /// Whether entries may point into other archives, which makes the version 2.
    pub is_incremental: bool,
    pub marker: Marker,
    pub root: Range<u64>,
    /// A program that adds or deletes members changes this length, and so voids the index.
    pub tar_len: u64,
}

impl Locator {
    pub fn record(&self) -> Vec<u8> {
        let Self { is_incremental, marker: Marker(id), root, tar_len } = self;
        let version = 1 + u8::from(*is_incremental);
        let (start, len) = (root.start, root.end - root.start);
        [START, format!("{version} {id:016x} {start:016x} {len:016x} {tar_len:016x}\n").as_bytes()]
            .concat()
    }

    /// Each locator in `tail`, which is the end of a tar of `tar_len` bytes, from the last to the first.
    /// A member's data may hold some too, and only the marker tells those apart.
    pub fn all_in(tail: &[u8], tar_len: u64) -> impl Iterator<Item = Self> {
        memmem::rfind_iter(tail, START).filter_map(move |at| {
            let record = tail.get(at..at + LEN)?;
            let mut words = str::from_utf8(&record[START.len()..]).ok()?.split(' ');
            let mut number = || u64::from_str_radix(words.next()?, 16).ok();
            let (version, id, start, len) = (number()?, number()?, number()?, number()?);
            let locator = Self {
                is_incremental: version == 2,
                marker: Marker(id),
                root: start..start.checked_add(len)?,
                tar_len,
            };
            // The root's record comes just before this one, and ends in a newline.
            let own_offset = tar_len - (tail.len() - at) as u64;
            let is_in_place = own_offset.checked_sub(1) == Some(locator.root.end);
            (is_in_place && len <= MAX_BLOCK_LEN && locator.record() == record).then_some(locator)
        })
    }
}
