//! An output that is not a file of its own, and the check that keeps binary data off a terminal.

use std::fs::File;
use std::io;

use crate::error::Error;
use crate::io::Sink;
use crate::sys::Blocking;

/// Stdout, a device or a FIFO: written as it is, never truncated or renamed over.
pub(crate) struct StreamOutput {
    pub(super) file: File,
    /// On a terminal: the start of a character that the last write cut in two.
    text_check: Option<Vec<u8>>,
    pub(super) met_binary: bool,
}

impl StreamOutput {
    /// With `only_text`, a write fails unless it is text that is safe to show on a terminal.
    pub(super) fn new(file: File, only_text: bool) -> Self {
        Self { file, text_check: only_text.then(Vec::new), met_binary: false }
    }
}

impl Sink for StreamOutput {
    fn put(&mut self, pieces: &[&[u8]]) -> crate::error::Result<()> {
        if let Some(partial) = &mut self.text_check
            && !pieces.iter().all(|piece| continues_text(partial, piece))
        {
            self.met_binary = true;
            return Err(Error::Write(io::ErrorKind::InvalidData.into()));
        }
        Blocking(&self.file).put(pieces)
    }
}

/// Whether `partial` and `piece` are UTF-8 that cannot steer a terminal.
fn continues_text(partial: &mut Vec<u8>, piece: &[u8]) -> bool {
    let bytes = zeroize::Zeroizing::new([partial, piece].concat());
    let (whole, rest) = match str::from_utf8(&bytes) {
        Ok(_) => (&bytes[..], &[][..]),
        Err(error) if error.error_len().is_none() => bytes.split_at(error.valid_up_to()),
        Err(_) => return false,
    };
    *partial = rest.to_vec();
    str::from_utf8(whole).is_ok_and(|text| {
        !text.contains(|c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r'))
    })
}
