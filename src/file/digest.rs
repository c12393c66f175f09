//! The reads that take a file's digest, and hold it against the one that was signed.

use std::sync::Arc;

use super::decrypt::refuse_differing_headers;
use super::{Decrypted, EncryptedFile, UnlockedFile};
use crate::error::{Error, Result};
use crate::io::{Discard, Sink};
use crate::payload::{Digest, Digester, Extent, Run, Walk, digest_unopened, running_total};
use crate::sys;

impl EncryptedFile<'_> {
    /// Reads the whole file in parallel, and returns the digest to sign. This needs no key, and so
    /// cannot tell whether a segment is damaged.
    ///
    /// # Errors
    ///
    /// Those of the source, and [damage](Error::is_damage) to the ends of the file.
    pub fn digest(&mut self, progress: impl FnMut(u64) + Send) -> Result<Digest> {
        Ok(self.hash_unopened(progress)?.0)
    }

    /// Checks that the file is whole, and has the digest that was `signed`. This needs no key, and
    /// so leaves the slots unchecked.
    ///
    /// # Errors
    ///
    /// [`Error::Signature`], [`Error::HeadersDiffer`], and those of [`Self::digest`].
    pub fn verify_digest_without_key(
        &mut self,
        signed: &Digest,
        progress: impl FnMut(u64) + Send,
    ) -> Result<()> {
        signed.check_header(self.header())?;
        let (digest, headers_differ) = self.hash_unopened(progress)?;
        signed.check(&digest)?;
        if headers_differ { Err(Error::HeadersDiffer) } else { Ok(()) }
    }

    /// Returns the digest, and whether the two header copies differ.
    fn hash_unopened(&mut self, progress: impl FnMut(u64) + Send) -> Result<(Digest, bool)> {
        let (header, threads) =
            (self.header().clone(), self.threads.unwrap_or_else(sys::available_cores));
        let run = Run { threads, progress: &mut running_total(progress) };
        self.with_segments(|segments| digest_unopened(&header, segments, run))
    }
}

impl UnlockedFile<'_> {
    /// Does all that [`Self::verify`] does, and checks that the file has the digest that was `signed`.
    ///
    /// # Errors
    ///
    /// [`Error::Signature`], and those of [`Self::verify`].
    pub fn verify_digest(
        &mut self,
        signed: &Digest,
        progress: impl FnMut(u64) + Send,
    ) -> Result<()> {
        signed.check_header(self.header())?;
        let walk = Walk::new(Arc::clone(&self.payload), Extent::WHOLE, None).counting_only();
        self.read_signed(walk, signed, &mut Discard, progress).and_then(refuse_differing_headers)
    }

    /// Decrypts the whole file in one pass, and finishes `sink` only if it has the digest that was
    /// `signed`.
    ///
    /// **Until then, `sink` gets bytes that nobody has vouched for.** It must keep them from any
    /// use, as a file does that gets its name only after success. For any other sink, use
    /// [`Self::verify_first`].
    ///
    /// # Errors
    ///
    /// [`Error::Signature`], and those of [`Self::decrypt`]. Discard what was written.
    pub(crate) fn decrypt_staged(
        &mut self,
        signed: &Digest,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        signed.check_header(self.header())?;
        self.reserve(0..u64::MAX, sink)?;
        self.read_signed(
            Walk::new(Arc::clone(&self.payload), Extent::WHOLE, None),
            signed,
            sink,
            progress,
        )
    }

    fn read_signed(
        &mut self,
        walk: Walk,
        signed: &Digest,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        let digester = Digester::new(self.header().fixed);
        self.read_whole(&mut walk.hashing(digester, Some(*signed)), sink, progress)
    }
}
