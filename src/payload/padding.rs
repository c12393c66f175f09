//! Hides a file's length: `data || z zero bytes || z (8)`.

use std::io::{self, Read};

use crate::error::{Error, Result};
use crate::io::{Handover, Sink, slice, total_len, trailing_zeros};
use crate::keys::fill_random;
use crate::sampler::{self, TAIL_CUT};

pub(super) const COUNT_LEN: usize = 8;

/// Rounds up with Padmé (Nikitin et al., 2019), which leaves only O(log log n) bits of `len`.
pub(crate) fn padme(len: u64) -> u64 {
    if len < 2 {
        return len;
    }
    let exponent = len.ilog2();
    let kept_bits = exponent.ilog2() + 1;
    len.checked_next_multiple_of(1 << (exponent - kept_bits)).unwrap_or(len)
}

/// The padding for `data_len` bytes. Rounding comes before the noise, so that averaging many
/// copies of a file gives away only its bucket.
pub(crate) fn padding(data_len: u64) -> Result<impl Read + Send> {
    let noise = TAIL_CUT.wrapping_add_signed(sampler::sample(fill_random)?);
    let zeros = padme(data_len) - data_len + u64::from(noise);
    Ok(io::repeat(0).take(zeros).chain(io::Cursor::new(zeros.to_le_bytes())))
}

/// The length of the data, given that of the whole plaintext and its last 8 bytes.
pub(super) fn data_len(plaintext_len: u64, count: [u8; COUNT_LEN]) -> Result<u64> {
    let before_count = plaintext_len.checked_sub(COUNT_LEN as u64);
    before_count
        .and_then(|len| len.checked_sub(u64::from_le_bytes(count)))
        .ok_or(Error::DamagedPadding)
}

/// Strips padding from a stream. It holds back only the last 8 bytes and a count of zeros.
#[derive(Default)]
pub(super) struct Unpadder {
    /// Plaintext that a range skipped. Until data is seen, the padding may begin in there.
    pub skipped: u64,
    zeros: u64,
    held: Vec<u8>,
}

impl Unpadder {
    pub fn put(&mut self, pieces: &[&[u8]], sink: &mut dyn Sink) -> Result<()> {
        let held = std::mem::take(&mut self.held);
        let all = [&[&held[..]], pieces].concat();
        let len = total_len(&all);
        let before_count = len.saturating_sub(COUNT_LEN);
        let body: Vec<_> = slice(&all, 0, before_count).collect();
        let data_end = before_count - trailing_zeros(&body);
        if data_end > 0 {
            sink.put_zeros(std::mem::take(&mut self.zeros))?;
            sink.put(&slice(&body, 0, data_end).collect::<Vec<_>>())?;
            self.skipped = 0;
        }
        self.zeros += (before_count - data_end) as u64;
        self.held.extend(slice(&all, before_count, len).flatten());
        Ok(())
    }

    /// As [`Self::put`], for a sink that may keep the buffer.
    pub fn hand_over(&mut self, whole: &mut Handover, sink: &mut dyn Sink) -> Result<()> {
        let bytes = whole.bytes();
        let (body, count) = bytes.split_at(bytes.len().saturating_sub(COUNT_LEN));
        let zeros = trailing_zeros(&[body]);
        if zeros == body.len() {
            return self.put(&[bytes], sink);
        }
        // Data follows what was held back, so that was no padding.
        sink.put_zeros(self.zeros)?;
        sink.put(&[&self.held])?;
        *self = Self { skipped: 0, zeros: zeros as u64, held: count.to_vec() };
        whole.range.end -= zeros + COUNT_LEN;
        sink.hand_over(whole)
    }

    pub fn finish(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let Ok(count) = self.held.as_slice().try_into() else {
            // A range that starts inside the count starts after the data.
            return if self.skipped > 0 { Ok(()) } else { Err(Error::DamagedPadding) };
        };
        let data_len = data_len(self.skipped + self.zeros + COUNT_LEN as u64, count)?;
        sink.put_zeros(data_len.saturating_sub(self.skipped))
    }
}
