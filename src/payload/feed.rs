//! Cuts a source into batches of full segments, and keeps what is left at its end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::batch::{Batch, Placement};
use super::segment::Payload;
use crate::error::Result;
use crate::format::{Layout, SegmentSize};
use crate::io::{Buffer, Input, uninterrupted};
use crate::sys::HUGE_PAGE_LEN;

/// Large enough to spread the cost of a system call, and small enough to stay in an L2 cache
/// beside the pages that the kernel copies it from and to.
pub(crate) const BATCH_LEN: usize = 256 << 10;
/// A request to a device is aligned to its sectors, and with that margin fills one huge page.
const DIRECT_BATCH_LEN: usize = HUGE_PAGE_LEN - (32 << 10);
/// The first read. Later ones grow, so that a small input never pays for a large buffer.
const FIRST_READ_LEN: usize = 16 << 10;
/// A stream this quiet is idle: time to pass on what has come, and to look for a failure elsewhere.
const IDLE: Duration = Duration::from_millis(20);

/// Hands out the segments of an input, one batch at a time and in order.
pub(super) struct Feed<I> {
    pub input: I,
    /// The length of a full segment in the source.
    segment_len: usize,
    /// The length of the trailer. A segment is known to be full only when this many bytes follow
    /// it.
    holdback: usize,
    pub per_batch: usize,
    /// For the batches that a worker reads from storage.
    placement: Placement,
    /// The key, if the segments will be opened. With it, the feed can tell that a segment of an
    /// idle pipe is full without waiting for the holdback.
    payload: Option<Arc<Payload>>,
    pub next_index: u64,
    /// No segment from this one on is wanted.
    pub stop_at: u64,
    /// Its first `carried` bytes were read after the last full segment, and start the next batch.
    carry: Buffer,
    carried: usize,
    ended: bool,
}

impl<I: Input> Feed<I> {
    pub fn of_plaintext(input: I, segment_size: SegmentSize, next_index: u64) -> Self {
        let batch_len = if input.is_direct() { DIRECT_BATCH_LEN } else { BATCH_LEN };
        Self {
            input,
            segment_len: segment_size.plain(),
            holdback: 0,
            per_batch: (batch_len / segment_size.plain()).max(1),
            placement: Placement::InPlace,
            payload: None,
            next_index,
            stop_at: u64::MAX,
            carry: Buffer::default(),
            carried: 0,
            ended: false,
        }
    }

    /// A feed of sealed segments that will only be hashed. `input` stands at the first segment.
    pub fn of_sealed(input: I, layout: Layout) -> Self {
        Self {
            segment_len: layout.segment_size.sealed(),
            holdback: layout.trailer_len(),
            ..Self::of_plaintext(input, layout.segment_size, 0)
        }
    }

    /// A feed of sealed segments that will be opened. `input` stands at the first segment.
    pub fn of_ciphertext(input: I, payload: Arc<Payload>) -> Self {
        Self { payload: Some(Arc::clone(&payload)), ..Self::of_sealed(input, payload.layout()) }
    }

    /// With direct I/O, has the cipher lay out its output so that a disk can take it as it is.
    pub fn prepare_for_direct_output(&mut self, size: SegmentSize) {
        if self.input.is_direct()
            && let Some(ahead) = Placement::ahead(size, self.segment_len)
        {
            (self.placement, self.per_batch) = ahead;
        }
    }

    /// The most memory that one batch takes.
    pub fn batch_len(&self) -> usize {
        if matches!(self.placement, Placement::Ahead { .. }) {
            return HUGE_PAGE_LEN;
        }
        let buffers = if self.must_keep_input() { 2 } else { 1 };
        buffers * self.per_batch * self.segment_len + self.holdback
    }

    /// A segment that fails to open in place is wiped. A file can be read again, but a pipe cannot.
    fn must_keep_input(&self) -> bool {
        self.payload.is_some() && !self.input.is_stored()
    }

    /// The bytes, from segment `start` on, that are known to pass through.
    pub fn known_len(&self, start: u64) -> u64 {
        (self.next_index + self.certain_segments() - start).saturating_mul(self.segment_len as u64)
    }

    /// What follows the last full segment, once the source has ended.
    pub fn rest(&mut self) -> &mut [u8] {
        &mut self.carry[..self.carried]
    }

