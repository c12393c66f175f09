//! The header: its fixed part, its slots, its mac and its checksum.

use sha2::{Digest, Sha256};

use super::fields::{
    CHECKSUM_LEN, FIXED_LEN, MAC_LEN, MAGIC, MAX_HEADER_LEN, MAX_SLOTS, MIN_HEADER_LEN, PREFIX_LEN,
    VERSION, field,
};
use super::{END_SIGNATURE, EndMark, Layout, SegmentSize, Slot, not_aegisx, slot, wrapping};
use crate::cipher::{Cipher, Family};
use crate::error::{Error, Result};

/// The least spare room in a header that has any. It is enough for one more slot of any native key.
/// A post-quantum one takes 1,235 bytes.
const MIN_ROOM: usize = 1280;
const ROOMY_HEADER_ALIGN: usize = 4096;
const FLAG_PADDED: u8 = 1;

/// The first 32 bytes of a header. Every key of the file is bound to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fixed {
    pub cipher: Cipher,
    pub segment_size: SegmentSize,
    pub padded: bool,
    pub file_id: [u8; 16],
}

impl Fixed {
    pub fn to_bytes(self) -> [u8; FIXED_LEN] {
        let family = match self.cipher.family() {
            Family::Aegis128X => 1,
            Family::Aegis256X => 2,
        };
        let flags = if self.padded { FLAG_PADDED } else { 0 };
        let mut bytes = [0; FIXED_LEN];
        bytes[..11].copy_from_slice(MAGIC);
        bytes[11..16].copy_from_slice(&[
            VERSION,
            family,
            self.cipher.nu(),
            self.segment_size.log2(),
            flags,
        ]);
        bytes[16..].copy_from_slice(&self.file_id);
        bytes
    }

    pub fn parse(bytes: [u8; FIXED_LEN]) -> Result<Self> {
        let [version, family, nu, log2, flags] = field(&bytes, MAGIC.len());
        let unsupported = |what: &str, value: u8| Error::Unsupported(format!("{what} {value}"));
        if version != VERSION {
            return Err(unsupported("format version", version));
        }
        let family = match family {
            1 => Family::Aegis128X,
            2 => Family::Aegis256X,
            other => return Err(unsupported("cipher family", other)),
        };
        let cipher =
            Cipher::new(family, nu).ok_or_else(|| unsupported("parallelism degree", nu))?;
        let segment_size = SegmentSize::from_log2(log2)
            .ok_or_else(|| unsupported("segment size exponent", log2))?;
        if flags & !FLAG_PADDED != 0 {
            return Err(unsupported("feature flags", flags));
        }
        Ok(Self { cipher, segment_size, padded: flags == FLAG_PADDED, file_id: field(&bytes, 16) })
    }
}

/// What a file says of itself. Only unlocking the file shows that this is authentic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub(crate) fixed: Fixed,
    pub(crate) slots: Vec<Slot>,
    /// Whether it was put together from damaged copies, and so has no mac.
    pub(crate) is_remnant: bool,
    pub(super) bytes: Vec<u8>,
}

impl Header {
    /// The version of the format.
    pub fn version(&self) -> u8 {
        self.bytes[MAGIC.len()]
    }

    /// The cipher of the segments.
    pub fn cipher(&self) -> Cipher {
        self.fixed.cipher
    }

    /// The plaintext in a full segment, in bytes.
    pub fn segment_size(&self) -> usize {
        self.fixed.segment_size.plain()
    }

    /// Whether padding hides the length of the data.
    pub fn is_padded(&self) -> bool {
        self.fixed.padded
    }

    /// Random bytes that are drawn for each payload. A change of slots keeps them.
    pub fn file_id(&self) -> [u8; 16] {
        self.fixed.file_id
    }

    /// The first 32 bytes, which no change of slots touches. A companion names its file by them.
    pub(crate) fn fixed(&self) -> [u8; 32] {
        self.fixed.to_bytes()
    }

    /// The slots, each of which holds the file key under one credential.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// Reads the length that a header states at its start, and checks it before anyone allocates that much.
    pub(crate) fn declared_len(start: &[u8]) -> Result<usize> {
        if start.is_empty() || !start.iter().zip(MAGIC).all(|(found, magic)| found == magic) {
            return Err(not_aegisx(start, wrapping(start)));
        }
        if start.len() < PREFIX_LEN {
            return Err(Error::Truncated("the file ends inside its header".into()));
        }
        let len = u32::from_le_bytes(field(start, FIXED_LEN)) as usize;
        if !(MIN_HEADER_LEN..=MAX_HEADER_LEN).contains(&len) {
            return Err(Error::DamagedHeader("its length is out of range"));
        }
        Ok(len)
    }

