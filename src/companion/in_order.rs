//! Reads storage from its start, as the parser of signatures needs.

use std::io::{self, Read};

use crate::io::Storage;

pub(super) struct InOrder<'a> {
    storage: &'a dyn Storage,
    position: u64,
}

impl<'a> InOrder<'a> {
    pub fn new(storage: &'a dyn Storage) -> Self {
        Self { storage, position: 0 }
    }
}

impl Read for InOrder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.storage.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}
