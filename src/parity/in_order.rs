//! Reads storage in order, for a parser that takes a [`Read`].

use std::io::{self, Read};

use crate::io::Storage;

pub(crate) struct InOrder<'a> {
    storage: &'a dyn Storage,
    position: u64,
}

impl<'a> InOrder<'a> {
    pub fn new(storage: &'a dyn Storage, position: u64) -> Self {
        Self { storage, position }
    }
}

impl Read for InOrder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.storage.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}