    /// Parses the header that `bytes` starts with.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let len = Self::declared_len(bytes)?;
        let Some(bytes) = bytes.get(..len) else {
            // Only an end mark can tell whether the stated length is wrong or the file was cut.
            return Err(if bytes.ends_with(END_SIGNATURE) {
                Error::DamagedHeader("it claims to be longer than the file")
            } else {
                Error::Truncated("the file ends inside its header".into())
            });
        };
        let (summed, sum) = bytes.split_at(len - CHECKSUM_LEN);
        if checksum(summed) != sum {
            return Err(Error::DamagedHeader("its checksum is wrong"));
        }
        Ok(Self {
            fixed: Fixed::parse(field(bytes, 0))?,
            slots: slot::parse_list(&summed[PREFIX_LEN..summed.len() - MAC_LEN])?,
            is_remnant: false,
            bytes: bytes.to_vec(),
        })
    }

    /// The length of a header for `slots`, with or without room to add more.
    pub(crate) fn len_for(slots: &[Slot], room: bool) -> Result<usize> {
        if slots.len() > MAX_SLOTS {
            return Err(Error::OverLimit("a file holds at most 256 slots"));
        }
        let mut len =
            PREFIX_LEN + slots.iter().map(Slot::len).sum::<usize>() + MAC_LEN + CHECKSUM_LEN;
        if room {
            len = (len + MIN_ROOM).next_multiple_of(ROOMY_HEADER_ALIGN);
        }
        if len > MAX_HEADER_LEN {
            return Err(Error::OverLimit("a header holds at most 1 MiB"));
        }
        Ok(len)
    }

    /// Lays out a header of `len` bytes, which is at least what [`Self::len_for`] gives.
    pub(crate) fn build(
        fixed: Fixed,
        slots: &[Slot],
        len: usize,
        mac: impl FnOnce(&[u8]) -> [u8; MAC_LEN],
    ) -> Result<Self> {
        let mut bytes = Vec::with_capacity(len);
        bytes.extend(fixed.to_bytes());
        bytes.extend((len as u32).to_le_bytes());
        for slot in slots {
            slot.append_to(&mut bytes);
        }
        bytes.resize(len - MAC_LEN - CHECKSUM_LEN, 0);
        bytes.extend(mac(&bytes));
        bytes.extend(checksum(&bytes));
        // Nothing is ever written that a reader would refuse.
        Self::parse(&bytes)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn prefix(&self) -> &[u8] {
        &self.bytes[..PREFIX_LEN]
    }

    /// Whether `start` is the start of a copy of this header, perhaps with a few bytes damaged.
    pub(crate) fn resembles(&self, start: &[u8]) -> bool {
        let id = start.get(FIXED_LEN - 16..FIXED_LEN).unwrap_or_default();
        id.iter().zip(self.fixed.file_id).filter(|&(&found, own)| found == own).count() >= 8
    }

    /// Whether `start` is the start of another file's header. An end mark after such a header
    /// belongs to that other file.
    pub(crate) fn disowns(&self, start: &[u8]) -> bool {
        start.starts_with(MAGIC)
            && Self::declared_len(start).is_ok()
            && start.first_chunk().is_some_and(|&fixed| Fixed::parse(fixed).is_ok())
            && !self.resembles(start)
    }

    /// The bytes that the mac covers, and the mac.
    pub(crate) fn split_mac(&self) -> (&[u8], &[u8]) {
        let end = self.len() - CHECKSUM_LEN;
        self.bytes[..end].split_at(end - MAC_LEN)
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout { header_len: self.len(), segment_size: self.fixed.segment_size }
    }

    /// The spare header and the end mark, for a payload of `payload_len` bytes.
    pub(crate) fn trailer(&self, payload_len: u64) -> Vec<u8> {
        let mark = EndMark { payload_len, header_len: self.len() };
        [self.bytes(), &mark.to_bytes()].concat()
    }
}

pub(crate) fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_LEN] {
    field(&Sha256::digest(bytes), 0)
}
