//! The methods that check at run time whether a file is unlocked, until their callers have moved to
//! `UnlockedFile`.
#![allow(dead_code)]

use std::io::{Read, Seek};
use std::ops::Range;
use std::sync::Arc;

use super::unlocked::Proven;
use super::{Decrypted, EncryptedFile, Salvaged, UnlockedFile, VerifiedFile};
use crate::decryptor::Decryptor;
use crate::error::{Error, Result};
use crate::io::Sink;
use crate::payload::{Digest, Payload, Reader};

impl<'a> EncryptedFile<'a> {
    #[doc(hidden)]
    pub fn unlock(&mut self, decryptor: &Decryptor) -> Result<()> {
        (self.transition.0, self.payload) = (Some(decryptor.clone()), None);
        self.payload = Some(self.find_key(decryptor)?);
        Ok(())
    }

    fn payload(&self) -> Result<Arc<Payload>> {
        self.payload.clone().ok_or(Error::InvalidSettings("the file has not been unlocked"))
    }

    fn as_unlocked<T>(
        &mut self,
        act: impl FnOnce(&mut UnlockedFile<'a>) -> Result<T>,
    ) -> Result<T> {
        let (decryptor, (len, includes_last)) = self.transition.clone();
        let mut file = self.with_key(self.payload()?, decryptor.unwrap_or_default());
        file.proven = Proven { len, includes_last };
        let outcome = act(&mut file);
        *self = file.file;
        self.transition = (Some(file.decryptor), (file.proven.len, file.proven.includes_last));
        outcome
    }

    fn shared_unlocked(&self) -> Result<UnlockedFile<'a>> {
        Ok(self.share().with_key(self.payload()?, Decryptor::new()))
    }

    pub(crate) fn rekey(&self) -> Result<super::Rekey<'a>> {
        self.shared_unlocked()?.rekey()
    }

    #[doc(hidden)]
    pub fn slot_owners(&self, recipients: &[crate::Recipient]) -> Result<Vec<Option<usize>>> {
        self.shared_unlocked()?.slot_owners(recipients)
    }

    pub(crate) fn slot_owners_in(
        &self,
        header: &crate::format::Header,
        recipients: &[crate::Recipient],
    ) -> Result<Vec<Option<usize>>> {
        self.shared_unlocked()?.slot_owners_in(header, recipients)
    }

    pub(crate) fn unlocked_slot(&self) -> Option<usize> {
        self.payload.as_ref().map(|payload| payload.slot)
    }

    pub(crate) fn verify_digest(
        &mut self,
        signed: &Digest,
        progress: impl FnMut(u64) + Send,
    ) -> Result<()> {
        match self.payload {
            Some(_) => self.as_unlocked(|file| file.verify_digest(signed, progress)),
            None => self.verify_digest_without_key(signed, progress),
        }
    }

    pub(crate) fn survey(&mut self, progress: impl FnMut(u64) + Send) -> Result<Salvaged> {
        match self.payload {
            Some(_) => self.as_unlocked(|file| file.survey(progress)),
            None => {
                self.survey_despite_header(&self.transition.0.clone().unwrap_or_default(), progress)
            }
        }
    }

    pub(crate) fn decrypt(
        &mut self,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        self.as_unlocked(|file| file.decrypt(sink, progress))
    }

    pub(crate) fn decrypt_range(
        &mut self,
        range: Range<u64>,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        self.as_unlocked(|file| file.decrypt_range(range, sink, progress))
    }

    pub(crate) fn decrypt_staged(
        &mut self,
        signed: &Digest,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Decrypted> {
        self.as_unlocked(|file| file.decrypt_staged(signed, sink, progress))
    }

    pub(crate) fn verify(&mut self, progress: impl FnMut(u64) + Send) -> Result<()> {
        self.as_unlocked(|file| file.verify(progress))
    }

    pub(crate) fn verify_end(&mut self) -> Result<()> {
        self.as_unlocked(|file| file.verify_end())
    }

    pub(crate) fn verify_first(
        &mut self,
        signed: Option<&Digest>,
        progress: impl FnMut(u64) + Send,
    ) -> Result<VerifiedFile<'a>> {
        self.as_unlocked(|file| file.verify_first(signed, progress))
    }

    pub(crate) fn salvage(
        &mut self,
        sink: &mut dyn Sink,
        progress: impl FnMut(u64),
    ) -> Result<Salvaged> {
        self.as_unlocked(|file| file.salvage(sink, progress))
    }

    pub(crate) fn reader(&mut self) -> Result<Reader<impl Read + Seek + Send + use<'a>>> {
        self.as_unlocked(|file| file.reader())
    }
}
