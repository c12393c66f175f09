//! Compares the contents of a file with those of a member.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::archive::pack::holes;
use crate::io::Buffer;
use crate::sys::{self, Status};

/// Small enough to stay in the CPU's cache between the read and the comparison.
const READ_LEN: usize = 128 << 10;

/// A file that is read from its start to its end, while the member's data comes in pieces.
pub(super) struct Contents {
    file: File,
    status: Status,
    /// How much of the file has been compared.
    position: u64,
    /// The file's own data, from the last range to the first, once the member has had a hole.
    extents: Option<Vec<Range<u64>>>,
    pub is_same: bool,
}

impl Contents {
    pub fn new(file: File, status: Status) -> Self {
        Self { file, status, position: 0, extents: None, is_same: true }
    }

    /// Compares the member's `data` at `offset`, and the hole before that.
    pub fn compare(&mut self, offset: u64, data: &[u8], scratch: &mut Buffer) -> io::Result<()> {
        self.compare_hole(offset, scratch)?;
        for expected in data.chunks(READ_LEN) {
            self.is_same = self.is_same && self.read(expected.len(), scratch)? == Some(expected);
        }
        Ok(())
    }

    /// Compares the last hole, and says whether everything was the same. A file that was written to
    /// meanwhile is not.
    pub fn finish(mut self, scratch: &mut Buffer) -> io::Result<bool> {
        self.compare_hole(self.status.len, scratch)?;
        let now = sys::status_of(&self.file)?;
        Ok(self.is_same && (now.len, now.modified) == (self.status.len, self.status.modified))
    }

    /// The file must read as zeros up to `end`. Whether it stores them makes no difference.
    fn compare_hole(&mut self, end: u64, scratch: &mut Buffer) -> io::Result<()> {
        while self.is_same && self.position < end {
            let data = self.next_data().unwrap_or(end..end);
            self.position =
                self.file.seek(SeekFrom::Start(data.start.clamp(self.position, end)))?;
            while self.is_same && self.position < data.end.min(end) {
                let len = (data.end.min(end) - self.position).min(READ_LEN as u64) as usize;
                let is_zeros = |bytes: &[u8]| bytes.iter().fold(0, |all, byte| all | byte) == 0;
                self.is_same = self.read(len, scratch)?.is_some_and(is_zeros);
            }
        }
        Ok(())
    }

    /// The first range of the file's data that has not been compared to its end.
    fn next_data(&mut self) -> Option<Range<u64>> {
        let extents = self.extents.get_or_insert_with(|| {
            let whole = || std::iter::once(0..self.status.len).collect();
            let extents = holes::extents_of(&self.file, &self.status).unwrap_or_else(whole);
            extents.into_iter().rev().collect()
        });
        while extents.pop_if(|extent| extent.end <= self.position).is_some() {}
        extents.last().cloned()
    }

    /// The next `len` bytes, unless the file ends before them.
    fn read<'a>(&mut self, len: usize, scratch: &'a mut Buffer) -> io::Result<Option<&'a [u8]>> {
        let room = scratch.spare(len).map_err(io::Error::other)?;
        self.position += len as u64;
        match self.file.read_exact(room) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            result => result.map(|()| Some(&*room)),
        }
    }
}
