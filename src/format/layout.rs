//! Where each part of a file lies.

use super::{MAX_HEADER_LEN, MIN_HEADER_LEN, field};

pub(crate) const TAG_LEN: usize = 32;
pub(crate) const END_MARK_LEN: usize = 16;
pub(crate) const END_SIGNATURE: &[u8; 4] = b"\x89END";

/// The plaintext size of a full segment: a power of two from 4 KiB to 16 MiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SegmentSize(u8);

impl SegmentSize {
    pub const DEFAULT: Self = Self(16);
    pub const RULE: &str = "a segment size is a power of two from 4 KiB to 16 MiB";

    pub fn from_log2(log2: u8) -> Option<Self> {
        (12..=24).contains(&log2).then_some(Self(log2))
    }

    pub fn from_bytes(bytes: u64) -> Option<Self> {
        Self::from_log2(bytes.trailing_zeros() as u8).filter(|_| bytes.is_power_of_two())
    }

    pub fn log2(self) -> u8 {
        self.0
    }

    pub fn plain(self) -> usize {
        1 << self.0
    }

    /// The size of a full segment in the file, tag included.
    pub fn sealed(self) -> usize {
        self.plain() + TAG_LEN
    }

    /// The offset in the plaintext of segment `index`.
    pub fn plain_offset(self, index: u64) -> u64 {
        index.saturating_mul(self.plain() as u64)
    }

    /// The segment that holds plaintext byte `offset`.
    pub fn index_of(self, offset: u64) -> u64 {
        offset >> self.0
    }

    /// The length of the payload, tags included, for `plaintext_len` bytes.
    pub fn payload_len(self, plaintext_len: u64) -> u64 {
        plaintext_len.saturating_add(TAG_LEN as u64 * (self.index_of(plaintext_len) + 1))
    }

    /// The inverse of [`Self::payload_len`], if any plaintext gives a payload of that length.
    pub fn plaintext_len(self, payload_len: u64) -> Option<u64> {
        let sealed = self.sealed() as u64;
        let last = (payload_len % sealed).checked_sub(TAG_LEN as u64)?;
        Some(self.plain_offset(payload_len / sealed) + last)
    }
}

/// The two numbers that fix every offset in a file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub header_len: usize,
    pub segment_size: SegmentSize,
}

impl Layout {
    pub fn segment_offset(self, index: u64) -> u64 {
        index
            .saturating_mul(self.segment_size.sealed() as u64)
            .saturating_add(self.header_len as u64)
    }

    /// The spare header and the end mark together.
    pub fn trailer_len(self) -> usize {
        self.header_len + END_MARK_LEN
    }

    /// The length of the payload, if a file of `file_len` bytes is whole.
    pub fn payload_len(self, file_len: u64) -> Option<u64> {
        file_len.checked_sub((self.header_len + self.trailer_len()) as u64)
    }
}

/// The last 16 bytes of a file. Nothing authenticates them, so they are only ever a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EndMark {
    pub payload_len: u64,
    pub header_len: usize,
}

impl EndMark {
    /// Parses the end mark that `bytes` ends with.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.last_chunk::<END_MARK_LEN>()?;
        let mark = Self {
            payload_len: u64::from_le_bytes(field(bytes, 0)),
            header_len: u32::from_le_bytes(field(bytes, 8)) as usize,
        };
        let plausible = bytes.ends_with(END_SIGNATURE)
            && (MIN_HEADER_LEN..=MAX_HEADER_LEN).contains(&mark.header_len)
            // No file is larger, and sums of offsets below this cannot overflow.
            && mark.payload_len <= i64::MAX as u64;
        plausible.then_some(mark)
    }

    pub fn to_bytes(self) -> [u8; END_MARK_LEN] {
        let mut bytes = [0; END_MARK_LEN];
        bytes[..8].copy_from_slice(&self.payload_len.to_le_bytes());
        bytes[8..12].copy_from_slice(&(self.header_len as u32).to_le_bytes());
        bytes[12..].copy_from_slice(END_SIGNATURE);
        bytes
    }

    /// The size of the file that this mark was written for.
    pub fn file_len(self) -> u64 {
        self.payload_len + (2 * self.header_len + END_MARK_LEN) as u64
    }
}
