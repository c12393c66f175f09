//! Storage that gives only the bytes that the first pass of `verify_first` saw, and fails if they
//! have changed. Whatever reads through it, in any order, needs no check of its own.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::{Error, Rejection, Result};
use crate::format::Header;
use crate::io::{Buffer, Storage, StorageExt, Tolerant};
use crate::payload::Runs;

/// The header and the trailer come from memory. The payload comes from the storage, one run of
/// segments at a time, and each run is checked against its hash from the first pass.
pub(super) struct Pinned<'a> {
    storage: Arc<Tolerant<'a>>,
    header: Vec<u8>,
    payload: Range<u64>,
    trailer: Vec<u8>,
    runs: Runs,
    is_signed: bool,
    /// Runs of which only a part was wanted: at most one for each thread.
    held: Mutex<Vec<Held>>,
}

#[derive(Default)]
struct Held {
    number: u64,
    buffer: Buffer,
    filled: Range<usize>,
}

impl<'a> Pinned<'a> {
    pub fn new(
        storage: Arc<Tolerant<'a>>,
        header: &Header,
        payload_len: u64,
        runs: Runs,
        is_signed: bool,
    ) -> Self {
        Self {
            storage,
            header: header.bytes().to_vec(),
            payload: header.len() as u64..header.len() as u64 + payload_len,
            trailer: header.trailer(payload_len),
            runs,
            is_signed,
            held: Mutex::default(),
        }
    }

    /// Reads from `offset` to the end of its run, at most.
    fn read_payload(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let storage = &*self.storage.inner;
        let number = (offset - self.payload.start) / self.runs.run_len();
        let start = self.payload.start + number * self.runs.run_len();
        let len = self.runs.run_len().min(self.payload.end - start) as usize;
        let check =
            |run: &[u8]| self.runs.holds(number, run).then_some(()).ok_or(Error::InputChanged);

        if offset == start && buffer.len() >= len && !storage.is_direct() {
            storage.fill_at(&mut buffer[..len], start)?;
            return check(&buffer[..len]).map(|()| len);
        }
        let mut held = self.take_held(number);
        if held.number != number || held.filled.is_empty() {
            (held.number, held.filled) = (number, storage.load(&mut held.buffer, start, len)?);
            check(&held.buffer[held.filled.clone()])?;
        }
        let wanted = &held.buffer[held.filled.clone()][(offset - start) as usize..];
        let count = wanted.len().min(buffer.len());
        buffer[..count].copy_from_slice(&wanted[..count]);
        self.held.lock().unwrap_or_else(PoisonError::into_inner).push(held);
        Ok(count)
    }

    /// Run `number` if it is held, and otherwise a buffer for it.
    fn take_held(&self, number: u64) -> Held {
        let mut all = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        match all.iter().position(|held| held.number == number) {
            Some(position) => all.swap_remove(position),
            None => all.pop().unwrap_or_default(),
        }
    }
}

impl Storage for Pinned<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.payload.end + self.trailer.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset < self.payload.start {
            return self.header.read_at(buffer, offset);
        }
        if offset >= self.payload.end {
            return self.trailer.read_at(buffer, offset - self.payload.end);
        }
        self.read_payload(buffer, offset).map_err(|error| match error {
            Error::InputChanged | Error::InputShrank if self.is_signed => {
                Error::from(Rejection::Changed).into()
            }
            error => error.into(),
        })
    }
}

/// A position in a pinned file.
pub(super) struct Cursor<'a> {
    pub file: Arc<Pinned<'a>>,
    pub position: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|&count| self.position += count as u64)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.file.size()?.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
