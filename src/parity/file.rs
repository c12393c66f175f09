//! An open parity file.

use std::fmt;

use super::descriptor::{self, Descriptor};
use crate::error::{Error, Result};
use crate::io::{Storage, StorageExt};

pub(super) type OwnedStorage<'a> = Box<dyn Storage + Send + Sync + 'a>;

/// A parity file: Reed-Solomon parity and checksums for the payload of one encrypted file.
///
/// It takes no key to write or to use, so it guards against accidents only. Only tags make data
/// authentic.
///
/// ```
/// use aegisx::{Decryptor, EncryptedFile, Encryptor, KeyType, Parity, SecretKey, Source};
///
/// # fn main() -> aegisx::Result<()> {
/// let key = SecretKey::generate(KeyType::Symmetric)?;
/// let (mut stored, mut parity) = (Vec::new(), Vec::new());
/// Encryptor::new().key(&key).encrypt(&[7; 200_000][..], &mut stored, drop)?;
/// Parity::write(&stored, 5, 1, &mut parity, drop)?;
/// stored[100_000..104_096].fill(0);
///
/// let protected = Parity::open(&parity)?.with_file(&stored)?;
/// let scrub = protected.scrub(1, drop)?;
/// assert!(!scrub.is_sound() && scrub.is_repairable());
///
/// // As storage, it reads as the file did before the damage.
/// let mut file = EncryptedFile::open(Source::storage(&protected)?)?;
/// let mut file = file.unlock(&Decryptor::new().key(&key))?;
/// file.verify(drop)?;
/// # Ok(())
/// # }
/// ```
pub struct Parity<'a> {
    pub(super) storage: OwnedStorage<'a>,
    pub(super) size: u64,
    pub(super) descriptor: Descriptor,
}

impl<'a> Parity<'a> {
    /// The `fixed` of the file that `storage` is the parity of, or
    /// nothing if it is no parity file. This also works for one that a later release wrote.
    ///
    /// # Errors
    ///
    /// [`Error::Read`].
    pub(crate) fn fixed_in(storage: &dyn Storage) -> Result<Option<[u8; 32]>> {
        Ok(descriptor::find(storage)?.map(|bytes| descriptor::fixed_in(&bytes)))
    }

    /// Reads what a parity file says of itself, at whichever end that is intact.
    ///
    /// # Errors
    ///
    /// [`Error::Read`], [`Error::UnusableParity`] and [`Error::Unsupported`].
    pub fn open(storage: impl Storage + Send + Sync + 'a) -> Result<Self> {
        Self::open_boxed(Box::new(storage))
    }

    pub(crate) fn open_boxed(storage: OwnedStorage<'a>) -> Result<Self> {
        let bytes = descriptor::find(&*storage)?
            .ok_or(Error::UnusableParity("it is none, or is damaged at both ends"))?;
        let (descriptor, size) = (Descriptor::parse(&bytes)?, storage.end()?);
        Ok(Self { storage, size, descriptor })
    }

    /// The amount of parity that was asked for when it was written, from 1 to 100.
    pub fn percent(&self) -> u8 {
        self.descriptor.percent
    }
}

impl fmt::Debug for Parity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parity").field("descriptor", &self.descriptor).finish_non_exhaustive()
    }
}
