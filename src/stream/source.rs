//! Where bytes come from.

use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use super::Sink;
use crate::error::{Error, Result};
use crate::sys;

/// Files in /sys claim the size of a page, whatever they hold.
const LARGEST_FALSE_SIZE: u64 = 64 << 10;

/// Bytes that can be read at any offset.
pub(crate) trait Storage {
    fn size(&self) -> io::Result<u64>;

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Fills `buffer` with bytes that [`Self::size`] has promised.
    fn fill_at(&self, mut buffer: &mut [u8], mut offset: u64) -> Result<()> {
        while !buffer.is_empty() {
            match uninterrupted(|| self.read_at(buffer, offset))? {
                0 => return Err(Error::InputShrank),
                count => {
                    buffer = &mut buffer[count..];
                    offset += count as u64;
                }
            }
        }
        Ok(())
    }

    /// The caller has bounded `len`.
    fn bytes_at(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = super::buffer::zeroed(len)?;
        self.fill_at(&mut bytes, offset)?;
        Ok(bytes)
    }
}

impl Storage for File {
    fn size(&self) -> io::Result<u64> {
        sys::file_size(self)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        sys::read_at(self, buffer, offset)
    }
}

/// Bytes that come once, in order.
pub(crate) trait Stream: Read + Send {
    /// Waits up to `timeout` for a read to be possible. A stream that cannot tell says yes.
    fn wait(&mut self, _timeout: Duration) -> bool {
        true
    }
}

/// Any reader as a stream.
pub(crate) struct Blocking<R>(pub R);

impl<R: Read> Read for Blocking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<R: Read + Send> Stream for Blocking<R> {}

/// An input and a position in it.
pub(crate) enum Source<'a> {
    File {
        storage: &'a (dyn Storage + Sync),
        position: u64,
        /// The size when reading began.
        size: u64,
    },
    Stream(Box<dyn Stream + 'a>),
}

impl<'a> Source<'a> {
    pub fn file(storage: &'a (dyn Storage + Sync)) -> Result<Self> {
        Ok(Self::File { storage, position: 0, size: storage.size().map_err(Error::reading)? })
    }

    pub fn stream(stream: impl Stream + 'a) -> Self {
        Self::Stream(Box::new(stream))
    }

    pub fn storage(&self) -> Option<&'a (dyn Storage + Sync)> {
        match self {
            Self::File { storage, .. } => Some(*storage),
            Self::Stream(_) => None,
        }
    }

    /// How many more bytes can be counted on without reading them.
    pub(super) fn certain_len(&self) -> u64 {
        match *self {
            Self::File { position, size, .. } if size > LARGEST_FALSE_SIZE => {
                size.saturating_sub(position)
            }
            _ => 0,
        }
    }

    /// Steps over `len` of the certain bytes, and returns their offset in [`Self::storage`].
    pub(super) fn advance(&mut self, len: u64) -> u64 {
        match self {
            Self::File { position, .. } => std::mem::replace(position, *position + len),
            Self::Stream(_) => 0,
        }
    }
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => stream.read(buffer),
            Self::File { storage, position, size } => {
                let count = storage.read_at(buffer, *position)?;
                if count == 0 && storage.size()? < *size {
                    return Err(Error::InputShrank.into());
                }
                *position += count as u64;
                Ok(count)
            }
        }
    }
}

impl Stream for Source<'_> {
    fn wait(&mut self, timeout: Duration) -> bool {
        match self {
            Self::Stream(stream) => stream.wait(timeout),
            Self::File { .. } => true,
        }
    }
}

/// Repeats a read that a signal interrupted.
pub(super) fn uninterrupted(mut read: impl FnMut() -> io::Result<usize>) -> Result<usize> {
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

/// Like [`io::copy`], but it tells a failed read from a failed write.
pub(crate) fn copy(input: &mut impl Read, sink: &mut dyn Sink) -> Result<()> {
    let mut buffer = super::buffer::zeroed(256 << 10)?;
    loop {
        match uninterrupted(|| input.read(&mut buffer))? {
            0 => return Ok(()),
            count => sink.put(&[&buffer[..count]])?,
        }
    }
}
