//! Where bytes go.

use std::io::{self, IoSlice, Write};

use crate::error::{Error, Result};

static ZEROS: [u8; 16 << 10] = [0; 16 << 10];

/// Takes bytes in order. They come in pieces, so that segments are never copied to join them.
pub(crate) trait Sink {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()>;

    fn put_zeros(&mut self, mut count: u64) -> Result<()> {
        while count > 0 {
            let len = count.min(ZEROS.len() as u64);
            self.put(&[&ZEROS[..len as usize]])?;
            count -= len;
        }
        Ok(())
    }

    /// Whether only the number of bytes matters to it.
    fn discards(&self) -> bool {
        false
    }

    /// Passes on whatever is still held. Nothing is put after this.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

impl<S: Sink + ?Sized> Sink for &mut S {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        (**self).put(pieces)
    }

    fn put_zeros(&mut self, count: u64) -> Result<()> {
        (**self).put_zeros(count)
    }

    fn finish(&mut self) -> Result<()> {
        (**self).finish()
    }
}

pub(crate) struct Discard;

impl Sink for Discard {
    fn discards(&self) -> bool {
        true
    }

    fn put(&mut self, _: &[&[u8]]) -> Result<()> {
        Ok(())
    }

    fn put_zeros(&mut self, _: u64) -> Result<()> {
        Ok(())
    }
}

/// Any writer as a sink.
pub(crate) struct WriteSink<W>(pub W);

impl<W: Write> Sink for WriteSink<W> {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        write_all_vectored(&mut self.0, pieces.iter().copied())
    }

    fn finish(&mut self) -> Result<()> {
        self.0.flush().map_err(Error::Write)
    }
}

pub(crate) fn write_all_vectored<'a>(
    output: &mut impl Write,
    pieces: impl Iterator<Item = &'a [u8]>,
) -> Result<()> {
    let mut slices: Vec<_> = pieces.filter(|piece| !piece.is_empty()).map(IoSlice::new).collect();
    let mut rest = &mut slices[..];
    while !rest.is_empty() {
        match output.write_vectored(rest) {
            Ok(0) => return Err(Error::Write(io::ErrorKind::WriteZero.into())),
            Ok(count) => IoSlice::advance_slices(&mut rest, count),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(Error::Write(error)),
        }
    }
    Ok(())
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
