//! The data of an encrypted file, read by offset, so that what is passed over is never decrypted.

use std::io::{self, Read, Seek, SeekFrom};

use anyhow::Result;

use crate::error::Error;
use crate::io::Buffer;

const CHUNK_LEN: usize = 64 << 10;

/// Authentic bytes. Unless they [can seek](Self::can_seek), offsets must never go down.
pub(crate) trait Bytes {
    /// Some of the bytes from `offset` on. None are given only once the end has authenticated.
    fn at(&mut self, offset: u64) -> Result<&[u8]>;

    fn can_seek(&self) -> bool;

    /// How many there are, if that can be told without reading them.
    fn len(&mut self) -> Option<u64>;

    /// If the last read met damage, the next offset that may be sound.
    fn past_damage(&mut self) -> Option<u64>;

    /// Adds the `len` bytes at `offset` to `buffer`, and says whether there were that many.
    fn append_to(&mut self, buffer: &mut Buffer, offset: u64, len: usize) -> Result<bool> {
        let mut done = 0;
        while done < len {
            let bytes = self.at(offset + done as u64)?;
            let count = bytes.len().min(len - done);
            if count == 0 {
                return Ok(false);
            }
            buffer.append(&bytes[..count])?;
            done += count;
        }
        Ok(true)
    }
}

pub(crate) trait ReadSeek: Read + Seek {}

impl<T: Read + Seek> ReadSeek for T {}

/// One of the library's readers.
pub(crate) struct Reader<'a> {
    pub reader: Box<dyn ReadSeek + 'a>,
    /// If the reader can seek, a length that the data does not exceed.
    pub most: Option<u64>,
}

pub(crate) struct Plaintext<'a> {
    reader: Reader<'a>,
    segment_size: u64,
    /// Asked once, at the first damage, for a reader that may get past it.
    mend: Option<Box<dyn FnOnce() -> Option<Reader<'a>> + 'a>>,
    progress: Box<dyn FnMut(u64) + 'a>,
    chunk: Buffer,
    /// Where `chunk` starts. The reader stands at its end, unless it must seek.
    start: u64,
    must_seek: bool,
    furthest: u64,
    damage: Option<u64>,
    /// Damage that a second try has not met again, as it lies after the data. It is told at the end.
    unexplained: Option<Error>,
}

impl<'a> Plaintext<'a> {
    pub fn new(
        reader: Reader<'a>,
        segment_size: usize,
        mend: impl FnOnce() -> Option<Reader<'a>> + 'a,
        progress: impl FnMut(u64) + 'a,
    ) -> Self {
        Self {
            reader,
            segment_size: segment_size as u64,
            mend: Some(Box::new(mend)),
            progress: Box::new(progress),
            chunk: Buffer::default(),
            start: 0,
            must_seek: false,
            furthest: 0,
            damage: None,
            unexplained: None,
        }
    }

    fn end(&self) -> u64 {
        self.start + self.chunk.len() as u64
    }

    /// Reads until the chunk holds `offset`, or the data has ended.
    fn load(&mut self, offset: u64) -> io::Result<()> {
        let skips_a_segment = offset / self.segment_size > self.end() / self.segment_size;
        if let Some(most) = self.reader.most
            && (self.must_seek || offset < self.start || skips_a_segment)
        {
            // From a segment's start, so that a small step back costs nothing.
            self.start = (offset - offset % self.segment_size).min(most);
            self.chunk.clear();
            self.reader.reader.seek(SeekFrom::Start(self.start))?;
            self.must_seek = false;
        }
        while self.end() <= offset {
            self.start = self.end();
            self.chunk.clear();
            match self.reader.reader.read(self.chunk.spare(CHUNK_LEN)?)? {
                0 => break,
                count => self.chunk.advance(count),
            }
        }
        Ok(())
    }

    fn load_past_damage(&mut self, offset: u64) -> Result<(), Error> {
        loop {
            let has_sought = self.must_seek;
            let Err(error) = self.load(offset) else {
                let is_end = self.end() <= offset;
                let unexplained = self.unexplained.take_if(|_| is_end);
                return unexplained.filter(|_| !self.try_mending()).map_or(Ok(()), Err);
            };
            let error = error.downcast().unwrap_or_else(Error::Read);
            (self.must_seek, self.unexplained) = (true, None);
            if !(error.is_damage() || error.is_bad_sector()) || !self.can_seek() {
                return Err(error);
            }
            if !has_sought {
                // In a padded file, zeros before damage are held back until a seek shows them to be data.
                self.unexplained = Some(error).filter(Error::is_damage);
            } else if !self.try_mending() {
                self.damage = Some(offset);
                return Err(error);
            }
        }
    }

    fn try_mending(&mut self) -> bool {
        self.mend.take().and_then(|mend| mend()).map(|reader| self.reader = reader).is_some()
    }
}

impl Bytes for Plaintext<'_> {
    fn at(&mut self, offset: u64) -> Result<&[u8]> {
        self.damage = None;
        if !(self.start..self.end()).contains(&offset) {
            self.load_past_damage(offset)?;
            self.furthest = self.furthest.max(self.end());
            (self.progress)(self.furthest);
        }
        let within = offset.checked_sub(self.start).and_then(|it| usize::try_from(it).ok());
        Ok(within.and_then(|within| self.chunk.get(within..)).unwrap_or_default())
    }

    fn can_seek(&self) -> bool {
        self.reader.most.is_some()
    }

    fn len(&mut self) -> Option<u64> {
        self.reader.most?;
        self.must_seek = true;
        let seek = |this: &mut Self| this.reader.reader.seek(SeekFrom::End(0)).ok();
        seek(self).or_else(|| self.try_mending().then(|| seek(self))?)
    }

    fn past_damage(&mut self) -> Option<u64> {
        let next = (self.damage? / self.segment_size + 1).checked_mul(self.segment_size)?;
        (next < self.reader.most?).then_some(next)
    }
}
