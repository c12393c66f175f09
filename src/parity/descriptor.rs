//! The bytes at each end of a parity file, which say whose it is and where all its parts lie.

use super::blocks::readable;
use super::shape::Shape;
use crate::error::{Error, Result};
use crate::format::{CHECKSUM_LEN, Fixed, MAX_HEADER_LEN, MIN_HEADER_LEN, checksum, field};
use crate::format::{FIXED_LEN, PARITY_MAGIC};
use crate::io::{Storage, StorageExt};

const VERSION: u8 = 1;
pub(super) const LEN: usize = 84;
/// The bytes that stay as they are when the saved header changes its length.
pub(super) const LASTING_LEN: usize = 64;
/// With both files below this size, no sum of offsets overflows.
const MAX_FILE_LEN: u64 = 1 << 62;

#[derive(Clone, Copy, Debug)]
pub(super) struct Descriptor {
    pub percent: u8,
    pub shape: Shape,
    pub fixed: Fixed,
    pub payload_len: u64,
    /// The length of the saved header. The file's own header may have changed since.
    pub header_len: usize,
}

/// The first copy of the descriptor whose magic and checksum are intact.
pub(super) fn find(storage: &dyn Storage) -> Result<Option<[u8; LEN]>> {
    let Some(last) = storage.end()?.checked_sub(LEN as u64) else { return Ok(None) };
    for offset in [0, last] {
        let mut bytes = [0; LEN];
        if readable(storage.fill_at(&mut bytes, offset))?.is_some() && holds(&bytes) {
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

fn holds(bytes: &[u8; LEN]) -> bool {
    let (summed, sum) = bytes.split_at(LEN - CHECKSUM_LEN);
    bytes.starts_with(PARITY_MAGIC) && checksum(summed) == sum
}

pub(super) fn fixed_in(bytes: &[u8; LEN]) -> [u8; FIXED_LEN] {
    field(bytes, 16)
}

impl Descriptor {
    /// Checks every number, so that nothing that follows from them needs a check of its own.
    pub fn parse(bytes: &[u8; LEN]) -> Result<Self> {
        let [version, percent, block_log2] = field(bytes, PARITY_MAGIC.len());
        if version != VERSION {
            return Err(Error::Unsupported(format!("parity file version {version}")));
        }
        let short = |offset| usize::from(u16::from_le_bytes(field(bytes, offset)));
        let long = |offset| u32::from_le_bytes(field(bytes, offset)) as usize;
        let descriptor = Self {
            percent,
            shape: Shape {
                block_len: 1usize.checked_shl(block_log2.into()).unwrap_or(0),
                run: short(14),
                groups: long(56),
                data: short(60),
                parity: short(62),
            },
            fixed: Fixed::parse(fixed_in(bytes))?,
            payload_len: u64::from_le_bytes(field(bytes, 48)),
            header_len: long(64),
        };
        match descriptor.is_valid() {
            true => Ok(descriptor),
            false => Err(Error::UnusableParity("one of its numbers is out of range")),
        }
    }

    pub fn is_valid(&self) -> bool {
        (1..=100).contains(&self.percent)
            && (MIN_HEADER_LEN..=MAX_HEADER_LEN).contains(&self.header_len)
            && self.payload_len <= MAX_FILE_LEN
            && self.fixed.segment_size.plaintext_len(self.payload_len).is_some()
            && self.shape.is_valid()
            && self.group_count() <= MAX_FILE_LEN / self.record_len() as u64
    }

    pub fn to_bytes(self) -> [u8; LEN] {
        let Shape { block_len, run, groups, data, parity } = self.shape;
        let summed = [
            &PARITY_MAGIC[..],
            &[VERSION, self.percent, block_len.ilog2() as u8],
            &(run as u16).to_le_bytes(),
            &self.fixed.to_bytes(),
            &self.payload_len.to_le_bytes(),
            &(groups as u32).to_le_bytes(),
            &(data as u16).to_le_bytes(),
            &(parity as u16).to_le_bytes(),
            &(self.header_len as u32).to_le_bytes(),
        ]
        .concat();
        field(&[&summed[..], &checksum(&summed)].concat(), 0)
    }

    /// The blocks that hold some of the payload. The rest of the last span is zeros.
    pub fn block_count(&self) -> u64 {
        self.payload_len.div_ceil(self.shape.block_len as u64)
    }

    pub fn span_count(&self) -> u64 {
        self.block_count().div_ceil(self.shape.span_blocks())
    }

    pub fn group_count(&self) -> u64 {
        self.span_count() * self.shape.groups as u64
    }

    pub fn record_len(&self) -> usize {
        2 * self.shape.table_len() + self.shape.parity_len()
    }

    pub fn record_offset(&self, group: u64) -> u64 {
        self.end_len() + group * self.record_len() as u64
    }

    /// The length of each end of a parity file, which holds a descriptor and a saved header.
    pub fn end_len(&self) -> u64 {
        (LEN + self.header_len) as u64
    }

    pub fn file_len(&self) -> u64 {
        self.record_offset(self.group_count()) + self.end_len()
    }
}
