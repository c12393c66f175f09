//! The copy of its file's header that a parity file has at each end.

use std::fs::File;

use super::Parity;
use super::blocks::holds;
use super::descriptor::{self, Descriptor};
use crate::error::{Error, Result};
use crate::format::Header;
use crate::io::{Sink, StorageExt, Tolerant, copy_range};
use crate::sys;

impl Parity<'_> {
    /// The header that the file had when this was written or last updated, unless both copies of
    /// that are damaged. It may hold slots that have since been removed.
    ///
    /// # Errors
    ///
    /// [`Error::Read`].
    pub(crate) fn saved_header(&self) -> Result<Option<Header>> {
        let storage = Tolerant::new(&*self.storage);
        for offset in self.header_offsets() {
            let header = Header::parse(&storage.bytes_at(offset, self.descriptor.header_len)?).ok();
            if header.as_ref().is_some_and(|header| header.fixed == self.descriptor.fixed) {
                return Ok(header);
            }
        }
        Ok(None)
    }

    /// Whether both ends of the parity file are intact, and have `header` as the saved one.
    ///
    /// # Errors
    ///
    /// [`Error::Read`].
    pub(crate) fn has_saved(&self, header: &Header) -> Result<bool> {
        let (storage, descriptor) = (&*self.storage, self.descriptor.to_bytes());
        Ok(self.can_save_in_place(header)
            && holds(storage, 0, &[&descriptor, header.bytes()].concat())?
            && holds(storage, self.header_offsets()[1], &[header.bytes(), &descriptor].concat())?)
    }

    /// Whether `header` is of this file and as long as the saved one, whose place is certain.
    pub(crate) fn can_save_in_place(&self, header: &Header) -> bool {
        header.fixed == self.descriptor.fixed
            && header.len() == self.descriptor.header_len
            && self.size == self.descriptor.file_len()
    }

    /// Overwrites the saved header at each end in turn, and syncs it. `file` is this parity file,
    /// opened for writing.
    ///
    /// # Errors
    ///
    /// [`Error::Write`], and [`Error::InvalidSettings`] unless it [can](Self::can_save_in_place).
    pub(crate) fn save_in_place(&self, header: &Header, file: &File) -> Result<()> {
        if !self.can_save_in_place(header) {
            return Err(Error::InvalidSettings("this header cannot be saved in place"));
        }
        let descriptor = self.descriptor.to_bytes();
        let ends = [
            (0, [&descriptor, header.bytes()].concat()),
            (self.header_offsets()[1], [header.bytes(), &descriptor].concat()),
        ];
        let write = |(offset, end): &(u64, Vec<u8>)| {
            sys::write_all_at(file, end, *offset).and_then(|()| sys::sync(file))
        };
        ends.iter().try_for_each(write).map_err(Error::Write)
    }

    /// Writes this parity file with `header` as the saved one, and finishes `sink`. Damaged parity
    /// stays damaged.
    ///
    /// # Errors
    ///
    /// Those of the parity file and of `sink`, and [`Error::ForeignParity`].
    pub(crate) fn copy_saving(&self, header: &Header, sink: &mut dyn Sink) -> Result<()> {
        let old = self.descriptor;
        if header.fixed != old.fixed {
            return Err(Error::ForeignParity);
        }
        let storage = Tolerant::new(&*self.storage);
        // If bytes are missing, the old header may stand where records should. It must not live on.
        let last = self.size - descriptor::LEN as u64;
        let is_cut = !holds(&storage, last, &old.to_bytes())?;
        let stored_end = if is_cut { self.size } else { self.header_offsets()[1] };
        let records = old.record_offset(0)..old.record_offset(old.group_count()).min(stored_end);

        let descriptor = Descriptor { header_len: header.len(), ..old }.to_bytes();
        sink.put(&[&descriptor, header.bytes()])?;
        copy_range(&storage, records, sink, &mut drop)?;
        sink.put(&[header.bytes(), &descriptor])?;
        sink.finish()
    }

    fn header_offsets(&self) -> [u64; 2] {
        [descriptor::LEN as u64, self.size.saturating_sub(self.descriptor.end_len())]
    }
}
