//! Reading in two passes, so that nothing is released before the whole file has been checked.

use std::fmt;
use std::io::{Read, Seek};
use std::ops::Range;
use std::sync::Arc;

use super::pinned::{Cursor, Pinned};
use super::{Decrypted, EncryptedFile, UnlockedFile};
use crate::decryptor::Decryptor;
use crate::error::Result;
use crate::io::armor::Decoded;
use crate::io::{Discard, Sink, Source, Tolerant, spool_while};
use crate::payload::{Digest, Digester, Extent, Payload, Reader, Run, Walk, running_total};

/// A file that has been checked as a whole. [`UnlockedFile::verify_first`] makes one.
///
/// It can be read any number of times, even if it came from a pipe, and gives only the bytes that
/// were checked. If the storage has changed since, a read fails before it releases any of the
/// changed run: with [`Signature`](crate::Error::Signature) if a digest was required, and otherwise with
/// [`InputChanged`](crate::Error::InputChanged). To tell that, it keeps 32 bytes for each 256 KiB of the file.
pub struct VerifiedFile<'a> {
    pinned: Arc<Pinned<'a>>,
    payload: Arc<Payload>,
    decryptor: Decryptor,
    threads: usize,
    first_pass: Decrypted,
}

impl<'a> UnlockedFile<'a> {
    /// Checks in parallel that the file is whole and authentic, and has the digest that was `signed`
    /// if one is given. Nothing is released.
    ///
    /// Armor, and a source that is not storage, are copied to a temporary file on the way, still
    /// encrypted.
    ///
    /// # Errors
    ///
    /// Those of [`Self::decrypt`], [`Signature`](crate::Error::Signature) and [`TemporaryFile`](crate::Error::TemporaryFile).
    pub fn verify_first(
        &mut self,
        signed: Option<&Digest>,
        progress: impl FnMut(u64) + Send,
    ) -> Result<VerifiedFile<'a>> {
        let (payload, threads) = (Arc::clone(&self.payload), self.threads());
        let header = &payload.header;
        signed.map_or(Ok(()), |signed| signed.check_header(header))?;
        let mut walk = Walk::new(Arc::clone(&payload), Extent::WHOLE, None)
            .counting_only()
            .hashing(Digester::new(header.fixed).keeping_runs(), signed.copied());

        let (storage, first_pass) = match self.storage.clone().filter(|_| !self.armored) {
            Some(storage) => (storage, self.read_whole(&mut walk, &mut Discard, progress)?),
            None => self.with_segments(|mut segments| {
                let run = Run { threads, progress: &mut running_total(progress) };
                let check = |copied: Source| walk.run(copied, &mut Discard, run).map(drop);
                let spooled = spool_while(header.bytes(), &mut segments, check)?;
                Ok((
                    Arc::new(Tolerant::new(spooled)),
                    Decrypted::of(&walk, segments.has_other_text()),
                ))
            })?,
        };
        let payload_len = payload.segment_size().payload_len(walk.proven_len);
        let runs = walk.into_runs().expect("the digester keeps them");
        let pinned = Arc::new(Pinned::new(storage, header, payload_len, runs, signed.is_some()));
        Ok(VerifiedFile { pinned, payload, decryptor: self.decryptor.clone(), threads, first_pass })
    }
}

impl<'a> VerifiedFile<'a> {
    /// Decrypts the whole file in parallel, as [`UnlockedFile::decrypt`] does.
    ///
    /// # Errors
    ///
    /// Those of the storage and of `sink`, and a change to the storage. What was written by then
    /// is the start of the data that was checked.
    pub fn decrypt(
        &self,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        self.second_pass(|file| file.decrypt(sink, progress))
    }

    /// Decrypts a range of the data, or as much of it as there is.
    ///
    /// # Errors
    ///
    /// Those of [`Self::decrypt`].
    pub(crate) fn decrypt_range(
        &self,
        range: Range<u64>,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        self.second_pass(|file| file.decrypt_range(range, sink, progress))
    }

    /// A reader of the data, which can always seek.
    pub fn reader(&self) -> Reader<impl Read + Seek + Send + use<'a>> {
        let position = self.payload.header.len() as u64;
        let input = Decoded::Binary(Cursor { file: Arc::clone(&self.pinned), position });
        Reader::new(Arc::clone(&self.payload), input)
    }

    fn second_pass(
        &self,
        read: impl FnOnce(&mut UnlockedFile) -> Result<Decrypted>,
    ) -> Result<Decrypted> {
        let mut file = EncryptedFile::open(Source::storage(&*self.pinned)?)?;
        let mut file = file.with_key(Arc::clone(&self.payload), self.decryptor.clone());
        file.set_threads(self.threads);
        Ok(Decrypted { len: read(&mut file)?.len, ..self.first_pass })
    }
}

impl fmt::Debug for VerifiedFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fixed = &self.payload.header.fixed;
        f.debug_struct("VerifiedFile").field("fixed", fixed).finish_non_exhaustive()
    }
}
