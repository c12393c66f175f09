//! Keeps a protected key file from being locked with the key that is inside it.
//!
//! A protected key file is an aegisx file like any other. So a rekey of a whole folder, from a
//! passphrase to that key, would change the key file too.

use anyhow::Result;
use zeroize::Zeroizing;

use crate::credentials::Credentials;
use crate::file::{Rekey, UnlockedFile};
use crate::format::Slot;
use crate::keys::SecretKey;

/// More than the armor of any key file.
const MAX_LEN: u64 = 2 << 20;

/// Whether `rekey` takes the passphrase off a file of `len` bytes that holds one of `credentials`.
pub(super) fn locks_key_in(
    file: &mut UnlockedFile,
    len: u64,
    rekey: &Rekey,
    credentials: &Credentials,
) -> Result<bool> {
    let has_passphrase = |slots: &[Slot]| slots.iter().any(|slot| slot.cost().is_some());
    let loses_passphrase = has_passphrase(file.header().slots()) && !has_passphrase(rekey.slots());
    if !loses_passphrase || !file.is_armored() || len > MAX_LEN {
        return Ok(false);
    }
    let mut text = Zeroizing::new(Vec::with_capacity(len as usize));
    // Damage is no reason to stop: a rekey needs only the ends of a file, and mends a bad header copy.
    if let Err(error) = file.decrypt(&mut *text, drop)
        && !error.is_damage()
    {
        return Err(error.into());
    }
    let keys = SecretKey::read_file(&text[..]).unwrap_or_default();
    Ok(keys.iter().any(|key| credentials.include(key)))
}
