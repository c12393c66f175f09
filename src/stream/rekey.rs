//! Gives a file new slots and leaves its payload as it is.

use std::fs::File;
use std::io::{self, Read};

use super::ends::{self, LastSegment};
use super::source::{self, Source, Storage};
use super::{Payload, Sink, Tolerant};
use crate::error::{Error, Result};
use crate::format::{EndMark, Header, LARGE_FILE, Slot};
use crate::keys::FileKey;
use crate::sys;

/// Storage that can be changed in place.
pub(crate) trait Rewritable: Storage + Sync {
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

impl Rewritable for File {
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        sys::write_all_at(self, bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_all()
    }
}

/// A file whose size and last segment have been checked.
pub(crate) struct Rekey<'a> {
    payload: &'a Payload,
    file: &'a dyn Rewritable,
    payload_len: u64,
    first: Option<Header>,
    spare: Option<Header>,
    mark_is_true: bool,
}

impl<'a> Rekey<'a> {
    /// Refuses a file of the wrong size: writing its "spare" would overwrite data.
    pub fn begin(payload: &'a Payload, file: &'a dyn Rewritable) -> Result<Self> {
        let layout = payload.layout();
        let (Some(payload_len), Some(_)) =
            (layout.payload_len(ends::size(file)?), LastSegment::by_size(payload, file)?)
        else {
            return Err(ends::explain_bad_end(payload, file));
        };
        // A copy that cannot be read is a bad copy, which a write may well mend.
        let tolerant = Tolerant::new(file);
        let trailer =
            tolerant.bytes_at(layout.header_len as u64 + payload_len, layout.trailer_len())?;
        Ok(Self {
            payload,
            file,
            payload_len,
            first: payload.header_copy(&tolerant.bytes_at(0, layout.header_len)?),
            spare: payload.header_copy(&trailer),
            mark_is_true: EndMark::parse(&trailer)
                == Some(EndMark { payload_len, header_len: layout.header_len }),
        })
    }

    pub fn file_key(&self) -> &FileKey {
        &self.payload.file_key
    }

    /// Whether both copies and the end mark hold and agree.
    pub fn is_sound(&self) -> bool {
        self.first.is_some() && self.first == self.spare && self.mark_is_true
    }

    /// The header for `slots`, at the present length if they fit in a large file.
    pub fn header_for(&self, slots: &[Slot]) -> Result<Header> {
        let current = &self.payload.header;
        let fits = Header::len_for(slots, false)? <= current.len();
        let len = if fits && self.is_large() {
            current.len()
        } else {
            Header::len_for(slots, self.is_large())?
        };
        self.file_key().sign(current.fixed, slots, len)
    }

    /// A small file is rewritten instead: its copies may share a sector, and a rename is atomic.
    pub fn fits_in_place(&self, header: &Header) -> bool {
        self.is_large() && header.len() == self.payload.header.len()
    }

    fn is_large(&self) -> bool {
        self.payload_len >= LARGE_FILE
    }

    /// Overwrites both copies, in an order that leaves a whole one at every moment.
    pub fn write_in_place(&self, header: &Header) -> Result<()> {
        let current = &self.payload.header;
        let write = |bytes: &[u8], offset| {
            self.file
                .write_all_at(bytes, offset)
                .and_then(|()| self.file.sync())
                .map_err(Error::Write)
        };
        // The spare goes first, so the first header must be one that the caller can open. A bad
        // spare needs no mending: it is overwritten next.
        if self.first.as_ref() != Some(current) {
            write(current.bytes(), 0)?;
        } else {
            // A run that was killed may have left the first header good in the cache only.
            self.file.sync().map_err(Error::Write)?;
        }
        write(&header.trailer(self.payload_len), current.len() as u64 + self.payload_len)?;
        write(header.bytes(), 0)
    }

    /// Writes the whole file again, with `header`.
    pub fn copy_to(&self, header: &Header, sink: &mut dyn Sink) -> Result<()> {
        let mut source = Source::file(self.file)?;
        source.advance(self.payload.header.len() as u64);
        let mut segments = source.take(self.payload_len);
        sink.put(&[header.bytes()])?;
        source::copy(&mut segments, sink)?;
        if segments.limit() > 0 {
            return Err(Error::InputShrank);
        }
        sink.put(&[&header.trailer(self.payload_len)])?;
        sink.finish()
    }
}
