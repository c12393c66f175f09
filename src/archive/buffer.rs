//! Memory for plaintext.

use std::ops::{Deref, DerefMut};

/// Bytes that are wiped when dropped. Its memory is cleared once, however often it is refilled.
#[derive(Default)]
pub(crate) struct Buffer {
    memory: Vec<u8>,
    len: usize,
}

impl Buffer {
    /// Room for the next `len` bytes, which [`Self::advance`] then takes in.
    pub fn spare(&mut self, len: usize) -> &mut [u8] {
        let end = self.len + len;
        // Growing in place would free a copy without wiping it.
        if end > self.memory.capacity() {
            let mut memory = Vec::with_capacity(end.max(2 * self.memory.capacity()));
            memory.extend_from_slice(self);
            *self = Self { memory, len: self.len };
        }
        self.memory.resize(end.max(self.memory.len()), 0);
        &mut self.memory[self.len..end]
    }

    pub fn advance(&mut self, len: usize) {
        self.len += len;
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.spare(bytes.len()).copy_from_slice(bytes);
        self.advance(bytes.len());
    }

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
        &self.memory[..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[..self.len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // Zeroize's own loop goes a byte at a time.
        self.memory.fill(0);
        zeroize::optimization_barrier(&self.memory[..]);
    }
}
