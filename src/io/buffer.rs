//! Memory for plaintext.

use std::ops::{Deref, DerefMut, Range};

use memmap2::MmapMut;

use crate::error::{Error, Result};
use crate::sys::HUGE_PAGE_LEN;
use crate::sys::limits::allocate_within_limit;

/// A cache line, and the widest vector.
const ALIGN: usize = 64;

/// Aligned bytes that are wiped when dropped, and whose allocation may fail without an abort.
///
/// A buffer that is cleared keeps its memory, so it is zeroed only once, however often it is refilled.
#[derive(Default)]
pub(crate) struct Buffer {
    memory: Memory,
    /// The part of `memory` that has been handed out at some time, and so must be wiped.
    touched: Range<usize>,
    len: usize,
}

enum Memory {
    Heap(Vec<u8>),
    Pages(MmapMut),
}

impl Default for Memory {
    fn default() -> Self {
        Self::Heap(Vec::new())
    }
}

impl Buffer {
    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::default();
        buffer.append(bytes)?;
        Ok(buffer)
    }

    /// `len` zeros in huge pages, where the system has any. They are aligned for direct I/O, and a
    /// disk reads and writes them far faster than scattered pages.
    pub fn for_device(len: usize) -> Result<Self> {
        let mapped_len = len.next_multiple_of(HUGE_PAGE_LEN) + HUGE_PAGE_LEN;
        let pages = allocate_within_limit(mapped_len, || MmapMut::map_anon(mapped_len).ok())
            .ok_or_else(|| Error::out_of_memory(len))?;
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        let start = pages.as_ptr().align_offset(HUGE_PAGE_LEN);
        Ok(Self { memory: Memory::Pages(pages), touched: start..start + len, len })
    }

    /// Makes the buffer at least `len` bytes long, and keeps what it holds.
    pub fn grow(&mut self, len: usize) -> Result<()> {
        self.make_room(len, len)?;
        self.len = self.len.max(len);
        Ok(())
    }

    /// Room for `len` bytes after the end. [`Self::advance`] then adds those that were filled.
    pub fn spare(&mut self, len: usize) -> Result<&mut [u8]> {
        let wanted = self.len..self.len + len;
        self.make_room(wanted.end, wanted.end.max(2 * self.capacity()))?;
        Ok(&mut self.touched_bytes()[wanted])
    }

    pub fn advance(&mut self, len: usize) {
        assert!(self.len + len <= self.touched.len(), "advanced past the spare room");
        self.len += len;
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.spare(bytes.len())?.copy_from_slice(bytes);
        self.advance(bytes.len());
        Ok(())
    }

    /// Makes the first `len` bytes usable. If they do not fit, the buffer moves to a new allocation
    /// of `new_capacity` bytes: growing in place could free a copy without wiping it.
    fn make_room(&mut self, len: usize, new_capacity: usize) -> Result<()> {
        if len > self.capacity() {
            let bytes = with_capacity(new_capacity + ALIGN)?;
            let start = bytes.as_ptr().addr().wrapping_neg() % ALIGN;
            let mut larger = Self { memory: Memory::Heap(bytes), touched: start..start, len: 0 };
            larger.grow(self.len)?;
            larger.copy_from_slice(self);
            *self = larger;
        }
        if let Memory::Heap(bytes) = &mut self.memory
            && len >= self.touched.len()
        {
            self.touched.end = self.touched.start + len;
            bytes.resize(self.touched.end, 0);
        }
        Ok(())
    }

    fn capacity(&self) -> usize {
        match &self.memory {
            Memory::Heap(bytes) => bytes.capacity() - self.touched.start,
            Memory::Pages(_) => self.touched.len(),
        }
    }

    fn touched_bytes(&mut self) -> &mut [u8] {
        match &mut self.memory {
            Memory::Heap(bytes) => &mut bytes[self.touched.clone()],
            Memory::Pages(pages) => &mut pages[self.touched.clone()],
        }
    }
}

#[cfg(any(feature = "cli", test))]
impl Buffer {
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn remove_first(&mut self, len: usize) {
        self.copy_within(len.., 0);
        self.len -= len;
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let memory: &[u8] = match &self.memory {
            Memory::Heap(bytes) => bytes,
            Memory::Pages(pages) => pages,
        };
        &memory[self.touched.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        let len = self.len;
        &mut self.touched_bytes()[..len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // Zeroize's own loop goes a byte at a time.
        let bytes = self.touched_bytes();
        bytes.fill(0);
        zeroize::optimization_barrier(bytes);
    }
}

fn with_capacity(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    allocate_within_limit(len, || bytes.try_reserve_exact(len).ok())
        .ok_or_else(|| Error::out_of_memory(len))?;
    Ok(bytes)
}

/// `len` zeros that are not wiped, for bytes that are no secret.
pub(crate) fn zeroed(len: usize) -> Result<Vec<u8>> {
    let mut bytes = with_capacity(len)?;
    bytes.resize(len, 0);
    Ok(bytes)
}

/// How many zeros the concatenation of `pieces` ends in.
pub(crate) fn trailing_zeros(pieces: &[&[u8]]) -> usize {
    let mut zeros = 0;
    // Whole blocks first: the compiler turns that test into vector code.
    for block in pieces.iter().rev().flat_map(|piece| piece.rchunks(256)) {
        if block.iter().fold(0, |any, byte| any | byte) != 0 {
            return zeros + block.iter().rev().take_while(|&&byte| byte == 0).count();
        }
        zeros += block.len();
    }
    zeros
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_keeps_its_bytes_and_its_alignment_as_it_grows() {
        for mut buffer in [Buffer::default(), Buffer::for_device(100).unwrap()] {
            let mut expected = buffer.to_vec();
            for round in 1..200u8 {
                let piece = vec![round; usize::from(round) * 3];
                buffer.append(&piece).unwrap();
                expected.extend(piece);
                if round % 7 == 0 {
                    buffer.remove_first(5);
                    buffer.truncate(buffer.len() - 9);
                    expected = expected[5..expected.len() - 9].to_vec();
                }
                assert_eq!(buffer[..], expected);
                assert_eq!(buffer.as_ptr().addr() % ALIGN, 0);
            }
        }
    }

    #[test]
    fn bytes_that_were_cleared_are_still_due_to_be_wiped() {
        let mut buffer = Buffer::copy_of(b"a long secret").unwrap();
        buffer.clear();
        buffer.append(b"A").unwrap();
        assert_eq!(buffer.touched_bytes(), b"A long secret");
    }

    #[test]
    fn growth_that_cannot_be_had_is_an_error_and_loses_nothing() {
        let mut buffer = Buffer::copy_of(b"kept").unwrap();
        let error = buffer.spare(isize::MAX as usize).unwrap_err();
        assert!(error.to_string().starts_with("out of memory"), "{error}");
        assert_eq!(&buffer[..], b"kept");
    }
}
