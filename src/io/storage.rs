//! Bytes that can be read at any offset.

use std::fs::File;
use std::io::{self, Read};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};

use memchr::memmem;

use super::{Buffer, uninterrupted, zeroed};
use crate::error::{Error, Result};
use crate::sys;

/// The most that a disk's sector has. Direct I/O is aligned to it.
pub(crate) const SECTOR_LEN: usize = 4096;
/// How much a search reads at a time.
const WINDOW_LEN: u64 = 256 << 10;

/// Bytes that can be read at any offset, such as a file, a disk or an object in a store.
pub trait Storage {
    /// How many bytes there are.
    ///
    /// # Errors
    ///
    /// Any error ends the operation that asked.
    fn size(&self) -> io::Result<u64>;

    /// Reads some of the bytes from `offset` on, and returns how many. 0 means the end.
    ///
    /// # Errors
    ///
    /// Recovery reads around a [bad sector](Error::is_bad_sector). Any other error ends the
    /// operation that asked.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Whether each read is a request to a device, as with direct I/O.
    ///
    /// Runs of segments are then read about 2 MiB at a time, with the address, the offset and the
    /// length all multiples of 4,096. Each thread has one such read in flight. Other reads, as of
    /// headers, stay small and unaligned.
    fn is_direct(&self) -> bool {
        false
    }
}

/// Storage that threads can read side by side.
pub(crate) type SharedStorage<'a> = dyn Storage + Sync + 'a;

impl Storage for File {
    fn size(&self) -> io::Result<u64> {
        sys::file_size(self)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        sys::read_at(self, buffer, offset)
    }
}

impl Storage for Vec<u8> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.get(offset..));
        rest.unwrap_or_default().read(buffer)
    }
}

impl<S: Storage + ?Sized> Storage for &S {
    fn size(&self) -> io::Result<u64> {
        (**self).size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        (**self).read_at(buffer, offset)
    }

    fn is_direct(&self) -> bool {
        (**self).is_direct()
    }
}

/// Reads of storage that give the library's errors.
pub(crate) trait StorageExt: Storage {
    fn end(&self) -> Result<u64> {
        self.size().map_err(Error::reading)
    }

    /// Fills `buffer` with bytes that [`Storage::size`] has promised.
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.fill_start_at(buffer.len(), buffer, offset)
    }

    /// Fills the first `len` bytes of `buffer`. The reads ask for all of `buffer`, which keeps a
    /// direct read aligned, even though the rest may lie past the end.
    fn fill_start_at(&self, len: usize, buffer: &mut [u8], offset: u64) -> Result<()> {
        let mut filled = 0;
        while filled < len {
            match uninterrupted(|| self.read_at(&mut buffer[filled..], offset + filled as u64))? {
                0 => return Err(Error::InputShrank),
                count => filled += count,
            }
        }
        Ok(())
    }

    /// Reads `len` promised bytes into `buffer`, in whole sectors if the storage is direct, and says
    /// where in `buffer` they lie.
    fn load(&self, buffer: &mut Buffer, offset: u64, len: usize) -> Result<Range<usize>> {
        self.load_after(0, buffer, offset, len)
    }

    /// The same, but leaves the first `room` bytes of `buffer` free, which are whole sectors.
    fn load_after(
        &self,
        room: usize,
        buffer: &mut Buffer,
        offset: u64,
        len: usize,
    ) -> Result<Range<usize>> {
        let align = if self.is_direct() { SECTOR_LEN } else { 1 };
        let skipped = (offset % align as u64) as usize;
        let end = room + (skipped + len).next_multiple_of(align);
        if align > 1 && buffer.len() < end {
            *buffer = Buffer::for_device(room + len + 2 * align)?;
        }
        buffer.grow(end)?;
        self.fill_start_at(skipped + len, &mut buffer[room..end], offset - skipped as u64)?;
        Ok(room + skipped..room + skipped + len)
    }

    /// `len` bytes, or as many as there are. The caller has bounded `len`.
    fn bytes_at(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = zeroed(self.end()?.saturating_sub(offset).min(len as u64) as usize)?;
        self.fill_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    /// Shows `visit` each of `needles` that starts in `range`, by its number and in order of offset.
    fn find_each<T>(
        &self,
        range: Range<u64>,
        needles: &[&[u8]],
        mut visit: impl FnMut(usize, u64) -> Result<ControlFlow<T>>,
    ) -> Result<Option<T>> {
        let overlap = needles.iter().map(|needle| needle.len()).max().unwrap_or(0);
        for window in windows(range) {
            let len = (window.end - window.start) as usize;
            let bytes = self.bytes_at(window.start, len + overlap)?;
            let mut found = Vec::new();
            for (number, needle) in needles.iter().enumerate() {
                let offsets = memmem::find_iter(&bytes, needle).take_while(|&offset| offset < len);
                found.extend(offsets.map(|offset| (offset, number)));
            }
            found.sort_unstable();
            for (offset, number) in found {
                if let ControlFlow::Break(value) = visit(number, window.start + offset as u64)? {
                    return Ok(Some(value));
                }
            }
        }
        Ok(None)
    }

    /// `range` from its first byte that `matters` to its last, if it has any.
    fn trimmed(
        &self,
        range: Range<u64>,
        matters: impl Fn(u64, u8) -> bool,
    ) -> Result<Option<Range<u64>>> {
        let search = |window: Range<u64>, backwards: bool| {
            let bytes = self.bytes_at(window.start, (window.end - window.start) as usize)?;
            let mut offsets = (0..bytes.len())
                .filter(|&i| bytes[i] != 0 && matters(window.start + i as u64, bytes[i]));
            let found = if backwards { offsets.next_back() } else { offsets.next() };
            Ok(found.map(|i| window.start + i as u64))
        };
        let first = windows(range.clone()).find_map(|window| search(window, false).transpose());
        let Some(first) = first.transpose()? else { return Ok(None) };
        let last = windows(first..range.end).rev().find_map(|back| search(back, true).transpose());
        last.transpose().map(|last| Some(first..last.unwrap_or(first) + 1))
    }
}