    /// Skips towards segment `index`, as far as that is possible without reading.
    pub fn jump_towards(&mut self, index: u64) {
        self.claim(self.certain_segments().min(index));
    }

    /// Forgets what was read, because the input now stands at segment `index`.
    pub fn restart_at(&mut self, index: u64) {
        (self.next_index, self.carried, self.ended) = (index, 0, false);
    }

    /// Gives `batch` its segments, or says that there are no more.
    pub fn next(&mut self, batch: &mut Batch, cancelled: &AtomicBool) -> Result<bool> {
        let wanted = self.stop_at.saturating_sub(self.next_index).min(self.per_batch as u64);
        // The second pass of a `VerifiedFile` checks one batch-sized run at a time. So a read that
        // starts inside a run gets a short first batch, and the later ones line up with the runs.
        let to_boundary = self.per_batch as u64 - self.next_index % self.per_batch as u64;
        let certain = self.certain_segments().min(wanted).min(to_boundary);
        (batch.segment_len, batch.first, batch.count, batch.unread_at) =
            (self.segment_len, self.next_index, 0, None);
        batch.rejected = None;
        batch.hashes.clear();
        if certain > 0 {
            (batch.count, batch.unread_at) = (certain as usize, Some(self.claim(certain)));
            batch.placement = self.placement;
        } else if wanted > 0 && !self.ended {
            batch.count = self.read(&mut batch.buffer, wanted as usize, cancelled)?;
            batch.filled = 0..batch.count * self.segment_len + self.carried;
            self.next_index += batch.count as u64;
            batch.placement =
                if self.must_keep_input() { Placement::Apart } else { Placement::InPlace };
        }
        Ok(batch.count > 0)
    }

    /// How many full segments the size of the input promises, without any reading.
    fn certain_segments(&self) -> u64 {
        if self.carried > 0 {
            return 0;
        }
        let in_file =
            self.input.certain_len().saturating_sub(self.holdback as u64) / self.segment_len as u64;
        in_file.min(self.stop_at.saturating_sub(self.next_index))
    }

    /// Steps over `segments` that a worker will read, and returns their offset in the storage.
    fn claim(&mut self, segments: u64) -> u64 {
        self.next_index += segments;
        self.input.advance(segments * self.segment_len as u64)
    }

    /// Reads until `buffer` starts with a full segment, and returns how many it holds.
    /// It never waits for a second one, so a slow pipe stays live.
    fn read(
        &mut self,
        buffer: &mut Buffer,
        wanted: usize,
        cancelled: &AtomicBool,
    ) -> Result<usize> {
        let mut filled = self.carried;
        buffer.grow(filled)?;
        buffer[..filled].copy_from_slice(&self.carry[..filled]);
        let mut probed = false;
        let count = loop {
            let full = filled.saturating_sub(self.holdback) / self.segment_len;
            if full > 0 {
                break full;
            }
            if !self.input.wait(IDLE) {
                if cancelled.load(Ordering::Relaxed) {
                    break 0;
                }
                if filled >= self.segment_len
                    && !std::mem::replace(&mut probed, true)
                    && self.is_full(&buffer[..self.segment_len])?
                {
                    break 1;
                }
                continue;
            }
            let most = wanted * self.segment_len + self.holdback;
            if buffer.len() == filled || !self.input.is_stored() {
                let seen = self
                    .next_index
                    .saturating_mul(self.segment_len as u64)
                    .saturating_add(filled as u64);
                let stepped = (seen.min(most as u64) as usize * 2).next_power_of_two();
                buffer.grow(stepped.max(FIRST_READ_LEN).min(most))?;
            }
            let end = buffer.len().min(most);
            match uninterrupted(|| self.input.read(&mut buffer[filled..end]))? {
                0 => {
                    self.ended = true;
                    break 0;
                }
                count => filled += count,
            }
        };
        let rest = &buffer[count * self.segment_len..filled];
        if rest.len() > self.carry.len() {
            self.carry.grow((2 * rest.len()).min(self.segment_len + self.holdback))?;
        }
        self.carry[..rest.len()].copy_from_slice(rest);
        self.carried = rest.len();
        Ok(count)
    }

    /// Whether `sealed` authenticates as the next segment. That proves it full, whatever follows.
    fn is_full(&self, sealed: &[u8]) -> Result<bool> {
        let Some(payload) = &self.payload else { return Ok(false) };
        Ok(payload.try_open(self.next_index, sealed)?.is_some())
    }
}
