//! Reads a stretch of a file as numbered blocks.

use std::ops::Range;

use super::checksum::checksum;
use crate::error::Result;
use crate::io::{Buffer, SharedStorage, Storage, StorageExt};
use crate::sys::HUGE_PAGE_LEN;

/// So many bytes are still in the CPU's cache when their checksums are taken.
const CACHED_READ_LEN: usize = 256 << 10;

/// A payload, or the parity blocks of one group.
#[derive(Clone, Copy)]
pub(super) struct Blocks<'a> {
    pub storage: &'a SharedStorage<'a>,
    /// The size of `storage`, which may end before the blocks do.
    pub size: u64,
    pub start: u64,
    /// Past this many bytes, the blocks are zeros that are not stored.
    pub len: u64,
    pub block_len: usize,
}

impl Blocks<'_> {
    /// Where `count` blocks from `first` on lie in the storage.
    pub fn extent(&self, first: u64, count: usize) -> Range<u64> {
        let offset = |block: u64| self.start + self.len.min(block * self.block_len as u64);
        offset(first)..offset(first + count as u64)
    }

    /// Fills `buffer` with the blocks from `first` on, and returns how many of its bytes are stored.
    pub fn read(&self, first: u64, buffer: &mut [u8]) -> Result<usize> {
        let extent = self.extent(first, buffer.len() / self.block_len);
        let (stored, zeros) = buffer.split_at_mut((extent.end - extent.start) as usize);
        self.storage.fill_at(stored, extent.start)?;
        zeros.fill(0);
        Ok(stored.len())
    }

    /// The same, with the checksum of each block. One that is unreadable or cut off has none.
    pub fn read_summed(&self, first: u64, buffer: &mut [u8]) -> Result<Vec<Option<u64>>> {
        let count = buffer.len() / self.block_len;
        let extent = self.extent(first, count);
        if (extent.is_empty() || extent.end <= self.size)
            && readable(self.read(first, buffer))?.is_some()
        {
            return Ok(buffer.chunks(self.block_len).map(|block| Some(checksum(block))).collect());
        }
        if count == 1 {
            return Ok(vec![None]);
        }
        let each = (first..).zip(buffer.chunks_mut(self.block_len));
        each.map(|(number, block)| Ok(self.read_summed(number, block)?[0])).collect()
    }

    /// A buffer for as many blocks as are best read at once, or for `most` of them.
    pub fn buffer(&self, most: usize) -> Result<Buffer> {
        let best = if self.storage.is_direct() { HUGE_PAGE_LEN } else { CACHED_READ_LEN };
        buffer_for(self.storage, best.min(most.saturating_mul(self.block_len)))
    }
}

pub(super) fn buffer_for(input: &dyn Storage, len: usize) -> Result<Buffer> {
    if input.is_direct() {
        return Buffer::for_device(len);
    }
    let mut buffer = Buffer::default();
    buffer.grow(len).map(|()| buffer)
}

/// Makes a bad sector damage like any other.
pub(super) fn readable<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is_bad_sector() => Ok(None),
        read => read.map(Some),
    }
}

/// Whether `expected` can be read at `offset`.
pub(super) fn holds(storage: &dyn Storage, offset: u64, expected: &[u8]) -> Result<bool> {
    Ok(readable(storage.bytes_at(offset, expected.len()))?.is_some_and(|found| found == expected))
}

/// Where `bytes` repeat one value, as a wiped sector does and ciphertext never will. It finds every
/// such stretch of 272 bytes, and errs once in 2^120 places.
pub(super) fn find_fill(bytes: &[u8]) -> Option<usize> {
    const STEP: usize = 256;
    let is_fill =
        |stretch: &[u8]| stretch.first_chunk().is_some_and(|it: &[u8; 16]| *it == [it[0]; 16]);
    bytes.chunks(STEP).position(is_fill).map(|steps| steps * STEP)
}
