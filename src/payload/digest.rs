//! The digest that a signature states. It needs no key.

use std::fmt;
use std::ops::ControlFlow;

use blake3::{Hash, Hasher};

use super::batch::Batch;
use super::end::missing_bytes;
use super::feed::{BATCH_LEN, Feed};
use super::{Run, pipeline};
use crate::error::{Error, Rejection, Result};
use crate::format::{END_MARK_LEN, EndMark, FIXED_LEN, Fixed, Header, SegmentSize, TAG_LEN};
use crate::io::Source;

/// Names one payload: every segment with its tag, and the part of the header that never changes.
///
/// Slots and armor are left out, so only encrypting anew changes it. It is displayed in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest {
    pub(crate) fixed: [u8; FIXED_LEN],
    pub(crate) hash: Hash,
}

impl Digest {
    /// The cheap half of [`Self::check`], which needs only the header.
    pub(crate) fn check_header(&self, header: &Header) -> Result<()> {
        if self.fixed == header.fixed.to_bytes() {
            Ok(())
        } else {
            Err(Rejection::OtherFile.into())
        }
    }

    pub(crate) fn check(&self, found: &Self) -> Result<()> {
        if self == found { Ok(()) } else { Err(Rejection::OtherPayload.into()) }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.hash.fmt(f)
    }
}

/// Takes the hash of each segment, in order.
pub(crate) struct Digester {
    fixed: Fixed,
    whole: Hasher,
    runs: Option<Runs>,
}

impl Digester {
    pub fn new(fixed: Fixed) -> Self {
        let mut whole = Hasher::new();
        whole.update(b"aegisx v1 signature").update(&fixed.to_bytes());
        Self { fixed, whole, runs: None }
    }

    /// Also keeps a hash of each run of segments, by which a second pass can tell any change.
    pub fn keeping_runs(self) -> Self {
        Self { runs: Some(Runs::new(self.fixed.segment_size)), ..self }
    }

    pub(super) fn add(&mut self, hashes: &[Hash]) -> Result<()> {
        hashes.iter().try_for_each(|hash| {
            self.whole.update(hash.as_bytes());
            self.runs.as_mut().map_or(Ok(()), |runs| runs.add(hash))
        })
    }

    pub fn digest(&self) -> Digest {
        Digest { fixed: self.fixed.to_bytes(), hash: self.whole.finalize() }
    }

    pub fn into_runs(self) -> Option<Runs> {
        self.runs
    }
}

/// One hash for each run of segments: the hash of their hashes. A run is as long as a batch.
pub(crate) struct Runs {
    sealed_len: usize,
    segments_in_run: usize,
    full: Vec<Hash>,
    /// The segments after the last full run.
    rest: Hasher,
}

impl Runs {
    fn new(size: SegmentSize) -> Self {
        let segments_in_run = (BATCH_LEN / size.plain()).max(1);
        Self { sealed_len: size.sealed(), segments_in_run, full: Vec::new(), rest: Hasher::new() }
    }

    fn add(&mut self, segment: &Hash) -> Result<()> {
        self.rest.update(segment.as_bytes());
        if self.rest.count() == (self.segments_in_run * blake3::OUT_LEN) as u64 {
            self.full.try_reserve(1).map_err(|_| Error::out_of_memory(size_of_val(&*self.full)))?;
            self.full.push(self.rest.finalize());
            self.rest.reset();
        }
        Ok(())
    }

    /// The bytes in every run but the last.
    pub fn run_len(&self) -> u64 {
        (self.segments_in_run * self.sealed_len) as u64
    }

    /// Whether `bytes` are the same as run `number` was in the first pass.
    pub fn holds(&self, number: u64, bytes: &[u8]) -> bool {
        let mut run = Hasher::new();
        for segment in bytes.chunks(self.sealed_len) {
            run.update(blake3::hash(segment).as_bytes());
        }
        run.finalize()
            == self.full.get(number as usize).copied().unwrap_or_else(|| self.rest.finalize())
    }
}

/// Hashes all of `source`, which stands at the first segment, and opens nothing. Also says whether
/// the spare differs from `header`.
pub(crate) fn digest_unopened(header: &Header, source: Source, run: Run) -> Result<(Digest, bool)> {
    let (layout, mut digester) = (header.layout(), Digester::new(header.fixed));
    let mut feed = Feed::of_sealed(source, layout);
    let hash = |batch: &mut Batch| {
        batch.hashes = batch.segments().map(blake3::hash).collect();
        batch.is_spent = true;
        Ok(())
    };
    pipeline::run(&mut feed, run.threads, hash, |batch| {
        digester.add(&batch.hashes)?;
        (run.progress)(layout.segment_size.plain_offset(batch.count as u64));
        Ok(ControlFlow::Continue(()))
    })?;

    let (offset, tail) = (layout.segment_offset(feed.next_index), feed.rest());
    let (last, spare) = split_end(header, offset, tail)?;
    digester.add(&[blake3::hash(last)])?;
    (run.progress)((last.len() - TAG_LEN) as u64);
    Ok((digester.digest(), spare != *header))
}

/// The last segment and the spare header in `tail`, which runs from `offset` to the end of the file.
///
/// With no key, only the trailer shows where the payload ends, so the trailer must be sound.
fn split_end<'a>(header: &Header, offset: u64, tail: &'a [u8]) -> Result<(&'a [u8], Header)> {
    let file_len = offset + tail.len() as u64;
    let (last, trailer) = tail.split_at(tail.len().saturating_sub(header.layout().trailer_len()));
    let (spare, mark) = trailer.split_at(trailer.len().saturating_sub(END_MARK_LEN));
    let mark = EndMark::parse(mark).filter(|mark| mark.header_len == header.len());
    match mark.map(EndMark::file_len) {
        Some(stated) if stated == file_len && last.len() >= TAG_LEN => {
            let spare = Header::parse(spare).ok().filter(|spare| spare.prefix() == header.prefix());
            Ok((last, spare.ok_or(Error::DamagedTrailer("spare header"))?))
        }
        Some(stated) if stated > file_len => {
            Err(missing_bytes(stated - file_len, "before its end mark"))
        }
        _ if spare.starts_with(header.prefix()) => Err(Error::DamagedTrailer("end mark")),
        _ => Err(Error::Truncated(
            "the file does not end in its end mark, unless other bytes follow it".into(),
        )),
    }
}
