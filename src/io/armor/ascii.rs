//! Turns UTF-8 or UTF-16 into one byte for each ASCII character, which is all that armor uses.

use std::io::Read;

use encoding_rs::{Decoder, UTF_8};

use crate::error::Result;
use crate::io::text::encoding_of;
use crate::io::uninterrupted;

const CHUNK_LEN: usize = 64 << 10;

pub(super) struct AsciiReader<R> {
    pub input: R,
    utf16: Option<Decoder>,
    raw: Vec<u8>,
    /// Bytes at the start of `raw` that have been read and not yet passed on.
    pending: usize,
    ended: bool,
}

impl<R: Read> AsciiReader<R> {
    /// `start` has been read from `input` already.
    pub fn new(start: &[u8], input: R) -> Self {
        let (encoding, mark_len) = encoding_of(start);
        let utf16 = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        let mut raw = start[mark_len..].to_vec();
        raw.resize(CHUNK_LEN, 0);
        Self { input, utf16, raw, pending: start.len() - mark_len, ended: false }
    }

    /// Appends the text of one read, and returns false once there is no more.
    pub fn append_to(&mut self, text: &mut Vec<u8>) -> Result<bool> {
        if self.ended {
            return Ok(false);
        }
        let count = uninterrupted(|| self.input.read(&mut self.raw[self.pending..]))?;
        self.ended = count == 0;
        let raw = &self.raw[..std::mem::take(&mut self.pending) + count];
        let Some(decoder) = &mut self.utf16 else {
            text.extend_from_slice(raw);
            return Ok(true);
        };
        let mut units = vec![0; raw.len() + 4];
        let (_, _, len, _) = decoder.decode_to_utf16(raw, &mut units, false);
        text.extend(units[..len].iter().map(|&unit| u8::try_from(unit).unwrap_or(0xff)));
        Ok(true)
    }
}
