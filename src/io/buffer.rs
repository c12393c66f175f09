//! Memory for plaintext.

use std::ops::{Deref, DerefMut};

use crate::error::{Error, Result};

/// A cache line, and the widest vector.
const ALIGN: usize = 64;

/// Aligned bytes that are wiped when dropped, and whose allocation may fail without an abort.
#[derive(Default)]
pub(crate) struct Buffer {
    memory: Vec<u8>,
    start: usize,
}

impl Buffer {
    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::default();
        buffer.grow(bytes.len())?;
        buffer.copy_from_slice(bytes);
        Ok(buffer)
    }

    /// Makes the buffer at least `len` bytes long, and keeps what it holds.
    pub fn grow(&mut self, len: usize) -> Result<()> {
        if len > self.len() {
            let mut memory = zeroed(len + ALIGN)?;
            let start = memory.as_ptr().addr().wrapping_neg() % ALIGN;
            memory.truncate(start + len);
            let mut larger = Self { memory, start };
            larger[..self.len()].copy_from_slice(self);
            *self = larger;
        }
        Ok(())
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[self.start..]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.start..]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // Zeroize's own loop goes a byte at a time.
        self.memory.fill(0);
        zeroize::optimization_barrier(self.memory.as_slice());
    }
}

pub(crate) fn zeroed(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| Error::out_of_memory(len))?;
    bytes.resize(len, 0);
    Ok(bytes)
}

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
