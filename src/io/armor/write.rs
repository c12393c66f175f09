//! Writes armor.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::syntax::{BEGIN, END};
use crate::error::Result;
use crate::io::Sink;

const LINE_LEN: usize = 64;
const BYTES_PER_LINE: usize = LINE_LEN / 4 * 3;
/// How much is encoded at a time, so that memory does not grow with the segment size.
const STEP: usize = 512 * BYTES_PER_LINE;

/// Passes bytes to a sink, armored or as they are.
pub(crate) struct Armor(Option<Encoder>);

struct Encoder {
    pending: Vec<u8>,
    base64: String,
    text: Vec<u8>,
}

impl Encoder {
    /// Encodes the first `len` pending bytes, and passes on all the text so far and `suffix`.
    fn drain(&mut self, len: usize, suffix: &[u8], sink: &mut dyn Sink) -> Result<()> {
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

    fn drain_whole_lines(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.drain(self.pending.len() / BYTES_PER_LINE * BYTES_PER_LINE, &[], sink)
    }
}

impl Armor {
    pub fn new(armor: bool) -> Self {
        Self(armor.then(|| Encoder {
            pending: Vec::new(),
            base64: String::new(),
            text: [BEGIN, b"\n"].concat(),
        }))
    }

    pub fn put(&mut self, pieces: &[&[u8]], sink: &mut dyn Sink) -> Result<()> {
        let Some(encoder) = &mut self.0 else {
            return sink.put(pieces);
        };
        for part in pieces.iter().flat_map(|piece| piece.chunks(STEP)) {
            encoder.pending.extend_from_slice(part);
            if encoder.pending.len() >= STEP {
                encoder.drain_whole_lines(sink)?;
            }
        }
        encoder.drain_whole_lines(sink)
    }

    pub fn finish(self, sink: &mut dyn Sink) -> Result<()> {
        if let Some(mut encoder) = self.0 {
            encoder.drain(encoder.pending.len(), &[END, b"\n"].concat(), sink)?;
        }
        sink.finish()
    }
}
