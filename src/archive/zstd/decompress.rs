//! The two ways to get the content: all of it into a sink, or parts of it by their offsets.

use anyhow::Result;

use super::check_built_in;
use super::decode::Decoder;
use super::table::{Start, Table};
use crate::archive::plaintext::Bytes;
use crate::io::Sink;
use crate::report::failure::Failure;

/// A shorter way is read through, so that unpacking everything never looks at the table.
const WORTH_A_SEEK: u64 = 64 << 10;

pub(crate) struct Decompressor<'a> {
    decoder: Decoder,
    sink: &'a mut (dyn Sink + Send),
}

impl<'a> Decompressor<'a> {
    pub fn new(sink: &'a mut (dyn Sink + Send), threads: usize) -> Self {
        Self { decoder: Decoder::new(threads), sink }
    }

    fn pass_on(&mut self, is_end: bool) -> crate::error::Result<()> {
        while self.decoder.advance(is_end)? {
            self.sink.put(&[self.decoder.content()])?;
        }
        Ok(())
    }
}

impl Sink for Decompressor<'_> {
    fn put(&mut self, pieces: &[&[u8]]) -> crate::error::Result<()> {
        pieces.iter().for_each(|piece| self.decoder.push(piece));
        self.pass_on(false)
    }

    fn finish(&mut self) -> crate::error::Result<()> {
        self.pass_on(true)?;
        self.decoder.check_end()?;
        self.sink.finish()
    }
}

pub(crate) struct Decompressed<B> {
    compressed: B,
    decoder: Decoder,
    /// Of the next input for the decoder, and of the content that it has at hand.
    position: Start,
    /// How the input has ended. An error waits until the content before it has been taken.
    end: Option<Result<()>>,
    is_damaged: bool,
    /// Where the last read failed.
    failure: Option<u64>,
    /// Read on first need.
    table: Option<Option<Table>>,
}

impl<B: Bytes> Decompressed<B> {
    pub fn new(compressed: B, threads: usize) -> Result<Self> {
        check_built_in()?;
        Ok(Self {
            compressed,
            decoder: Decoder::new(threads),
            position: Start::default(),
            end: None,
            is_damaged: false,
            failure: None,
            table: None,
        })
    }

    fn table(&mut self) -> Option<&Table> {
        self.table.get_or_insert_with(|| Table::read(&mut self.compressed)).as_ref()
    }

    fn content_end(&self) -> u64 {
        self.position.content + self.decoder.content().len() as u64
    }

    fn load(&mut self, offset: u64) -> Result<()> {
        let (reached, must_restart) = (self.content_end(), offset < self.position.content);
        let must_restart = must_restart || self.failure.is_some();
        if self.can_seek() && (must_restart || offset - reached >= WORTH_A_SEEK) {
            let frame = self.table().map(|table| table.frame_of(offset)).unwrap_or_default();
            if must_restart || frame.content > reached {
                self.decoder.reset();
                (self.position, self.end, self.is_damaged) = (frame, None, false);
            }
        }
        while self.content_end() <= offset {
            self.position.content = self.content_end();
            while !self.decoder.advance(self.end.is_some())? {
                match self.end.replace(Ok(())) {
                    Some(ended) => return ended.and_then(|()| Ok(self.decoder.check_end()?)),
                    None => self.feed(),
                }
            }
        }
        Ok(())
    }

    fn feed(&mut self) {
        self.end = match self.compressed.at(self.position.compressed) {
            Ok([]) => Some(Ok(())),
            Ok(bytes) => {
                let bytes = &bytes[..bytes.len().min(self.decoder.appetite())];
                self.decoder.push(bytes);
                self.position.compressed += bytes.len() as u64;
                None
            }
            Err(error) => {
                self.is_damaged = self.compressed.past_damage().is_some();
                Some(Err(Failure::of(error).into()))
            }
        };
    }
}

impl<B: Bytes> Bytes for Decompressed<B> {
    fn at(&mut self, offset: u64) -> Result<&[u8]> {
        if !(self.position.content..self.content_end()).contains(&offset) {
            let mut loaded = self.load(offset);
            // The damage may lie in a frame before the one that is wanted.
            let reached = self.content_end();
            if loaded.is_err()
                && self.is_damaged
                && self.table().is_some_and(|table| table.frame_of(offset).content > reached)
            {
                self.failure = Some(offset);
                loaded = self.load(offset);
            }
            self.failure = loaded.is_err().then_some(offset);
            loaded?;
        }
        let within = usize::try_from(offset - self.position.content).ok();
        Ok(within.and_then(|within| self.decoder.content().get(within..)).unwrap_or_default())
    }

    fn can_seek(&self) -> bool {
        self.compressed.can_seek()
    }

    fn len(&mut self) -> Option<u64> {
        None
    }

    fn past_damage(&mut self) -> Option<u64> {
        let offset = self.failure.filter(|_| self.is_damaged)?;
        Some(self.table()?.frame_after(offset)?.content)
    }
}
