//! Turns UTF-8 or UTF-16 into one byte for each ASCII character, which is all that armor uses.

use std::io::Read;

use crate::error::Result;
use crate::stream::source::uninterrupted;

const CHUNK_LEN: usize = 64 << 10;

type ByteOrder = fn([u8; 2]) -> u16;

pub(super) struct Narrow<R> {
    pub input: R,
    utf16: Option<ByteOrder>,
    raw: Vec<u8>,
    /// Bytes at the start of `raw` that have been read and not yet passed on.
    pending: usize,
    ended: bool,
}

impl<R: Read> Narrow<R> {
    /// `start` has been read from `input` already.
    pub fn new(start: &[u8], input: R) -> Self {
        let (utf16, start): (Option<ByteOrder>, _) = match start {
            [0xff, 0xfe, rest @ ..] => (Some(u16::from_le_bytes), rest),
            [0xfe, 0xff, rest @ ..] => (Some(u16::from_be_bytes), rest),
            [0xef, 0xbb, 0xbf, rest @ ..] | rest => (None, rest),
        };
        let mut raw = start.to_vec();
        raw.resize(CHUNK_LEN, 0);
        Self { input, utf16, raw, pending: start.len(), ended: false }
    }

    /// Appends the text of one read, and returns false once there is no more.
    pub fn append_to(&mut self, text: &mut Vec<u8>) -> Result<bool> {
        if self.ended {
            return Ok(false);
        }
        let count = uninterrupted(|| self.input.read(&mut self.raw[self.pending..]))?;
        self.ended = count == 0;
        let raw = &self.raw[..std::mem::take(&mut self.pending) + count];
        let Some(unit) = self.utf16 else {
            text.extend_from_slice(raw);
            return Ok(true);
        };
        let (pairs, odd) = raw.as_chunks();
        text.extend(pairs.iter().map(|&pair| u8::try_from(unit(pair)).unwrap_or(0xff)));
        if let [byte] = *odd {
            (self.raw[0], self.pending) = (byte, 1);
        }
        Ok(true)
    }
}
