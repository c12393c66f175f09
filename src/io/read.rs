//! Loops around [`Read::read`] that give the library's errors.

use std::io::{self, Read};

use zeroize::Zeroizing;

use super::{Buffer, Sink, zeroed};
use crate::error::{Error, Result};

/// Repeats a read that a signal interrupted.
pub(crate) fn uninterrupted(mut read: impl FnMut() -> io::Result<usize>) -> Result<usize> {
    loop {
        match read() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result.map_err(Error::reading),
        }
    }
}

/// Reads until `buffer` is full or the input ends.
pub(crate) fn fill(input: &mut impl Read, buffer: &mut [u8]) -> Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match uninterrupted(|| input.read(&mut buffer[filled..]))? {
            0 => break,
            count => filled += count,
        }
    }
    Ok(filled)
}

/// Reads up to `limit` bytes and one more, which lets the parser tell that there were too many.
pub(crate) fn read_secret(mut input: impl Read, limit: usize) -> Result<Zeroizing<Vec<u8>>> {
    let (mut buffer, mut len) = (Buffer::default(), 0);
    while len == buffer.len() && len <= limit {
        buffer.grow((4 * len).clamp(4096, limit + 1))?;
        len += fill(&mut input, &mut buffer[len..])?;
    }
    Ok(Zeroizing::new(buffer[..len].to_vec()))
}

/// Like [`io::copy`], but it tells a failed read from a failed write.
pub(crate) fn copy(input: &mut impl Read, sink: &mut dyn Sink) -> Result<()> {
    let mut buffer = zeroed(256 << 10)?;
    loop {
        match uninterrupted(|| input.read(&mut buffer))? {
            0 => return Ok(()),
            count => sink.put(&[&buffer[..count]])?,
        }
    }
}
