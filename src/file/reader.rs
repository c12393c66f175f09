//! A file as a [`Read`], for formats that are parsed as they are decrypted.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use super::UnlockedFile;
use crate::error::{Error, Result};
use crate::io::armor::Decoded;
use crate::io::{Source, Tolerant};
use crate::payload::Reader;

impl<'a> UnlockedFile<'a> {
    /// A reader of the data. In binary [storage](Source::storage) it can seek, and there may be any
    /// number of them. Armor or a stream gives one, which cannot seek.
    ///
    /// # Errors
    ///
    /// [`Error::Poisoned`] if the input can be read only once, and has been.
    pub(crate) fn reader(&mut self) -> Result<Reader<impl Read + Seek + Send + use<'a>>> {
        let payload = Arc::clone(&self.payload);
        let segments = match self.storage.clone().filter(|_| !self.armored) {
            Some(storage) => Segments::Stored { storage, position: payload.header.len() as u64 },
            None => Segments::Once(self.unread.take().ok_or(Error::Poisoned)?),
        };
        Ok(Reader::new(payload, Decoded::Binary(segments)))
    }
}

enum Segments<'a> {
    Stored { storage: Arc<Tolerant<'a>>, position: u64 },
    Once(Source<'a>),
}

impl Read for Segments<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Stored { storage, position } => {
                storage.inner.read_at(buffer, *position).inspect(|&count| *position += count as u64)
            }
            Self::Once(source) => source.read(buffer),
        }
    }
}

impl Seek for Segments<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let Self::Stored { storage, position } = self else {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "armor or a stream cannot seek",
            ));
        };
        let wanted = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => position.checked_add_signed(step),
            SeekFrom::End(step) => storage.inner.size()?.checked_add_signed(step),
        };
        *position = wanted.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(*position)
    }
}
