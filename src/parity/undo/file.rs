//! Reads an undo file, and puts its bytes back.

use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read};

use super::format::{BUFFER_LEN, MAX_RECORD_LEN, PREAMBLE_LEN, Preamble, Record};
use super::write::Writer;
use crate::error::{Error, Result};
use crate::format::{END_MARK_LEN, Header, field};
use crate::io::{Sink, Storage, StorageExt, Tolerant, copy_range, zeroed};
use crate::parity::file::OwnedStorage;
use crate::parity::in_order::InOrder;
use crate::sys;

/// The bytes of an encrypted file that a change has overwritten, from which it can be taken back.
///
/// Parity that was made of a damaged copy puts that damage into a sound one, and only a key can
/// tell. So a repair with no key first calls `ProtectedFile::write_undo`.
pub(crate) struct Undo<'a> {
    storage: OwnedStorage<'a>,
    before: Preamble,
    /// Where the records stop and the hash starts.
    records_end: u64,
}

impl<'a> Undo<'a> {
    /// The `fixed` of the file that `storage` says it is for, if it starts as an undo file
    /// does. Nothing else is checked.
    ///
    /// # Errors
    ///
    /// [`Error::Read`].
    pub(crate) fn fixed_in(storage: &dyn Storage) -> Result<Option<[u8; 32]>> {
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
        let stored = InOrder::new(&*self.storage, PREAMBLE_LEN as u64);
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
