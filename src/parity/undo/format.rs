//! The parts of an undo file: a preamble, and then records in the order of their offsets.

use std::ops::Range;

use crate::error::Result;
use crate::format::{CHECKSUM_LEN, FIXED_LEN, Header, field};
use crate::io::{Storage, StorageExt};

/// The last byte is the version.
const MAGIC: &[u8; 12] = b"\x89AGXUND\r\n\x1a\n\x01";
pub(super) const PREAMBLE_LEN: usize = 80;
pub(super) const MAX_RECORD_LEN: usize = 1 << 20;
pub(super) const BUFFER_LEN: usize = 256 << 10;
/// With every offset below this, no sum of them overflows.
const MAX_FILE_LEN: u64 = 1 << 62;

/// The file as it was before the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Preamble {
    pub fixed: [u8; FIXED_LEN],
    pub header_checksum: [u8; CHECKSUM_LEN],
    pub header_len: u32,
    pub payload_len: u64,
    pub size: u64,
}

/// Bytes that the file had at an offset.
#[derive(PartialEq, Eq)]
pub(super) struct Record {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Preamble {
    pub fn of(header: &Header, payload_len: u64, size: u64) -> Self {
        Self {
            fixed: header.fixed(),
            header_checksum: field(header.bytes(), header.len() - CHECKSUM_LEN),
            header_len: header.len() as u32,
            payload_len,
            size,
        }
    }

    pub fn read(storage: &dyn Storage) -> Result<Option<Self>> {
        let bytes = storage.bytes_at(0, PREAMBLE_LEN)?;
        let found = (bytes.len() == PREAMBLE_LEN && bytes.starts_with(MAGIC)).then(|| Self {
            fixed: field(&bytes, 12),
            header_checksum: field(&bytes, 44),
            header_len: u32::from_le_bytes(field(&bytes, 60)),
            payload_len: u64::from_le_bytes(field(&bytes, 64)),
            size: u64::from_le_bytes(field(&bytes, 72)),
        });
        Ok(found.filter(|found| found.payload_len.max(found.size) <= MAX_FILE_LEN))
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [
            &MAGIC[..],
            &self.fixed,
            &self.header_checksum,
            &self.header_len.to_le_bytes(),
            &self.payload_len.to_le_bytes(),
            &self.size.to_le_bytes(),
        ]
        .concat()
    }

    pub fn payload(&self) -> Range<u64> {
        self.header_len.into()..u64::from(self.header_len) + self.payload_len
    }
}

impl Record {
    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    /// The part of it that lies in `range`.
    pub fn within(self, range: &Range<u64>) -> Option<Self> {
        let (offset, end) = (self.offset.max(range.start), self.end().min(range.end));
        let index = |at: u64| (at - self.offset) as usize;
        (offset < end).then(|| Self { offset, bytes: self.bytes[index(offset)..index(end)].into() })
    }
}
