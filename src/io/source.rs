//! Inputs that are read in order.

use std::fmt;
use std::io::{self, Read};
use std::time::Duration;

use super::armor::ArmorReader;
use super::{SharedStorage, Storage, StorageExt};
use crate::error::{Error, Result};

/// Files in /sys claim the size of a page, whatever they hold.
const LARGEST_FALSE_SIZE: u64 = 64 << 10;

/// Bytes that come once, from an input that can tell when it is idle, such as a pipe.
///
/// Full segments are then passed on without waiting for more, and damage ends the work at once.
pub(crate) trait Stream: Read + Send {
    /// Waits up to `timeout` for a read to be possible, and says whether it is.
    fn wait(&mut self, timeout: Duration) -> bool;
}

/// An input: a reader, which is read once, or storage, which can be read anywhere and again.
pub struct Source<'a>(Origin<'a>);

enum Origin<'a> {
    Storage {
        storage: &'a SharedStorage<'a>,
        position: u64,
        /// The size when reading began.
        size: u64,
    },
    Reader(Box<dyn Read + Send + 'a>),
    Stream(Box<dyn Stream + 'a>),
    Armor(Box<ArmorReader<Source<'a>>>),
}

impl<'a> Source<'a> {
    /// All of `storage`. Threads read it side by side, and only as much of it as they need.
    ///
    /// # Errors
    ///
    /// [`Error::Read`] if its size cannot be had.
    pub fn storage(storage: &'a (dyn Storage + Sync)) -> Result<Self> {
        Ok(Self(Origin::Storage { storage, position: 0, size: storage.end()? }))
    }

    /// Any reader. It is read once, in order.
    pub fn reader(reader: impl Read + Send + 'a) -> Self {
        Self(Origin::Reader(Box::new(reader)))
    }

    /// A reader that can tell when it is idle.
    pub(crate) fn stream(stream: impl Stream + 'a) -> Self {
        Self(Origin::Stream(Box::new(stream)))
    }

    pub(crate) fn armor(text: Box<ArmorReader<Self>>) -> Self {
        Self(Origin::Armor(text))
    }

    /// The storage, and its size when reading began.
    pub(crate) fn stored(&self) -> Option<(&'a SharedStorage<'a>, u64)> {
        match self.0 {
            Origin::Storage { storage, size, .. } => Some((storage, size)),
            _ => None,
        }
    }

    /// Whether this is armor, and anything else has been seen around it.
    pub(crate) fn has_other_text(&self) -> bool {
        matches!(&self.0, Origin::Armor(text) if text.has_other_text())
    }
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.0 {
            Origin::Storage { storage, position, size } => {
                let count = storage.read_at(buffer, *position)?;
                if count == 0 && storage.size()? < *size {
                    return Err(Error::InputShrank.into());
                }
                *position += count as u64;
                Ok(count)
            }
            Origin::Reader(reader) => reader.read(buffer),
            Origin::Stream(stream) => stream.read(buffer),
            Origin::Armor(text) => text.read(buffer),
        }
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").finish_non_exhaustive()
    }
}

/// An input as the pipeline needs it, to cut it into segments. The defaults are those of a plain reader.
pub(crate) trait Input: Read {
    /// As [`Stream::wait`].
    fn wait(&mut self, _timeout: Duration) -> bool {
        true
    }

    /// Whether what has been read can be read again.
    fn is_stored(&self) -> bool {
        false
    }

    /// As [`Storage::is_direct`].
    fn is_direct(&self) -> bool {
        false
    }

    /// How many more bytes can be counted on without reading them.
    fn certain_len(&self) -> u64 {
        0
    }

    /// Steps over `len` of the certain bytes, and returns their offset in the storage.
    fn advance(&mut self, _len: u64) -> u64 {
        0
    }
}

impl Input for Source<'_> {
    fn wait(&mut self, timeout: Duration) -> bool {
        match &mut self.0 {
            Origin::Stream(stream) => stream.wait(timeout),
            Origin::Armor(text) => text.starved_input().is_none_or(|input| input.wait(timeout)),
            Origin::Storage { .. } | Origin::Reader(_) => true,
        }
    }

    fn is_stored(&self) -> bool {
        self.stored().is_some()
    }

    fn is_direct(&self) -> bool {
        self.stored().is_some_and(|(storage, _)| storage.is_direct())
    }

    fn certain_len(&self) -> u64 {
        match self.0 {
            Origin::Storage { position, size, .. } if size > LARGEST_FALSE_SIZE => {
                size.saturating_sub(position)
            }
            _ => 0,
        }
    }

    fn advance(&mut self, len: u64) -> u64 {
        match &mut self.0 {
            Origin::Storage { position, .. } => std::mem::replace(position, *position + len),
            _ => 0,
        }
    }
}