impl<S: Storage + ?Sized> StorageExt for S {}

fn windows(Range { start, end }: Range<u64>) -> impl DoubleEndedIterator<Item = Range<u64>> {
    let count = end.saturating_sub(start).div_ceil(WINDOW_LEN);
    (0..count).map(move |i| start + i * WINDOW_LEN..end.min(start + (i + 1) * WINDOW_LEN))
}

impl Error {
    /// Whether the disk could not read a sector, which recovery can read around.
    pub fn is_bad_sector(&self) -> bool {
        matches!(self, Self::Read(cause) if sys::is_media_error(cause))
    }
}

/// Reads unreadable sectors as zeros, which makes them damage like any other.
pub(crate) struct Tolerant<'a> {
    pub inner: Box<dyn Storage + Send + Sync + 'a>,
    met_bad_sector: AtomicBool,
}

impl<'a> Tolerant<'a> {
    pub fn new(storage: impl Storage + Send + Sync + 'a) -> Self {
        Self { inner: Box::new(storage), met_bad_sector: AtomicBool::new(false) }
    }

    pub fn met_bad_sector(&self) -> bool {
        self.met_bad_sector.load(Ordering::Relaxed)
    }
}

impl Storage for Tolerant<'_> {
    fn size(&self) -> io::Result<u64> {
        self.inner.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.inner.read_at(buffer, offset) {
            Err(error) if sys::is_media_error(&error) => {}
            result => return result,
        }
        let in_sector = (SECTOR_LEN as u64 - offset % SECTOR_LEN as u64)
            .min(self.size()?.saturating_sub(offset));
        let len = buffer.len().min(in_sector as usize);
        match self.inner.read_at(&mut buffer[..len], offset) {
            Err(error) if sys::is_media_error(&error) => {
                self.met_bad_sector.store(true, Ordering::Relaxed);
                buffer[..len].fill(0);
                Ok(len)
            }
            result => result,
        }
    }
}

/// Puts `range` of `storage` into `sink`, and tells `progress` each offset that it reaches.
pub(crate) fn copy_range(
    storage: &dyn Storage,
    range: Range<u64>,
    sink: &mut dyn super::Sink,
    progress: &mut dyn FnMut(u64),
) -> Result<()> {
    let mut buffer = zeroed(range.end.saturating_sub(range.start).min(WINDOW_LEN) as usize)?;
    for window in windows(range) {
        let bytes = &mut buffer[..(window.end - window.start) as usize];
        storage.fill_at(bytes, window.start)?;
        sink.put(&[bytes])?;
        progress(window.end);
    }
    Ok(())
}
