//! The plaintext of a stored file as a reader that can seek, for archives.

use std::io::{self, Read, Seek, SeekFrom};

use anyhow::Result;

use super::damage::with_recovery_hint;
use super::file::{ReadOptions, StoredFile};
use crate::format::Header;
use crate::io::{Source, Storage};
use crate::report::failure;

trait ReadSeek: Read + Seek {}

impl<T: Read + Seek> ReadSeek for T {}

/// Authentic plaintext. Its errors hold an [`Error`](crate::Error), and after one that is damage,
/// [`Self::mend`] may get further.
pub(crate) struct PlaintextReader<'a> {
    file: &'a StoredFile<'a>,
    options: &'a ReadOptions,
    header: Header,
    inner: Box<dyn ReadSeek + 'a>,
    max_len: Option<u64>,
}

impl<'a> StoredFile<'a> {
    /// Opens the plaintext, through the parity if damage stands in the way. When the reading is
    /// over, call [`Self::report_use_of_parity`].
    pub fn reader(&'a self, options: &'a ReadOptions) -> Result<PlaintextReader<'a>> {
        let size = self.store.storage().map(Storage::size).transpose()?;
        let reader = match self.reader_of(self.source()?, size, options) {
            Err(error) if failure::is_damage(&error) => match self.reader_through_parity(options) {
                Some(Err(next)) if failure::is_damage(&next) => return Err(error),
                mended => mended.unwrap_or(Err(error))?,
            },
            opened => opened?,
        };
        self.mention_signer();
        Ok(reader)
    }

    /// `size` is that of `source`, if it is storage.
    fn reader_of(
        &'a self,
        source: Source<'a>,
        size: Option<u64>,
        options: &'a ReadOptions,
    ) -> Result<PlaintextReader<'a>> {
        let mut file = self.open_to_read(source, options)?;
        let header = file.header().clone();
        let (inner, max_len): (Box<dyn ReadSeek>, _) = if options.checks_first() {
            self.reporter.add_work(size.unwrap_or(0));
            let verified = file.verify_first(self.signed_digest(), self.reporter.progress());
            let mut reader = verified.map_err(with_recovery_hint)?.reader();
            let len = reader.seek(SeekFrom::End(0))?;
            reader.rewind()?;
            (Box::new(reader), Some(len))
        } else {
            let max_len = size.filter(|_| !file.is_armored());
            (Box::new(file.reader()?), max_len)
        };
        Ok(PlaintextReader { file: self, options, header, inner, max_len })
    }

    /// Nothing if there is no parity, or if it has been tried already.
    fn reader_through_parity(
        &'a self,
        options: &'a ReadOptions,
    ) -> Option<Result<PlaintextReader<'a>>> {
        if self.rescue.get().is_some() {
            return None;
        }
        let protected = self.rescue()?;
        let open = || self.reader_of(Source::storage(protected)?, Some(protected.size()?), options);
        Some(open())
    }
}

impl PlaintextReader<'_> {
    /// A length that the plaintext does not exceed. Nothing, if this reader cannot seek.
    pub fn max_len(&self) -> Option<u64> {
        self.max_len
    }

    /// Says that the next reads go on up to this offset of the plaintext.
    pub fn announce(&self, end: u64) {
        let segments = end.min(self.max_len.unwrap_or(0)).div_ceil(self.segment_size() as u64);
        let end = if end == 0 { 0 } else { self.header.layout().segment_offset(segments) };
        self.file.store.announce(end);
    }

    pub fn segment_size(&self) -> usize {
        self.header.segment_size()
    }

    /// Goes over to reading through the file's parity, from the start, and says whether it could.
    /// That works only once.
    pub fn mend(&mut self) -> bool {
        match self.file.reader_through_parity(self.options) {
            // Another header could mean another key, and plaintext that is spliced from two files.
            Some(Ok(mended)) if mended.header == self.header => {
                *self = mended;
                true
            }
            _ => false,
        }
    }
}

impl Read for PlaintextReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer)
    }
}

impl Seek for PlaintextReader<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.inner.seek(target)
    }
}
