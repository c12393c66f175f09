//! What can be told about a file with no key. None of it is authenticated.

use memchr::memmem;

use super::EncryptedFile;
use crate::error::{Error, Result};
use crate::format::{END_MARK_LEN, END_SIGNATURE, EndMark, Header};
use crate::io::{Sink, Source, StorageExt, copy};

/// How far back from the end the end mark is looked for. A bound keeps the time constant.
const TAIL_LEN: usize = 2 << 20;

/// What the size and the end mark of a file say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inspection {
    /// Whether the file has the size that its end mark states.
    pub completeness: Completeness,
    /// The length of the data. Unknown if the file is padded, or not all there.
    pub data_len: Option<u64>,
}

/// How the size of a file compares with what its end mark states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completeness {
    /// They agree. The bytes between the ends may still be damaged.
    Whole,
    /// With the number of missing bytes, if an end mark is left in the last 2 MiB to tell it.
    CutShort(Option<u64>),
    /// With the number of bytes too many.
    ExtraBytes(u64),
}

impl EncryptedFile<'_> {
    /// Looks at the end of the file. This needs no key, and nothing that it finds is authenticated.
    /// In binary storage it takes constant time.
    ///
    /// # Errors
    ///
    /// [`Error::Read`], and [`Error::DamagedArmor`].
    pub fn inspect(&mut self) -> Result<Inspection> {
        let header = self.header().clone();
        let mut tail = Tail { bytes: Vec::new(), file_len: header.len() as u64 };
        if let Some(storage) = self.binary_storage() {
            tail.file_len = storage.end()?;
            for len in [header.layout().trailer_len(), TAIL_LEN] {
                tail.bytes = storage.bytes_at(tail.file_len.saturating_sub(len as u64), len)?;
                if tail.last_mark(&header).is_some_and(|mark| mark.file_len() == tail.file_len) {
                    break;
                }
            }
        } else {
            match self.with_segments(|mut rest: Source| copy(&mut rest, &mut tail)) {
                Ok(()) | Err(Error::Truncated(_)) => {}
                Err(error) => return Err(error),
            }
        }

        let mark = tail.last_mark(&header);
        let completeness = match mark.map(EndMark::file_len) {
            None => Completeness::CutShort(None),
            Some(len) if len > tail.file_len => Completeness::CutShort(Some(len - tail.file_len)),
            Some(len) if len < tail.file_len => Completeness::ExtraBytes(tail.file_len - len),
            Some(_) => Completeness::Whole,
        };
        let data_len = mark
            .filter(|mark| !header.is_padded() && mark.file_len() <= tail.file_len)
            .and_then(|mark| header.fixed.segment_size.plaintext_len(mark.payload_len));
        Ok(Inspection { completeness, data_len })
    }
}

/// The last bytes of a file.
struct Tail {
    bytes: Vec<u8>,
    file_len: u64,
}

impl Tail {
    /// The end mark that stands where it says that the file ends, or else the last one that
    /// does not belong to another file.
    fn last_mark(&self, header: &Header) -> Option<EndMark> {
        let start = self.file_len - self.bytes.len() as u64;
        let mut found = None;
        for end in
            memmem::find_iter(&self.bytes, END_SIGNATURE).map(|offset| offset + END_SIGNATURE.len())
        {
            let spare = end.checked_sub(header.len() + END_MARK_LEN);
            let possible = |mark: &EndMark| {
                mark.header_len == header.len()
                    && header.fixed.segment_size.plaintext_len(mark.payload_len).is_some()
                    && !spare.is_some_and(|spare| header.disowns(&self.bytes[spare..]))
            };
            match EndMark::parse(&self.bytes[..end]).filter(possible) {
                Some(mark) if mark.file_len() == start + end as u64 => return Some(mark),
                mark => found = mark.or(found),
            }
        }
        found
    }
}

impl Sink for Tail {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        if self.bytes.len() > 2 * TAIL_LEN {
            self.bytes.drain(..self.bytes.len() - TAIL_LEN);
        }
        for piece in pieces {
            self.bytes.extend_from_slice(piece);
            self.file_len += piece.len() as u64;
        }
        Ok(())
    }
}
