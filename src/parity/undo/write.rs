//! Writes undo files.

use std::ops::Range;

use super::format::{BUFFER_LEN, MAX_RECORD_LEN, Preamble};
use crate::error::{Error, Result};
use crate::io::{Sink, Storage, StorageExt, Tolerant};
use crate::parity::{ProtectedFile, Scrub};

impl ProtectedFile<'_> {
    /// Writes an undo file for a repair of what `scrub` found, and finishes `sink`. Returns
    /// whether the repair would overwrite anything: one that only adds a lost end does not.
    ///
    /// # Errors
    ///
    /// Those of the file and of `sink`, and [`Error::InvalidSettings`] if the file has no header.
    pub(crate) fn write_undo(&self, scrub: &Scrub, sink: &mut dyn Sink) -> Result<bool> {
        let ends = self.frame.ends.as_ref().ok_or(Error::InvalidSettings("it has no header"))?;
        let payload = self.payload();
        let before = Preamble::of(&ends.header, payload.len, self.frame.size);
        let mut writer = Writer::new(before, &*self.file, sink);
        writer.keep_differences(0, ends.header.bytes())?;
        for block in scrub.mendable_blocks.iter().cloned().flatten() {
            writer.keep(payload.extent(block, 1))?;
        }
        writer.keep_differences(payload.start + payload.len, &ends.trailer)?;
        writer.finish()
    }
}

/// Keeps stretches of a file, which must come in ascending order. An unreadable sector is kept as zeros.
pub(super) struct Writer<'a> {
    pub file: Tolerant<'a>,
    size: u64,
    sink: &'a mut dyn Sink,
    pending: Vec<u8>,
    hasher: blake3::Hasher,
    has_records: bool,
}

impl<'a> Writer<'a> {
    pub fn new(before: Preamble, file: &'a (dyn Storage + Sync), sink: &'a mut dyn Sink) -> Self {
        Self {
            file: Tolerant::new(file),
            size: before.size,
            sink,
            pending: before.to_bytes(),
            hasher: blake3::Hasher::new(),
            has_records: false,
        }
    }

    /// Keeps as much of `range` as the file has.
    pub fn keep(&mut self, range: Range<u64>) -> Result<()> {
        let end = range.end.min(self.size);
        for offset in (range.start..end).step_by(MAX_RECORD_LEN) {
            let len = (end - offset).min(MAX_RECORD_LEN as u64) as usize;
            self.add(offset, &self.file.bytes_at(offset, len)?)?;
        }
        Ok(())
    }

    /// Keeps only the bytes at `offset` that differ from `new`. The intact bytes of a header are
    /// left out, because they hold slots that a rekey may remove.
    fn keep_differences(&mut self, offset: u64, new: &[u8]) -> Result<()> {
        let old = self.file.bytes_at(offset, new.len())?;
        let differs: Vec<_> = old.iter().zip(new).map(|(old, new)| old != new).collect();
        let mut start = 0;
        for run in differs.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(MAX_RECORD_LEN)) {
            if run[0] {
                self.add(offset + start as u64, &old[start..][..run.len()])?;
            }
            start += run.len();
        }
        Ok(())
    }

    fn add(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.has_records = true;
        self.pending.extend(offset.to_le_bytes());
        self.pending.extend((bytes.len() as u32).to_le_bytes());
        self.pending.extend(bytes);
        if self.pending.len() >= BUFFER_LEN {
            self.hasher.update(&self.pending);
            self.sink.put(&[&std::mem::take(&mut self.pending)])?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<bool> {
        let hash = self.hasher.update(&self.pending).finalize();
        self.sink.put(&[&self.pending, hash.as_bytes()])?;
        self.sink.finish().map(|()| self.has_records)
    }
}
