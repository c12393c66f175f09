//! An encrypted file whose key has been found.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::EncryptedFile;
use crate::decryptor::Decryptor;
use crate::error::Result;
use crate::payload::Payload;

/// An encrypted file with its key: it can be decrypted, verified, salvaged and rekeyed.
///
/// [`EncryptedFile::unlock`] is the only way to get one. It dereferences to an [`EncryptedFile`]
/// for everything that needs no key.
///
/// ```
/// # use aegisx::{Decryptor, EncryptedFile};
/// fn check(mut file: EncryptedFile, decryptor: &Decryptor) -> aegisx::Result<()> {
///     file.unlock(decryptor)?.verify(drop)
/// }
/// ```
///
/// Without that step, the same code does not compile:
///
/// ```compile_fail,E0599
/// # use aegisx::{Decryptor, EncryptedFile};
/// fn check(mut file: EncryptedFile, decryptor: &Decryptor) -> aegisx::Result<()> {
///     file.verify(drop)
/// }
/// ```
#[must_use = "the file that was unlocked is this value"]
pub struct UnlockedFile<'a> {
    pub(super) file: EncryptedFile<'a>,
    pub(super) payload: Arc<Payload>,
    /// Salvage may find other copies of the header, and then unlocks the file again.
    pub(super) decryptor: Decryptor,
    pub(super) proven: Proven,
}

/// How much of the data the last read from the start has authenticated. Salvage skips that part.
#[derive(Clone, Copy, Default)]
pub(super) struct Proven {
    pub len: u64,
    pub includes_last: bool,
}

impl<'a> EncryptedFile<'a> {
    /// Finds the file key with the credentials of `decryptor`, whose settings then apply.
    ///
    /// After a failure this file is as it was, so other credentials can be tried. After a success,
    /// go on with the [`UnlockedFile`], which has taken over the input. Each credential is asked
    /// about each slot at most once, whatever is done with that file later.
    ///
    /// # Errors
    ///
    /// [`WrongKey`](crate::Error::WrongKey), [`KdfLimit`](crate::Error::KdfLimit),
    /// [`Unsupported`](crate::Error::Unsupported), [`Credential`](crate::Error::Credential), or
    /// [damage](crate::Error::is_damage).
    pub fn unlock(&mut self, decryptor: &Decryptor) -> Result<UnlockedFile<'a>> {
        let payload = self.find_key(decryptor)?;
        Ok(self.with_key(payload, decryptor.clone()))
    }

    pub(super) fn with_key(
        &mut self,
        payload: Arc<Payload>,
        decryptor: Decryptor,
    ) -> UnlockedFile<'a> {
        let file = Self {
            unread: self.unread.take(),
            payload: Some(Arc::clone(&payload)),
            ..self.share()
        };
        UnlockedFile { file, payload, decryptor, proven: Proven::default() }
    }
}

impl UnlockedFile<'_> {
    /// The most threads for a read.
    pub(super) fn threads(&self) -> usize {
        self.file.threads.unwrap_or(self.decryptor.machine.threads)
    }

    /// Opens the file again as [`EncryptedFile::recover`] does, and unlocks what that finds.
    pub(super) fn reopen_for_salvage(&mut self) -> Result<()> {
        let mut file = self.file.share();
        file.start_recovery()?;
        self.payload = file.find_key(&self.decryptor)?;
        self.file = EncryptedFile { payload: Some(Arc::clone(&self.payload)), ..file };
        Ok(())
    }
}

impl<'a> Deref for UnlockedFile<'a> {
    type Target = EncryptedFile<'a>;

    fn deref(&self) -> &Self::Target {
        &self.file
    }
}

impl DerefMut for UnlockedFile<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.file
    }
}

impl fmt::Debug for UnlockedFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UnlockedFile").field("fixed", &self.header().fixed).finish_non_exhaustive()
    }
}
