//! The one way in which segments are read in order, for the pipeline and the `Reader` alike.
//!
//! [`Opener::open`] may run on any thread. [`Walk::take`] then gets the batches in order, and
//! [`Walk::finish`] whatever follows the last full segment. Only authentic bytes reach the sink.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::batch::{Batch, Output};
use super::end::missing_bytes;
use super::feed::Feed;
use super::{Digest, Digester, End, Payload, Run, Runs, Trim, last_segment_in, pipeline};
use crate::error::{Error, Result};
use crate::format::{EndMark, TAG_LEN};
use crate::io::{SharedStorage, Sink, Source, StorageExt, trailing_zeros};

/// How much of a file to read.
#[derive(Clone, Debug)]
pub(crate) enum Extent {
    /// The data from this offset on, and a trailer that must be sound.
    From(u64),
    /// These bytes of the data, or as many of them as there are.
    Range(Range<u64>),
}

impl Extent {
    pub const WHOLE: Self = Self::From(0);
    /// No data: only the last segment and the trailer.
    pub const END: Self = Self::From(u64::MAX - 1);
}

/// The state of one read through the segments of a file.
pub(crate) struct Walk {
    opener: Opener,
    trim: Trim,
    /// An authentic last segment is all the proof that a range needs, whatever follows it.
    is_range: bool,
    pub(super) next_index: u64,
    /// No segment from this one on is wanted.
    stop_at: u64,
    /// How many bytes of plaintext have proved authentic.
    pub proven_len: u64,
    pub saw_last: bool,
    /// Whether the spare header is authentic but unlike the first, as after an interrupted rekey.
    pub headers_differ: bool,
    digester: Option<Digester>,
    /// The digest that the segments must turn out to have.
    signed: Option<Digest>,
}

impl Walk {
    /// With `end` at hand, a padded range need not read on to learn whether its zeros are data.
    pub fn new(payload: Arc<Payload>, extent: Extent, end: Option<End>) -> Self {
        let (size, mut unpad) = (payload.segment_size(), payload.header.fixed.padded);
        let (mut wanted, is_range) = match extent {
            Extent::From(start) => (start..u64::MAX, false),
            Extent::Range(range) => (range, true),
        };
        if let Some(data_len) = end.and_then(|end| end.data_len).filter(|_| is_range) {
            (wanted.end, unpad) = (wanted.end.min(data_len), false);
        }
        let first_wanted = size.index_of(wanted.start).min(end.map_or(u64::MAX, |end| end.index));
        Self {
            opener: Opener { payload, first_wanted, counts_only: false, hashes: false },
            is_range,
            next_index: 0,
            stop_at: if unpad { u64::MAX } else { wanted.end.div_ceil(size.plain() as u64) },
            trim: Trim::new(wanted, unpad),
            proven_len: 0,
            saw_last: false,
            headers_differ: false,
            digester: None,
            signed: None,
        }
    }

    /// Gives the sink only the number of bytes, so that the memory of a batch is free sooner. Use
    /// it with a sink that discards them.
    pub fn counting_only(mut self) -> Self {
        self.opener.counts_only = !self.trim.unpads();
        self
    }

    /// Also hashes the very bytes that are opened. The walk must cover the whole file. It fails at
    /// the end unless the file has the digest that was `signed`.
    pub fn hashing(mut self, digester: Digester, signed: Option<Digest>) -> Self {
        (self.opener.hashes, self.digester, self.signed) = (true, Some(digester), signed);
        self
    }

    pub fn into_runs(self) -> Option<Runs> {
        self.digester?.into_runs()
    }

    /// The bytes that have gone to the sink.
    pub fn released_len(&self) -> u64 {
        self.trim.released_len()
    }

    pub(super) fn opener(&self) -> &Opener {
        &self.opener
    }

    /// Takes all of `source`, which stands at the first segment, through the pipeline. Says
    /// whether other text was seen around its armor.
    pub fn run(&mut self, source: Source, sink: &mut (dyn Sink + Send), run: Run) -> Result<bool> {
        let (opener, storage) = (self.opener.clone(), source.stored().map(|(storage, _)| storage));
        let mut feed = Feed::of_ciphertext(source, Arc::clone(&opener.payload));
        if !opener.counts_only {
            feed.prepare_for_direct_output(opener.payload.segment_size());
        }
        feed.jump_towards(opener.first_wanted);
        feed.stop_at = self.stop_at;
        self.skip_to(feed.next_index);
        if !self.is_over() {
            let open = |batch: &mut Batch| opener.open(batch, storage);
            pipeline::run(&mut feed, run.threads, open, |batch| {
                self.with_progress(run.progress, |walk| walk.take(batch, sink))
            })?;
        }
        if !self.is_over() {
            self.with_progress(run.progress, |walk| walk.finish(feed.rest(), true, sink))?;
        }
        Ok(feed.input.has_other_text())
    }

