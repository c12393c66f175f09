//! Undo files, which keep the bytes that a repair overwrites. `docs/recovery.md` has the format.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use super::{OwnedStorage, ProtectedFile, Scrub};
use crate::error::{Error, Result};
use crate::format::{CHECKSUM_LEN, END_MARK_LEN, FIXED_LEN, Header, field};
use crate::io::{Sink, Storage, StorageExt, Tolerant, copy_range, zeroed};
use crate::sys;

/// The last byte is the version.
const MAGIC: &[u8; 12] = b"\x89AGXUND\r\n\x1a\n\x01";
const PREAMBLE_LEN: usize = 80;
const MAX_RECORD_LEN: usize = 1 << 20;
const BUFFER_LEN: usize = 256 << 10;
/// With every offset below this, no sum of them overflows.
const MAX_FILE_LEN: u64 = 1 << 62;

/// The bytes of an encrypted file that a change has overwritten, from which it can be taken back.
///
/// Parity that was made of a damaged copy puts that damage into a sound one, and only a key or a
/// signature can tell. A repair that has neither should first call [`ProtectedFile::write_undo`].
pub struct Undo<'a> {
    storage: OwnedStorage<'a>,
    before: Preamble,
    /// Where the records stop and the hash starts.
    records_end: u64,
}

/// The file as it was before the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Preamble {
    fixed: [u8; FIXED_LEN],
    header_checksum: [u8; CHECKSUM_LEN],
    header_len: u32,
    payload_len: u64,
    size: u64,
}

#[derive(PartialEq, Eq)]
struct Record {
    offset: u64,
    bytes: Vec<u8>,
}

