//! Keeps a protected key file from being locked with the key that is inside it.
//!
//! It is an aegisx file like any other, so a rekey of a tree from a passphrase to that key finds it.

use std::fs::File;

use anyhow::Result;
use zeroize::Zeroizing;

use super::Rekeying;
use crate::file::{EncryptedFile, Rekey};
use crate::format::Slot;
use crate::keys::SecretKey;
use crate::sys;

/// More than the armor of any key file.
const MAX_LEN: u64 = 2 << 20;

impl Rekeying<'_> {
    pub(super) fn locks_key_in(
        &self,
        file: &mut EncryptedFile,
        handle: &File,
        rekey: &Rekey,
    ) -> Result<bool> {
        let has_passphrase = |slots: &[Slot]| slots.iter().any(|slot| slot.cost().is_some());
        let loses_passphrase =
            has_passphrase(file.header().slots()) && !has_passphrase(rekey.slots());
        let opener = if self.request.mode.replaces_opener() { &self.new } else { &self.old };
        Ok(file.is_armored()
            && loses_passphrase
            && keys_in(file, handle)?.iter().any(|key| opener.include(key)))
    }
}

/// None, unless its plaintext is a key file.
fn keys_in(file: &mut EncryptedFile, handle: &File) -> Result<Vec<SecretKey>> {
    let len = sys::metadata_of(handle)?.len();
    if len > MAX_LEN {
        return Ok(Vec::new());
    }
    let mut text = Zeroizing::new(Vec::with_capacity(len as usize));
    match file.decrypt(&mut *text, drop) {
        // A rekey needs no more of a file than its ends, and mends a bad header copy.
        Err(error) if !error.is_damage() => Err(error.into()),
        _ => Ok(SecretKey::parse_file(&text).unwrap_or_default()),
    }
}