    fn with_progress<T>(
        &mut self,
        progress: &mut dyn FnMut(u64),
        step: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before = self.proven_len;
        let outcome = step(self);
        progress(self.proven_len - before);
        outcome
    }

    pub(super) fn is_over(&self) -> bool {
        self.saw_last || self.trim.is_done()
    }

    /// Passes over segments that come before the wanted ones.
    pub(super) fn skip_to(&mut self, index: u64) {
        let count = index.saturating_sub(self.next_index);
        self.trim.skip(self.opener.payload.segment_size().plain_offset(count));
        self.next_index += count;
    }

    /// Releases the next batch, which [`Opener::open`] has seen.
    pub(super) fn take(
        &mut self,
        batch: &mut Batch,
        sink: &mut dyn Sink,
    ) -> Result<ControlFlow<()>> {
        let size = self.opener.payload.segment_size();
        let end = batch.first + batch.count as u64;
        self.skip_to(self.opener.first_wanted.min(end));
        let len = size.plain_offset(end - self.next_index);
        if let Some(digester) = &mut self.digester {
            digester.add(&batch.hashes[..batch.count])?;
        }
        if batch.is_spent {
            self.trim.put_zeros(len, sink)?;
        } else if len > 0 {
            match batch.opened((self.next_index - batch.first) as usize) {
                Output::Pieces(pieces) => self.trim.put(&pieces, sink)?,
                Output::Whole(mut whole) => self.trim.hand_over(&mut whole, sink)?,
            }
        }
        (self.next_index, self.proven_len) = (end, self.proven_len + len);
        // Damage past the last byte that was wanted is no failure.
        if let Some(rejected) = batch.rejected.as_ref().filter(|_| !self.is_over()) {
            self.finish(rejected, false, sink)?;
        }
        Ok(if self.is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Ends the walk at `tail`, which must start with the last segment. If `is_all`, `tail` is all
    /// that is left of the input. Otherwise more is left than a last segment and a trailer would
    /// take.
    pub(super) fn finish(
        &mut self,
        mut tail: &[u8],
        is_all: bool,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let payload = Arc::clone(&self.opener.payload);
        let sealed_len = payload.segment_size().sealed();
        while !self.is_over() {
            let index = self.next_index;
            let expected = tail.len().checked_sub(payload.layout().trailer_len());
            if let Some(last) = last_segment_in(&payload, index, tail, expected)? {
                self.check_digest(&tail[..last.bytes().len() + TAG_LEN])?;
                self.release(last.bytes(), sink)?;
                self.trim.finish(sink)?;
                self.saw_last = true;
                return match check_trailer(&payload, index, last.bytes().len() + TAG_LEN, tail) {
                    Ok(headers_differ) => {
                        self.headers_differ = headers_differ;
                        Ok(())
                    }
                    Err(Error::Truncated(why)) if !self.trim.is_done() => {
                        Err(Error::Truncated(why))
                    }
                    Err(_) if self.is_range => Ok(()),
                    Err(error) => Err(error),
                };
            }
            if !is_all {
                return Err(payload.damaged(index));
            }
            // In a file that was cut, what was held back for the trailer may be more segments.
            let full = tail.get(..sealed_len).map(|sealed| payload.try_open(index, sealed));
            let Some(segment) = full.transpose()?.flatten() else {
                return Err(explain_missing_last(&payload, index, tail));
            };
            if let Some(digester) = &mut self.digester {
                digester.add(&[blake3::hash(&tail[..sealed_len])])?;
            }
            self.release(segment.bytes(), sink)?;
            tail = &tail[sealed_len..];
        }
        Ok(())
    }

    /// The digest is checked before the padding and the trailer, so that a forged file is reported
    /// as forged and not as damaged.
    fn check_digest(&mut self, last_sealed: &[u8]) -> Result<()> {
        let Some(digester) = &mut self.digester else { return Ok(()) };
        digester.add(&[blake3::hash(last_sealed)])?;
        self.signed.map_or(Ok(()), |signed| signed.check(&digester.digest()))
    }

    fn release(&mut self, plaintext: &[u8], sink: &mut dyn Sink) -> Result<()> {
        self.next_index += 1;
        self.proven_len += plaintext.len() as u64;
        self.trim.put(&[plaintext], sink)
    }
}

/// The part of a walk that workers do in parallel: authenticating and decrypting a batch.
#[derive(Clone)]
pub(super) struct Opener {
    pub payload: Arc<Payload>,
    pub first_wanted: u64,
    counts_only: bool,
    hashes: bool,
}

impl Opener {
    /// Opens the segments of `batch`, and ends the batch at the first one that does not
    /// open as a full segment. Segments before the wanted ones are only checked not to be the last.
    pub fn open(&self, batch: &mut Batch, storage: Option<&SharedStorage>) -> Result<()> {
        let (payload, layout) = (&self.payload, self.payload.layout());
        let tail_len = layout.segment_size.sealed() + layout.trailer_len();
        if self.hashes {
            batch.hashes = batch.segments().map(blake3::hash).collect();
        }
        let unwanted =
            self.first_wanted.saturating_sub(batch.first).min(batch.count as u64) as usize;
        let mut full = 0;
        for index in (batch.first..).take(unwanted) {
            if last_segment_in(payload, index, batch.onward(full, tail_len), None)?.is_some() {
                break;
            }
            full += 1;
        }
        if full == unwanted {
            full = batch.open(&payload.cipher, unwanted)?;
        }
        if full < batch.count {
            let offset = layout.segment_offset(batch.first + full as u64);
            batch.rejected = Some(match storage {
                Some(storage) => storage.bytes_at(offset, tail_len)?,
                None => batch.onward(full, tail_len).to_vec(),
            });
            batch.count = full;
        }
        batch.is_spent = self.counts_only && batch.rejected.is_none();
        Ok(())
    }
}

/// Checks what follows the last segment, and says whether the spare header differs from the first.
fn check_trailer(payload: &Payload, index: u64, last_len: usize, tail: &[u8]) -> Result<bool> {
    let (layout, after_last) = (payload.layout(), &tail[last_len..]);
    let Some((trailer, extra)) = after_last.split_at_checked(layout.trailer_len()) else {
        let missing = (layout.trailer_len() - after_last.len()) as u64;
        return Err(missing_bytes(missing, "from its end"));
    };
    if !extra.is_empty() {
        let is_zeros = trailing_zeros(&[extra]) == extra.len();
        return Err(if is_zeros { Error::BlockPadding } else { Error::TrailingBytes });
    }
    let (spare, mark) = trailer.split_at(layout.header_len);
    let differs = spare != payload.header.bytes();
    if differs && payload.header_copy(spare).is_none() {
        return Err(Error::DamagedTrailer("spare header"));
    }
    let payload_len = layout.segment_offset(index) - layout.header_len as u64 + last_len as u64;
    if mark != (EndMark { payload_len, header_len: layout.header_len }).to_bytes() {
        return Err(Error::DamagedTrailer("end mark"));
    }
    Ok(differs)
}

fn explain_missing_last(payload: &Payload, index: u64, tail: &[u8]) -> Error {
    let layout = payload.layout();
    let file_len = layout.segment_offset(index) + tail.len() as u64;
    let spare = &tail[tail.len().saturating_sub(layout.trailer_len())..];
    let is_own =
        |mark: &EndMark| mark.header_len == layout.header_len && !payload.header.disowns(spare);
    match EndMark::parse(tail).filter(is_own) {
        Some(mark) if mark.file_len() > file_len => {
            missing_bytes(mark.file_len() - file_len, "before its end mark")
        }
        Some(_) => payload.damaged(index),
        // The spare header is there, so the file was not cut, and its last segment is damaged.
        None if memchr::memmem::find(tail, payload.header.prefix()).is_some() => {
            payload.damaged(index)
        }
        None if tail.ends_with(&[0; 64]) => {
            Error::Truncated("the file ends in zeros, which replace or follow its end".into())
        }
        None => Error::Truncated(format!(
            "the file stops after {file_len} bytes, with no last segment or end mark"
        )),
    }
}
