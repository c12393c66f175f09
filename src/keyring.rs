//! Key files in which a passphrase may protect some of the keys.

use std::fmt;
use std::io::Read;

use crate::Decryptor;
use crate::error::{Error, Result};
use crate::format::SlotType;
use crate::io::read_header;
use crate::keys::{self, Entry, Passphrase, Recipient, SecretKey, SshKey};

/// All that a key file holds.
///
/// ```
/// use aegisx::{Decryptor, Encryptor, KeyType, Keyring, Passphrase, SecretKey};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let (key, passphrase) = (SecretKey::generate(KeyType::X25519)?, Passphrase::new("thé vert")?);
/// let protector = Encryptor::new().passphrase(&passphrase).armor(true);
/// # let protector = protector.kdf_cost(aegisx::Argon2Cost { memory_kib: 64, passes: 1, lanes: 1 });
/// let mut writer = protector.writer(Vec::new())?;
/// key.write_to(&mut writer)?;
/// let key_file = writer.finish()?;
///
/// let keyring = Keyring::read(&key_file[..])?;
/// let keys = keyring.protected[0].open(&passphrase, &Decryptor::new())?;
/// assert_eq!(keys[0].recipient(), key.recipient());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Keyring {
    /// The keys that are ready for use.
    pub keys: Vec<SecretKey>,
    /// Those that need a passphrase first.
    pub protected: Vec<ProtectedKey>,
}

impl Keyring {
    /// As [`SecretKey::read_file`], but it also takes protected keys: a key file that was encrypted
    /// with a passphrase and in armor, and an OpenSSH key that has a passphrase.
    ///
    /// # Errors
    ///
    /// Those of [`SecretKey::read_file`].
    pub fn read(input: impl Read) -> Result<Self> {
        let mut keyring = Self::default();
        keys::read_entries(input, |entry| {
            match entry {
                Entry::Key(key) => keyring.keys.push(key),
                Entry::ProtectedSsh(key) => keyring.protected.push(ProtectedKey(Form::Ssh(key))),
                Entry::Armor(text) => keyring.protected.push(ProtectedKey::in_armor(text)?),
            }
            Ok(())
        })?;
        Ok(keyring)
    }
}

/// One or more secret keys behind a passphrase.
#[derive(Clone)]
pub struct ProtectedKey(Form);

#[derive(Clone)]
enum Form {
    Armor(String),
    Ssh(SshKey),
}

impl ProtectedKey {
    fn in_armor(text: &str) -> Result<Self> {
        let (header, _) = read_header(text.as_bytes()).map_err(blame_key_file)?;
        if !header.slots.iter().any(|slot| slot.slot_type() == Some(SlotType::Passphrase)) {
            return Err(Error::InvalidKey(
                "this is an encrypted file, not a key file: no passphrase opens it".into(),
            ));
        }
        Ok(Self(Form::Armor(text.into())))
    }

    /// The public key, where that is not hidden too: only an SSH key shows it.
    pub fn recipient(&self) -> Option<Recipient> {
        match &self.0 {
            Form::Armor(_) => None,
            Form::Ssh(key) => key.recipient().ok(),
        }
    }

    /// The keys. `settings` gives the limit and the threads for Argon2, and needs no credential.
    ///
    /// # Errors
    ///
    /// [`Error::WrongKey`] for another passphrase, [`Error::KdfLimit`], and [`Error::InvalidKey`]
    /// if it is damaged or holds no key.
    pub fn open(&self, passphrase: &Passphrase, settings: &Decryptor) -> Result<Vec<SecretKey>> {
        match &self.0 {
            Form::Ssh(key) => Ok(vec![key.unlock(passphrase)?.secret_key()?]),
            Form::Armor(text) => (settings.clone().passphrase(passphrase).reader(text.as_bytes()))
                .and_then(SecretKey::read_file)
                .map_err(|error| match error {
                    Error::InvalidKey(why) => Error::InvalidKey(format!("once decrypted: {why}")),
                    error => blame_key_file(error),
                }),
        }
    }
}

/// Copies of one file are equal. Nothing shows that two files hold the same key.
impl PartialEq for ProtectedKey {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Form::Armor(one), Form::Armor(other)) => one == other,
            (Form::Ssh(one), Form::Ssh(other)) => one.0 == other.0,
            _ => false,
        }
    }
}

impl fmt::Debug for ProtectedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProtectedKey").finish_non_exhaustive()
    }
}

/// Damage to a key file must not pass for damage to the file that it is meant to open.
fn blame_key_file(error: Error) -> Error {
    match error.is_damage() {
        true => Error::InvalidKey(format!("the protected key cannot be read: {error}")),
        false => error,
    }
}
