//! Tells which recipient each slot was made for.

use super::UnlockedFile;
use crate::error::{Error, Result};
use crate::format::{Fixed, Header, Slot};
use crate::keys::{FileKey, Recipient};

impl UnlockedFile<'_> {
    /// For each slot, the position of the first of `recipients` that it was
    /// made for.
    ///
    /// No owner is found for a passphrase, a symmetric key, or a slot that release 0.1.0 made.
    /// Whoever could open the file could also have given a slot the wrong owner.
    ///
    /// ```
    /// use aegisx::{Decryptor, EncryptedFile, Encryptor, KeyType, SecretKey, Source};
    ///
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let mine = SecretKey::generate(KeyType::Symmetric)?;
    /// let bob = "age1xkq8943ktzqdrth2x2ddlyfp8qu9rmfp528rka0fvhgd9ngkvf2qu2snyf".parse()?;
    /// let mut stored = Vec::new();
    /// Encryptor::new().key(&mine).recipient(&bob).encrypt(&b"plans"[..], &mut stored, drop)?;
    ///
    /// let mut file = EncryptedFile::open(Source::storage(&stored)?)?;
    /// let file = file.unlock(&Decryptor::new().key(&mine))?;
    /// assert_eq!(file.slot_owners(&[bob])?, [None, Some(0)]);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::DamagedHeader`] if the file was unlocked by a header whose mac is wrong, as
    /// [`recover`](crate::EncryptedFile::recover) allows.
    pub fn slot_owners(&self, recipients: &[Recipient]) -> Result<Vec<Option<usize>>> {
        self.slot_owners_in(self.header(), recipients)
    }

    /// Does the same for any header under this file's key, such as its spare.
    ///
    /// # Errors
    ///
    /// Those of [`Self::slot_owners`].
    pub(crate) fn slot_owners_in(
        &self,
        header: &Header,
        recipients: &[Recipient],
    ) -> Result<Vec<Option<usize>>> {
        let file_key = &self.payload.file_key;
        if !file_key.authenticates(header) {
            return Err(Error::DamagedHeader("its mac is wrong, so it was altered"));
        }
        Ok(owners(file_key, header.fixed, &header.slots, recipients))
    }

    /// The position of the slot by which the file was unlocked.
    pub(crate) fn unlocked_slot(&self) -> usize {
        self.payload.slot
    }
}

pub(super) fn owners(
    file_key: &FileKey,
    fixed: Fixed,
    slots: &[Slot],
    recipients: &[Recipient],
) -> Vec<Option<usize>> {
    let owner =
        |slot| recipients.iter().position(|one| file_key.is_owner(fixed, slot, one.wrapper()));
    slots.iter().map(owner).collect()
}
