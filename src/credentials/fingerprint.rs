//! Tells a run whether its credentials are those of an earlier one.

use anyhow::Result;
use zeroize::Zeroizing;

use super::loaded::Credentials;
use super::passphrase::with_oddity;
use crate::decryptor::Decryptor;
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::format::{Argon2Cost, Argon2Params};
use crate::keys::{KeyType, PassphraseSource, SecretKey, Stretcher};
use crate::report::failure::Failure;
use crate::setup::Setup;

impl Credentials {
    /// A keyed hash of who can open a new file, whatever the order of the keys. This may prompt.
    ///
    /// The passphrase goes through Argon2 at `cost`, so a guess is no cheaper to test against the hash than
    /// against a file.
    pub fn fingerprint(&self, key: &[u8; 32], cost: Argon2Cost, setup: &Setup) -> Result<u64> {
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
        if let Some(passphrase) = &self.passphrase {
            let params = Argon2Params { cost, salt: hash(b"salt").as_chunks().0[0] };
            let stretcher =
                Stretcher { limit: setup.kdf_limit, threads: setup.threads, observer: None };
            hashes.push(hash(passphrase.for_new_slot()?.secret(params, &stretcher)?.bytes()));
        }
        hashes.sort_unstable();
        hashes.dedup();
        Ok(u64::from_le_bytes(hash(hashes.as_flattened()).as_chunks().0[0]))
    }

    /// Whether [`Self::fingerprint`] needs a passphrase, be it a protected key's.
    pub fn need_passphrase(&self) -> bool {
        self.passphrase.is_some() || self.protected.iter().any(|key| key.recipient().is_none())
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
    pub fn secret_keys(&self) -> Result<Vec<SecretKey>> {
        let mut keys = self.keys.clone();
        for protected in self.protected.iter().filter(|key| key.recipient().is_none()) {
            keys.extend(protected.open()?);
        }
        Ok(keys)
    }
}
