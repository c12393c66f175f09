//! Writes a new file or a disk from its start, in the way that is fastest there.

use std::fs::File;
use std::io::{Seek, SeekFrom};

use super::direct::{self, DirectInput, DirectIo, DirectOutput};
use super::group;
use crate::error::{Error, Result};
use crate::io::{Buffer, Handover, Sink};
use crate::sys;

/// Writes start and end on multiples of this, which lets the kernel cache them in large pages.
const WRITE_ALIGN: usize = 64 << 10;
/// A smaller file gains nothing from having its blocks allocated ahead.
const RESERVE_FROM: u64 = 4 << 20;
/// Direct writes run side by side only in blocks that are allocated, so that is done this far ahead.
const RESERVE_STEP: u64 = 64 << 20;

pub(crate) struct FileWriter {
    /// This field is dropped before the file, which ends the threads that write.
    direct: Option<DirectOutput>,
    pub file: File,
    pub direct_io: DirectIo,
    /// A run of fewer zeros than this is written out, rather than left as a hole.
    pub least_hole: u64,
    /// A disk keeps its size, and has no holes.
    is_disk: bool,
    has_gone_direct: bool,
    written: u64,
    /// The bytes after the last aligned offset, which wait for the next write.
    carry: Buffer,
    /// About how many bytes will come, if that is known.
    expected: u64,
    /// How far blocks are allocated. The file may be that long, whatever was written.
    reserved: u64,
}

impl FileWriter {
    pub fn new(file: File, is_disk: bool) -> Self {
        Self {
            direct: None,
            file,
            direct_io: DirectIo::Never,
            least_hole: WRITE_ALIGN as u64,
            is_disk,
            has_gone_direct: false,
            written: 0,
            carry: Buffer::default(),
            expected: 0,
            reserved: 0,
        }
    }

    /// Ends any threads that write, which have handles of their own, and returns the last handle.
    pub fn into_file(self) -> File {
        self.file
    }

    /// Whether nothing has reached the file, so that another could take its place.
    pub fn is_unwritten(&self) -> bool {
        self.written == 0 && !self.has_gone_direct
    }

    /// A way to read the file back around the cache, if it was written around it.
    pub fn direct_input(&self) -> Option<DirectInput> {
        self.has_gone_direct.then(|| DirectInput::open(&self.file, DirectIo::Always, None))?
    }

    /// Changes to direct writes, once the output has proved large enough for them.
    fn consider_direct(&mut self) -> Result<()> {
        let known_len = self.expected.max(self.written);
        if self.direct_io.may_apply_later(known_len)
            || !self.written.is_multiple_of(direct::ALIGN as u64)
        {
            return Ok(());
        }
        if std::mem::take(&mut self.direct_io).applies(&self.file, known_len) {
            self.direct = DirectOutput::start(&self.file, self.written);
            self.has_gone_direct = self.direct.is_some();
        }
        let Some(direct) = &mut self.direct else { return Ok(()) };
        direct.put(&[&std::mem::take(&mut self.carry)])
    }

    /// The direct output with room for `len` more bytes, if they are to be written that way.
    fn direct_for(&mut self, len: u64) -> Result<Option<&mut DirectOutput>> {
        if self.direct.is_none() {
            self.consider_direct()?;
        }
        if let Some(end) = self.direct.as_ref().map(|direct| direct.position() + len) {
            // The framing alone takes a file a little past what was expected. And where space is
            // short, blocks that may never be needed must be left to others.
            if end > self.reserved + RESERVE_FROM && group::system_of(&self.file).is_some() {
                self.allocate(end + RESERVE_STEP);
            }
            self.written = end;
        }
        Ok(self.direct.as_mut())
    }

    fn allocate(&mut self, len: u64) {
        if !self.is_disk && sys::reserve(&self.file, self.reserved..len) {
            self.reserved = len;
        }
    }

    /// Writes the carry and the first `len` bytes of `pieces`, and keeps the rest as the carry.
    fn write(&mut self, pieces: &[&[u8]], len: usize) -> Result<()> {
        let mut left = len;
        let splits = pieces.iter().map(|piece| {
            let taken = left.min(piece.len());
            left -= taken;
            piece.split_at(taken)
        });
        let (heads, tails): (Vec<_>, Vec<_>) = splits.unzip();
        self.file.put(&[&[&self.carry[..]], &heads[..]].concat())?;
        self.written += (self.carry.len() + len) as u64;
        self.carry.clear();
        self.keep_for_later(&tails)
    }

    fn keep_for_later(&mut self, pieces: &[&[u8]]) -> Result<()> {
        pieces.iter().try_for_each(|piece| self.carry.append(piece))
    }
}

impl Sink for FileWriter {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        let len: u64 = pieces.iter().map(|piece| piece.len() as u64).sum();
        if let Some(direct) = self.direct_for(len)? {
            return direct.put(pieces);
        }
        let start = self.written + self.carry.len() as u64;
        let end = start + len;
        match (end - end % WRITE_ALIGN as u64).checked_sub(start) {
            Some(len) if len > 0 => self.write(pieces, len as usize),
            _ => self.keep_for_later(pieces),
        }
    }

    fn hand_over(&mut self, whole: &mut Handover) -> Result<()> {
        match self.direct_for(whole.range.len() as u64)? {
            Some(direct) => direct.hand_over(whole),
            None => self.put(&[whole.bytes()]),
        }
    }

    fn put_zeros(&mut self, count: u64) -> Result<()> {
        if count >= self.least_hole && !self.is_disk && self.direct.is_none() {
            self.write(&[], 0)?;
            let end = self.written + count;
            // A cloud mount that streams its uploads has no holes, and refuses this.
            if self.reserved > 0 || self.file.set_len(end).is_ok() {
                self.written = self.file.seek(SeekFrom::Start(end)).map_err(Error::Write)?;
                return Ok(());
            }
        }
        let zeros = vec![0; count.min(WRITE_ALIGN as u64) as usize];
        (0..count).step_by(WRITE_ALIGN).try_for_each(|done| {
            self.put(&[&zeros[..(count - done).min(WRITE_ALIGN as u64) as usize]])
        })
    }

    fn reserve(&mut self, len: u64) {
        self.expected = len;
        if len >= RESERVE_FROM {
            self.allocate(len);
        }
    }

    fn finish(&mut self) -> Result<()> {
        match self.direct.take() {
            Some(direct) => direct.finish()?,
            None => self.write(&[], 0)?,
        }
        if self.reserved > 0 {
            self.file.set_len(self.written).map_err(Error::Write)?;
        }
        Ok(())
    }
}
