//! Writes armor.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{BEGIN, END};
use crate::error::Result;
use crate::stream::Sink;

const LINE_LEN: usize = 64;
const BYTES_PER_LINE: usize = LINE_LEN / 4 * 3;
/// How much is encoded at a time, so that memory does not grow with the segment size.
const STEP: usize = 512 * BYTES_PER_LINE;

/// Passes bytes to `inner`, armored or as they are.
pub(crate) struct ArmorSink<S> {
    pub inner: S,
    encoder: Option<Encoder>,
}

struct Encoder {
    pending: Vec<u8>,
    base64: String,
    text: Vec<u8>,
}

impl<S: Sink> ArmorSink<S> {
    pub fn new(inner: S, armor: bool) -> Self {
        let encoder = || Encoder {
            pending: Vec::new(),
            base64: String::new(),
            text: [BEGIN, b"\n"].concat(),
        };
        Self { inner, encoder: armor.then(encoder) }
    }
}

impl Encoder {
    /// Encodes the first `len` pending bytes, and passes on all the text so far and `suffix`.
    fn drain(&mut self, len: usize, suffix: &[u8], sink: &mut impl Sink) -> Result<()> {
        self.base64.clear();
        STANDARD.encode_string(&self.pending[..len], &mut self.base64);
        self.pending.drain(..len);
        for line in self.base64.as_bytes().chunks(LINE_LEN) {
            self.text.extend_from_slice(line);
            self.text.push(b'\n');
        }
        sink.put(&[&self.text, suffix])?;
        self.text.clear();
        Ok(())
    }

    fn drain_whole_lines(&mut self, sink: &mut impl Sink) -> Result<()> {
        self.drain(self.pending.len() / BYTES_PER_LINE * BYTES_PER_LINE, &[], sink)
    }
}

impl<S: Sink> Sink for ArmorSink<S> {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        let Some(encoder) = &mut self.encoder else {
            return self.inner.put(pieces);
        };
        for part in pieces.iter().flat_map(|piece| piece.chunks(STEP)) {
            encoder.pending.extend_from_slice(part);
            if encoder.pending.len() >= STEP {
                encoder.drain_whole_lines(&mut self.inner)?;
            }
        }
        encoder.drain_whole_lines(&mut self.inner)
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(encoder) = &mut self.encoder {
            encoder.drain(encoder.pending.len(), &[END, b"\n"].concat(), &mut self.inner)?;
        }
        self.inner.finish()
    }
}
