//! The strict ways to read a file, which stop at the first thing that is wrong.

use std::ops::Range;
use std::sync::Arc;

use super::unlocked::{Proven, UnlockedFile};
use crate::error::{Error, Result};
use crate::io::{Discard, Sink, StorageExt};
use crate::payload::{End, Extent, Run, Walk, running_total};

/// What a successful read has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decrypted {
    /// The bytes that went to the sink.
    pub len: u64,
    /// Whether the spare header is authentic but unlike the first, as after an interrupted rekey.
    /// A removed slot may live on in it.
    pub headers_differ: bool,
    /// Whether other text stands around the armor. Removing the file would lose that.
    pub has_other_text: bool,
}

impl Decrypted {
    pub(super) fn of(walk: &Walk, has_other_text: bool) -> Self {
        Self { len: walk.released_len(), headers_differ: walk.headers_differ, has_other_text }
    }
}

impl UnlockedFile<'_> {
    /// Decrypts the whole file in parallel, and finishes `sink`.
    ///
    /// `progress` is told, in order and from any of the threads, how many bytes are done so far,
    /// padding included.
    ///
    /// # Errors
    ///
    /// Those of the source and of `sink`, and [damage](Error::is_damage). What was written by then
    /// is authentic, but only the start of the data.
    pub fn decrypt(
        &mut self,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        self.reserve(0..u64::MAX, sink)?;
        self.read_whole(
            &mut Walk::new(Arc::clone(&self.payload), Extent::WHOLE, None),
            sink,
            progress,
        )
    }

    /// Decrypts a range of the data, or as much of it as there is.
    ///
    /// In binary storage it reads only the segments that it needs. Damage elsewhere doesn't matter.
    ///
    /// # Errors
    ///
    /// Those of [`Self::decrypt`].
    pub(crate) fn decrypt_range(
        &mut self,
        range: Range<u64>,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        let payload = Arc::clone(&self.payload);
        self.reserve(range.clone(), sink)?;
        let end = match self.binary_storage().filter(|_| payload.header.fixed.padded) {
            Some(storage) => End::by_size(&payload, storage)?,
            None => None,
        };
        let mut walk = Walk::new(Arc::clone(&payload), Extent::Range(range.clone()), end);
        let error = match self.walk(&mut walk, sink, progress) {
            Err(error) if error.is_damage() && walk.proven_len == 0 => error,
            outcome => return outcome,
        };
        // The range may start in bytes that follow the file, where there is no data to lose.
        match self.binary_storage().map(|storage| End::find(&payload, storage)).transpose()? {
            Some(Some(end)) if end.index < payload.segment_size().index_of(range.start) => {
                sink.finish()?;
                Ok(Decrypted { len: 0, headers_differ: false, has_other_text: false })
            }
            _ => Err(error),
        }
    }

    /// Checks that the file is whole and authentic, in parallel.
    ///
    /// # Errors
    ///
    /// Those of [`Self::decrypt`], and [`Error::HeadersDiffer`]. [`Self::survey`] then tells how
    /// much is lost.
    pub fn verify(&mut self, progress: impl FnMut(u64) + Send) -> Result<()> {
        let mut walk = Walk::new(Arc::clone(&self.payload), Extent::WHOLE, None).counting_only();
        self.read_whole(&mut walk, &mut Discard, progress).and_then(refuse_differing_headers)
    }

    /// Checks only both headers, the last segment and the size. For a whole file in binary storage
    /// that takes constant time.
    ///
    /// # Errors
    ///
    /// Those of [`Self::verify`].
    pub fn verify_end(&mut self) -> Result<()> {
        let payload = Arc::clone(&self.payload);
        let end = self.binary_storage().map(|storage| End::find(&payload, storage)).transpose()?;
        let mut walk = Walk::new(payload, Extent::END, end.flatten());
        self.walk(&mut walk, &mut Discard, drop).and_then(refuse_differing_headers)
    }

    pub(super) fn read_whole(
        &mut self,
        walk: &mut Walk,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        let outcome = self.walk(walk, sink, progress);
        self.proven = Proven { len: walk.proven_len, includes_last: walk.saw_last };
        outcome
    }

    fn walk(
        &mut self,
        walk: &mut Walk,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        let threads = self.threads();
        let run = Run { threads, progress: &mut running_total(progress) };
        let has_other_text = self.with_segments(|segments| walk.run(segments, sink, run))?;
        sink.finish()?;
        Ok(Decrypted::of(walk, has_other_text))
    }

    /// Tells `sink` how much to expect. That goes by the input's real size, never by a length that
    /// the input claims.
    pub(super) fn reserve(&self, range: Range<u64>, sink: &mut dyn Sink) -> Result<()> {
        if let Some(storage) = self.binary_storage() {
            sink.reserve(storage.end()?.min(range.end).saturating_sub(range.start));
        }
        Ok(())
    }
}

pub(super) fn refuse_differing_headers(decrypted: Decrypted) -> Result<()> {
    if decrypted.headers_differ { Err(Error::HeadersDiffer) } else { Ok(()) }
}