impl ProtectedFile<'_> {
    /// Writes an [`Undo`] file for a repair of what `scrub` found, and finishes `sink`. Returns
    /// whether the repair would overwrite anything: one that only adds a lost end does not.
    ///
    /// # Errors
    ///
    /// Those of the file and of `sink`, and [`Error::InvalidSettings`] if the file has no header.
    pub fn write_undo(&self, scrub: &Scrub, sink: &mut dyn Sink) -> Result<bool> {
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

impl<'a> Undo<'a> {
    /// The [`Header::fixed`] of the file that `storage` says it is for, if it starts as an undo file
    /// does. Nothing else is checked.
    ///
    /// # Errors
    ///
    /// [`Error::Read`].
    pub fn fixed_in(storage: &dyn Storage) -> Result<Option<[u8; 32]>> {
        Ok(Preamble::read(storage)?.map(|before| before.fixed))
    }

    /// Reads and checks all of an undo file. Returns nothing if it is none, or is damaged.
    ///
    /// # Errors
    ///
    /// [`Error::Read`].
    pub fn open(storage: impl Storage + Send + Sync + 'a) -> Result<Option<Self>> {
        let Some(before) = Preamble::read(&storage)? else { return Ok(None) };
        let records_end = storage.end()?.saturating_sub(blake3::OUT_LEN as u64);
        let mut hasher = blake3::Hasher::new();
        for offset in (0..records_end).step_by(BUFFER_LEN) {
            let len = (records_end - offset).min(BUFFER_LEN as u64) as usize;
            hasher.update(&storage.bytes_at(offset, len)?);
        }
        if records_end < PREAMBLE_LEN as u64
            || storage.bytes_at(records_end, blake3::OUT_LEN)? != hasher.finalize().as_bytes()
        {
            return Ok(None);
        }
        let undo = Self { storage: Box::new(storage), before, records_end };
        let checked = undo.records().try_for_each(|record| record.map(drop));
        match checked {
            Err(Error::Truncated(_)) => Ok(None),
            checked => checked.map(|()| Some(undo)),
        }
    }

    /// Whether it was made for the file that has `header`, before or after any change of slots.
    pub fn is_for(&self, header: &Header) -> bool {
        self.before.fixed == header.fixed()
    }

    /// Whether it holds all that `later` does, as when `later` is for the rest of an interrupted
    /// repair.
    ///
    /// # Errors
    ///
    /// [`Error::Read`].
    pub fn covers(&self, later: &Undo) -> Result<bool> {
        if (Preamble { size: later.before.size, ..self.before }) != later.before {
            return Ok(false);
        }
        let mut own = self.records();
        for record in later.records() {
            let record = record?;
            let found = own.find(|own| !own.as_ref().is_ok_and(|own| own.offset < record.offset));
            if found.transpose()? != Some(record) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Writes another undo file, for the payload that putting this one back would overwrite or cut
    /// off, and finishes `sink`. Returns whether there is any.
    ///
    /// # Errors
    ///
    /// Those of both files and of `sink`, and [`Error::InvalidSettings`] unless it
    /// [is for](Self::is_for) `header`, which is that of `file`.
    pub fn write_inverse(
        &self,
        file: &(dyn Storage + Sync),
        header: &Header,
        sink: &mut dyn Sink,
    ) -> Result<bool> {
        let now = Preamble::of(header, self.before.payload_len, file.end()?);
        let mut writer = Writer::new(now, file, sink);
        for record in self.records_for(header)? {
            let Some(record) = record?.within(&now.payload()) else { continue };
            if writer.file.bytes_at(record.offset, record.bytes.len())? != record.bytes {
                writer.keep(record.offset..record.end())?;
            }
        }
        writer
            .keep(self.size_after(header, now.size).max(now.payload().start)..now.payload().end)?;
        writer.finish()
    }

    /// Puts the bytes back into `file`, which is open for writing, and syncs it. It can be
    /// interrupted anywhere, and run again.
    ///
    /// If the slots have changed since, the headers are left alone, and only the payload is put back.
    ///
    /// # Errors
    ///
    /// As for [`Self::write_inverse`].
    pub fn put_back(&self, file: &File, header: &Header) -> Result<()> {
        for record in self.records_for(header)? {
            let Record { offset, bytes } = record?;
            sys::write_all_at(file, &bytes, offset).map_err(Error::Write)?;
        }
        file.set_len(self.size_after(header, file.end()?)).map_err(Error::Write)?;
        sys::sync(file).map_err(Error::Write)
    }

    /// Writes `file` as [`Self::put_back`] would leave it, and finishes `sink`.
    ///
    /// # Errors
    ///
    /// As for [`Self::write_inverse`].
    pub fn copy_to(
        &self,
        file: &(dyn Storage + Sync),
        header: &Header,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let (file, mut done) = (Tolerant::new(file), 0);
        for record in self.records_for(header)? {
            let record = record?;
            copy_range(&file, done..record.offset, sink, &mut drop)?;
            sink.put(&[&record.bytes])?;
            done = record.end();
        }
        copy_range(&file, done..self.size_after(header, file.end()?), sink, &mut drop)?;
        sink.finish()
    }

    fn has_same_header(&self, header: &Header) -> bool {
        Preamble::of(header, self.before.payload_len, self.before.size) == self.before
    }

    /// An end that the repair added is cut off again, unless something else has come after it.
    fn size_after(&self, header: &Header, size: u64) -> u64 {
        let whole_len = self.before.payload().end + (header.len() + END_MARK_LEN) as u64;
        match self.has_same_header(header) && size <= whole_len {
            true => size.min(self.before.size),
            false => size,
        }
    }

    /// The records at the offsets that they have under `header`.
    fn records_for(&self, header: &Header) -> Result<impl Iterator<Item = Result<Record>>> {
        if !self.is_for(header) {
            return Err(Error::InvalidSettings("this undo file belongs to another file"));
        }
        let (payload, start) = (self.before.payload(), header.len() as u64);
        let has_same_header = self.has_same_header(header);
        let place = move |record: Record| {
            if has_same_header {
                return Some(record);
            }
            let Record { offset, bytes } = record.within(&payload)?;
            Some(Record { offset: offset - payload.start + start, bytes })
        };
        Ok(self.records().filter_map(move |record| record.map(&place).transpose()))
    }

    /// A record that is out of order or out of bounds gives [`Error::Truncated`].
    fn records(&self) -> impl Iterator<Item = Result<Record>> {
        let stored = InOrder { storage: &*self.storage, offset: PREAMBLE_LEN as u64 };
        let mut reader = BufReader::with_capacity(BUFFER_LEN, stored);
        let (mut left, mut free) = (self.records_end - PREAMBLE_LEN as u64, 0..self.before.size);
        let mut next = move || {
            if left == 0 {
                return Ok(None);
            }
            let mut start = [0; 12];
            reader.read_exact(&mut start).map_err(Error::reading)?;
            let offset = u64::from_le_bytes(field(&start, 0));
            let len = u32::from_le_bytes(field(&start, 8)) as usize;
            let is_valid = (1..=MAX_RECORD_LEN).contains(&len)
                && (start.len() + len) as u64 <= left
                && free.contains(&offset)
                && offset + len as u64 <= free.end;
            if !is_valid {
                return Err(Error::Truncated("a record of the undo file is misplaced".into()));
            }
            let mut record = Record { offset, bytes: zeroed(len)? };
            reader.read_exact(&mut record.bytes).map_err(Error::reading)?;
            (left, free.start) = (left - (start.len() + len) as u64, record.end());
            Ok(Some(record))
        };
        std::iter::from_fn(move || next().transpose())
    }
}

impl fmt::Debug for Undo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Undo").field("before", &self.before).finish_non_exhaustive()
    }
}

impl Preamble {
    fn of(header: &Header, payload_len: u64, size: u64) -> Self {
        Self {
            fixed: header.fixed(),
            header_checksum: field(header.bytes(), header.len() - CHECKSUM_LEN),
            header_len: header.len() as u32,
            payload_len,
            size,
        }
    }

    fn read(storage: &dyn Storage) -> Result<Option<Self>> {
        let bytes = storage.bytes_at(0, PREAMBLE_LEN)?;
        let found = (bytes.len() == PREAMBLE_LEN && bytes.starts_with(MAGIC)).then(|| Self {
            fixed: field(&bytes, 12),
            header_checksum: field(&bytes, 44),
            header_len: u32::from_le_bytes(field(&bytes, 60)),
            payload_len: u64::from_le_bytes(field(&bytes, 64)),
            size: u64::from_le_bytes(field(&bytes, 72)),
        });
        Ok(found.filter(|found| found.payload_len.max(found.size) <= MAX_FILE_LEN))
    }

    fn to_bytes(self) -> Vec<u8> {
        [
            &MAGIC[..],
            &self.fixed,
            &self.header_checksum,
            &self.header_len.to_le_bytes(),
            &self.payload_len.to_le_bytes(),
            &self.size.to_le_bytes(),
        ]
        .concat()
    }

    fn payload(&self) -> Range<u64> {
        self.header_len.into()..u64::from(self.header_len) + self.payload_len
    }
}

impl Record {
    fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    /// The part of it that lies in `range`.
    fn within(self, range: &Range<u64>) -> Option<Self> {
        let (offset, end) = (self.offset.max(range.start), self.end().min(range.end));
        let index = |at: u64| (at - self.offset) as usize;
        (offset < end).then(|| Self { offset, bytes: self.bytes[index(offset)..index(end)].into() })
    }
}

/// Takes stretches of a file in ascending order. An unreadable sector is kept as zeros.
struct Writer<'a> {
    file: Tolerant<'a>,
    size: u64,
    sink: &'a mut dyn Sink,
    pending: Vec<u8>,
    hasher: blake3::Hasher,
    has_records: bool,
}

impl<'a> Writer<'a> {
    fn new(before: Preamble, file: &'a (dyn Storage + Sync), sink: &'a mut dyn Sink) -> Self {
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
    fn keep(&mut self, range: Range<u64>) -> Result<()> {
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

    fn finish(mut self) -> Result<bool> {
        let hash = self.hasher.update(&self.pending).finalize();
        self.sink.put(&[&self.pending, hash.as_bytes()])?;
        self.sink.finish().map(|()| self.has_records)
    }
}

struct InOrder<'a> {
    storage: &'a dyn Storage,
    offset: u64,
}

impl Read for InOrder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.storage.read_at(buffer, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}
