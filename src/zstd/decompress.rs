//! Decompresses all that is written to it, into another sink.

use super::decode::Decoder;
use super::errors::through_library;
use crate::error::Result;
use crate::io::Sink;

pub(crate) struct Decompressor<'a> {
    decoder: Decoder,
    sink: &'a mut (dyn Sink + Send),
}

impl<'a> Decompressor<'a> {
    pub fn new(sink: &'a mut (dyn Sink + Send), threads: usize) -> Self {
        Self { decoder: Decoder::new(threads), sink }
    }

    fn pass_on(&mut self, is_end: bool) -> Result<()> {
        while self.decoder.advance(is_end).map_err(through_library)? {
            self.sink.put(&[self.decoder.content()])?;
        }
        Ok(())
    }
}

impl Sink for Decompressor<'_> {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        pieces.iter().try_for_each(|piece| self.decoder.push(piece))?;
        self.pass_on(false)
    }

    fn finish(&mut self) -> Result<()> {
        self.pass_on(true)?;
        self.decoder.check_end().map_err(through_library)?;
        self.sink.finish()
    }
}
