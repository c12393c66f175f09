//! Tells a run whether its credentials are those of an earlier one.

use anyhow::Result;
use zeroize::Zeroizing;

use super::loaded::Credentials;
use super::passphrase::with_oddity;
use crate::decryptor::Decryptor;
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::keys::{KeyType, SecretKey};
use crate::report::failure::Failure;

impl Credentials {
    /// A keyed hash of who can open a new file, whatever the order of the keys. Of a passphrase it
    /// tells only that there is one. This opens the protected keys, and so may prompt.
    pub fn fingerprint(&self, key: &[u8; 32]) -> Result<u64> {
        let hash = |bytes: &[u8]| *blake3::keyed_hash(key, bytes).as_bytes();
        let mut recipients: Vec<_> =
            self.recipients.keys.iter().cloned().chain(self.public_halves()).collect();
        let mut hashes = Vec::new();
        for secret in self.secret_keys()? {
            match secret.recipient() {
                Some(recipient) => recipients.push(recipient),
                None => {
                    let mut text = Zeroizing::new(Vec::with_capacity(4096));
                    secret.write_to(&mut *text)?;
                    hashes.push(hash(&text));
                }
            }
        }
        hashes.extend(recipients.iter().map(|recipient| hash(recipient.to_string().as_bytes())));
        hashes.extend(self.passphrase.as_ref().map(|_| hash(b"a passphrase")));
        hashes.sort_unstable();
        hashes.dedup();
        Ok(u64::from_le_bytes(hash(hashes.as_flattened()).as_chunks().0[0]))
    }

    /// Whether [`Self::fingerprint`] would have to open a protected key.
    pub fn has_closed_keys(&self) -> bool {
        self.protected.iter().any(|key| key.recipient().is_none())
    }

    /// Whether there is a passphrase or a symmetric key, which a slip can turn into another.
    pub fn have_shared_secret(&self) -> Result<bool> {
        Ok(self.passphrase.is_some() || !self.symmetric_keys()?.is_empty())
    }

    /// Fails with a wrong key unless the passphrase opens `file`, and so does one of the symmetric
    /// keys, as far as the run has those.
    pub fn check_shared_secrets(
        &self,
        file: &mut EncryptedFile,
        settings: &Decryptor,
    ) -> Result<()> {
        let keys = self.symmetric_keys()?;
        let by_key = keys.iter().fold(settings.clone(), Decryptor::key);
        if !keys.is_empty() && !file.slots_opened_by(&by_key)?.contains(&true) {
            return Err(Error::WrongKey("this key does not open it".into()).into());
        }
        if let Some(passphrase) = &self.passphrase
            && !file
                .slots_opened_by(&settings.clone().passphrase_from(passphrase.clone()))?
                .contains(&true)
        {
            let wrong = Failure::of(Error::WrongKey("this passphrase does not open it".into()));
            return Err(with_oddity(wrong, passphrase.oddity()).into());
        }
        Ok(())
    }

    fn symmetric_keys(&self) -> Result<Vec<SecretKey>> {
        let mut keys = self.secret_keys()?;
        keys.retain(|key| key.key_type() == KeyType::Symmetric);
        Ok(keys)
    }

    /// All but the protected keys that show their public half.
    fn secret_keys(&self) -> Result<Vec<SecretKey>> {
        let mut keys = self.keys.clone();
        for protected in self.protected.iter().filter(|key| key.recipient().is_none()) {
            keys.extend(protected.open()?);
        }
        Ok(keys)
    }
}
