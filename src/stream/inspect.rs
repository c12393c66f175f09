//! What can be told about a file with no key. None of it is authenticated.

use memchr::memmem;

use super::opening::{self, Opened};
use super::source::{self, Source};
use super::{Sink, ends};
use crate::error::{Error, Result};
use crate::format::{END_MARK_LEN, END_SIGNATURE, EndMark, Header, Layout};

/// How far back from the end the end mark is looked for. A bound keeps the time constant.
const TAIL_LEN: usize = 2 << 20;

pub(crate) struct Inspection {
    pub header: Header,
    pub armored: bool,
    pub completeness: Completeness,
    /// Unknown if the file is padded, or not all there.
    pub plaintext_len: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Completeness {
    Whole,
    /// With the number of missing bytes, if an end mark is left to tell it.
    CutShort(Option<u64>),
    ExtraBytes(u64),
}

pub(crate) fn inspect(source: Source) -> Result<Inspection> {
    let Opened { header, mut source, armored } = opening::open(source)?;
    let layout = header.layout();
    let mut tail = Tail { bytes: Vec::new(), file_len: layout.header_len as u64 };
    if let Some(storage) = source.storage() {
        tail.file_len = ends::size(storage)?;
        for len in [END_MARK_LEN, TAIL_LEN] {
            let len = tail.file_len.min(len as u64);
            tail.bytes = storage.bytes_at(tail.file_len - len, len as usize)?;
            if tail.last_mark(layout).is_some_and(|mark| mark.file_len() == tail.file_len) {
                break;
            }
        }
    } else {
        match source::copy(&mut source, &mut tail) {
            Ok(()) | Err(Error::Truncated(_)) => {}
            Err(error) => return Err(error),
        }
    }

    let mark = tail.last_mark(layout);
    let completeness = match mark.map(EndMark::file_len) {
        None => Completeness::CutShort(None),
        Some(len) if len > tail.file_len => Completeness::CutShort(Some(len - tail.file_len)),
        Some(len) if len < tail.file_len => Completeness::ExtraBytes(tail.file_len - len),
        Some(_) => Completeness::Whole,
    };
    let plaintext_len = mark
        .filter(|mark| !header.fixed.padded && mark.file_len() <= tail.file_len)
        .and_then(|mark| layout.segment_size.plaintext_len(mark.payload_len));
    Ok(Inspection { header, armored, completeness, plaintext_len })
}

/// The last bytes of a file.
struct Tail {
    bytes: Vec<u8>,
    file_len: u64,
}

impl Tail {
    /// The end mark that stands where it says that the file ends, or else the last one.
    fn last_mark(&self, layout: Layout) -> Option<EndMark> {
        let start = self.file_len - self.bytes.len() as u64;
        let mut found = None;
        for end in
            memmem::find_iter(&self.bytes, END_SIGNATURE).map(|offset| offset + END_SIGNATURE.len())
        {
            let possible = |mark: &EndMark| {
                mark.header_len == layout.header_len
                    && layout.segment_size.plaintext_len(mark.payload_len).is_some()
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
