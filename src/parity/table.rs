//! A group's record: its parity blocks, between two copies of the table of its checksums.

use super::Parity;
use super::blocks::{Blocks, holds, readable};
use super::checksum::checksum;
use super::descriptor::{Descriptor, LASTING_LEN};
use crate::error::Result;
use crate::io::StorageExt;

/// The checksums of a group's data blocks, and then of its parity blocks.
pub(super) type Table = Vec<u64>;

/// The last entry ties the others to this file, this shape and this group.
pub(super) fn to_bytes(descriptor: &Descriptor, group: u64, table: &[u64]) -> Vec<u8> {
    let entries: Vec<u8> = table.iter().flat_map(|entry| entry.to_le_bytes()).collect();
    let sealed = [&descriptor.to_bytes()[..LASTING_LEN], &group.to_le_bytes(), &entries].concat();
    [&entries[..], &checksum(&sealed).to_le_bytes()].concat()
}

impl Parity<'_> {
    /// The group's table, from the first of its two copies that is intact.
    pub(super) fn table(&self, group: u64) -> Result<Option<Table>> {
        let len = self.descriptor.shape.table_len();
        for offset in self.table_offsets(group) {
            let read =
                (offset + len as u64 <= self.size).then(|| self.storage.bytes_at(offset, len));
            let Some(bytes) = read.map(readable).transpose()?.flatten() else { continue };
            let mut table: Table =
                bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
            table.pop();
            if bytes.len() == len && to_bytes(&self.descriptor, group, &table) == bytes {
                return Ok(Some(table));
            }
        }
        Ok(None)
    }

    pub(super) fn has_both_copies(&self, group: u64, table: &[u64]) -> Result<bool> {
        let bytes = to_bytes(&self.descriptor, group, table);
        let [first, second] = self.table_offsets(group);
        Ok(holds(&*self.storage, first, &bytes)? && holds(&*self.storage, second, &bytes)?)
    }

    fn table_offsets(&self, group: u64) -> [u64; 2] {
        let blocks = self.parity_blocks(group);
        [self.descriptor.record_offset(group), blocks.start + blocks.len]
    }

    pub(super) fn parity_blocks(&self, group: u64) -> Blocks<'_> {
        let shape = self.descriptor.shape;
        Blocks {
            storage: &*self.storage,
            size: self.size,
            start: self.descriptor.record_offset(group) + shape.table_len() as u64,
            len: shape.parity_len() as u64,
            block_len: shape.block_len,
        }
    }
}
