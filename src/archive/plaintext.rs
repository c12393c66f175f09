//! The data of an encrypted file, read by offset, so that what is passed over is never decrypted.

use std::io::{self, Read, Seek, SeekFrom};

use anyhow::Result;

use super::bytes::Bytes;
use crate::error::Error;
use crate::io::Buffer;
use crate::stored::PlaintextReader;

const CHUNK_LEN: usize = 64 << 10;

pub(super) struct Plaintext<'a> {
    reader: PlaintextReader<'a>,
    segment_size: u64,
    progress: Box<dyn FnMut(u64) + 'a>,
    chunk: Buffer,
    /// Where `chunk` starts. The reader stands at its end, unless it must seek.
    start: u64,
    must_seek: bool,
    /// How many bytes have been read, for the progress bar.
    total: u64,
    /// The offset at which the last read met damage that parity could not mend.
    damage: Option<u64>,
    /// Damage that a second try has not met again, as it lies after the data. It is reported at the end.
    unexplained: Option<Error>,
}

impl<'a> Plaintext<'a> {
    pub fn new(reader: PlaintextReader<'a>, progress: impl FnMut(u64) + 'a) -> Self {
        Self {
            segment_size: reader.segment_size() as u64,
            reader,
            progress: Box::new(progress),
            chunk: Buffer::default(),
            start: 0,
            must_seek: false,
            total: 0,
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
        if let Some(max_len) = self.reader.max_len()
            && (self.must_seek || offset < self.start || skips_a_segment)
        {
            // From a segment's start, so that a small step back costs nothing.
            self.start = (offset - offset % self.segment_size).min(max_len);
            self.chunk.clear();
            self.reader.seek(SeekFrom::Start(self.start))?;
            self.must_seek = false;
        }
        while self.end() <= offset {
            self.start = self.end();
            self.chunk.clear();
            match self.reader.read(self.chunk.spare(CHUNK_LEN)?)? {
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
                return unexplained.filter(|_| !self.reader.mend()).map_or(Ok(()), Err);
            };
            let error = error.downcast().unwrap_or_else(Error::Read);
            (self.must_seek, self.unexplained) = (true, None);
            if !(error.is_damage() || error.is_bad_sector()) || !self.can_seek() {
                return Err(error);
            }
            if !has_sought {
                // In a padded file, zeros before damage are held back until a seek shows them to be data.
                self.unexplained = Some(error).filter(Error::is_damage);
            } else if !self.reader.mend() {
                self.damage = Some(offset);
                return Err(error);
            }
        }
    }
}

impl Bytes for Plaintext<'_> {
    fn at(&mut self, offset: u64) -> Result<&[u8]> {
        self.damage = None;
        if !(self.start..self.end()).contains(&offset) {
            self.load_past_damage(offset)?;
            self.total += self.chunk.len() as u64;
            (self.progress)(self.total.min(self.reader.max_len().unwrap_or(u64::MAX)));
        }
        let within = offset.checked_sub(self.start).and_then(|it| usize::try_from(it).ok());
        Ok(within.and_then(|within| self.chunk.get(within..)).unwrap_or_default())
    }

    fn can_seek(&self) -> bool {
        self.reader.max_len().is_some()
    }

    fn len(&mut self) -> Option<u64> {
        self.reader.max_len()?;
        self.must_seek = true;
        let len = self.reader.seek(SeekFrom::End(0)).ok();
        len.or_else(|| self.reader.mend().then(|| self.reader.seek(SeekFrom::End(0)).ok())?)
    }

    fn announce(&mut self, end: u64) {
        self.reader.announce(end);
    }

    fn past_damage(&mut self) -> Option<u64> {
        let next = (self.damage? / self.segment_size + 1).checked_mul(self.segment_size)?;
        (next < self.reader.max_len()?).then_some(next)
    }
}
