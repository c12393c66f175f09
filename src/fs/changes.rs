//! Tells whether an input held still while it was read.
//!
//! Times and sizes show that something has written to a file, but not whether it only appended. For
//! that, each read is logged with a checksum, and repeated afterwards.

use std::fs::File;
use std::io;
use std::sync::{Mutex, PoisonError};

use twox_hash::XxHash3_64;

use crate::io::{Buffer, Storage};

/// What happened to an input while it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    None,
    /// What was read is still the start of the file, as with a log.
    Grew,
    /// What was read may be a mixture of two versions.
    Rewritten,
}

/// Storage that remembers what each read gave.
pub(crate) struct ReadLog<'a> {
    storage: &'a (dyn Storage + Sync),
    reads: Mutex<Vec<LoggedRead>>,
}

struct LoggedRead {
    offset: u64,
    len: usize,
    checksum: u64,
}

impl<'a> ReadLog<'a> {
    pub fn new(storage: &'a (dyn Storage + Sync)) -> Self {
        Self { storage, reads: Mutex::default() }
    }

    /// Whether `file` still has every byte that was read. If so, it had them all at one moment.
    pub fn matches(&self, file: &File) -> io::Result<bool> {
        let reads = self.reads.lock().unwrap_or_else(PoisonError::into_inner);
        let longest = reads.iter().map(|read| read.len).max().unwrap_or(0);
        let mut buffer = Buffer::default();
        buffer.grow(longest).map_err(io::Error::other)?;
        for &LoggedRead { offset, len, checksum } in reads.iter() {
            let mut filled = 0;
            while filled < len {
                match file.read_at(&mut buffer[filled..len], offset + filled as u64)? {
                    0 => return Ok(false),
                    count => filled += count,
                }
            }
            if XxHash3_64::oneshot(&buffer[..len]) != checksum {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Storage for ReadLog<'_> {
    fn size(&self) -> io::Result<u64> {
        self.storage.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.storage.read_at(buffer, offset)?;
        let read = LoggedRead { offset, len, checksum: XxHash3_64::oneshot(&buffer[..len]) };
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).push(read);
        Ok(len)
    }

    fn is_direct(&self) -> bool {
        self.storage.is_direct()
    }
}
