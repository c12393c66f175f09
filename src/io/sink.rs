//! Where bytes go.

use std::io::{self, IoSlice, Write};
use std::ops::Range;

use super::Buffer;
use crate::error::{Error, Result};

static ZEROS: [u8; 16 << 10] = [0; 16 << 10];

/// An output, which takes bytes in order. Every [`Write`] is one.
///
/// A method that fails should return [`Error::Write`].
pub trait Sink {
    /// Takes the next bytes. They come in pieces, so that segments are never copied to join them.
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()>;

    /// Takes the next bytes, and may keep their buffer in exchange for another. That is how the
    /// command's direct I/O avoids a copy. No sink outside this crate can do so.
    #[doc(hidden)]
    fn hand_over(&mut self, whole: &mut Handover<'_>) -> Result<()> {
        self.put(&[whole.bytes()])
    }

    /// Takes `count` zeros, which a file may leave as a hole.
    fn put_zeros(&mut self, mut count: u64) -> Result<()> {
        while count > 0 {
            let len = count.min(ZEROS.len() as u64);
            self.put(&[&ZEROS[..len as usize]])?;
            count -= len;
        }
        Ok(())
    }

    /// Is told, before any bytes, about how many will come. That is never more than the input's
    /// real size accounts for.
    fn reserve(&mut self, _len: u64) {}

    /// Passes on whatever is still held. It is called once all is put, and never after a failure.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Bytes for a sink, in a buffer whose owner needs none of its contents afterwards.
pub struct Handover<'a> {
    pub(crate) buffer: &'a mut Buffer,
    pub(crate) range: Range<usize>,
}

impl Handover<'_> {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }
}

impl<W: Write + ?Sized> Sink for W {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        let pieces = pieces.iter().filter(|piece| !piece.is_empty());
        let mut slices: Vec<_> = pieces.map(|piece| IoSlice::new(piece)).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            match self.write_vectored(rest) {
                Ok(0) => return Err(Error::Write(io::ErrorKind::WriteZero.into())),
                Ok(count) => IoSlice::advance_slices(&mut rest, count),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::Write(error)),
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.flush().map_err(Error::Write)
    }
}

pub(crate) struct Discard;

impl Sink for Discard {
    fn put(&mut self, _: &[&[u8]]) -> Result<()> {
        Ok(())
    }

    fn put_zeros(&mut self, _: u64) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn total_len(pieces: &[&[u8]]) -> usize {
    pieces.iter().map(|piece| piece.len()).sum()
}

/// Bytes `start..end` of the joined `pieces`, still in pieces.
pub(crate) fn slice<'a>(
    pieces: &[&'a [u8]],
    start: usize,
    end: usize,
) -> impl Iterator<Item = &'a [u8]> {
    let mut offset = 0;
    pieces.iter().filter_map(move |piece| {
        let within = |at: usize| at.saturating_sub(offset).min(piece.len());
        let part = piece.get(within(start)..within(end));
        offset += piece.len();
        part.filter(|part| !part.is_empty())
    })
}
