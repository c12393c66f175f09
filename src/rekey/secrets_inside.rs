//! Finds the slots that only a secret inside the file itself would open.
//!
//! People keep keys and passphrases in aegisx files, and a protected key file is one. A rekey of a
//! whole folder to such a secret reaches its file too, and would lock the secret inside.

use anyhow::Result;
use zeroize::Zeroizing;

use super::changes::SlotChanges;
use super::keys::RekeyKeys;
use crate::credentials::is_plugin;
use crate::file::{Rekey, UnlockedFile};
use crate::keyring::Keyring;

/// More than the armor of any key file.
const MAX_LEN: u64 = 2 << 20;

/// The positions of the slots of `rekey` that a secret in the plaintext of `file` opens. It looks
/// only into a small file, of `len` bytes, and only if the `changes` take a slot away.
pub(super) fn slots_opened_from_inside(
    file: &mut UnlockedFile,
    len: u64,
    rekey: &Rekey,
    changes: &SlotChanges,
    keys: &RekeyKeys,
) -> Result<Vec<usize>> {
    if changes.removed.is_empty() || len > MAX_LEN {
        return Ok(Vec::new());
    }
    let mut plaintext = Zeroizing::new(Vec::with_capacity(len as usize));
    // Damage is no reason to stop: a rekey needs only the ends of a file, and mends a bad header copy.
    if let Err(error) = file.decrypt(&mut *plaintext, drop)
        && !(error.is_damage() || error.is_bad_sector())
    {
        return Err(error.into());
    }

    let keyring = Keyring::read(&plaintext[..]).unwrap_or_default();
    let (mut inside, mut has_secret) = (keys.settings.clone(), false);
    for key in &keyring.keys {
        // A file's contents must never start a plugin that the user has not named.
        if !is_plugin(key) || keys.old.include(key) || keys.new.include(key) {
            (inside, has_secret) = (keys.old.decryptor_of_key(key, inside), true);
        }
    }
    let sources = keys.old.passphrase.iter().chain(&keys.new.passphrase);
    for passphrase in sources.filter_map(|source| source.find_in(&plaintext)) {
        (inside, has_secret) = (inside.passphrase(&passphrase), true);
    }
    let opened = match has_secret {
        true => file.slots_opened_after(rekey, &inside)?,
        false => vec![false; rekey.slots().len()],
    };

    // An SSH key that has a passphrase of its own cannot be tried, but it shows its public half.
    let halves: Vec<_> = keyring.protected.iter().filter_map(|key| key.recipient()).collect();
    let found = changes
        .result()
        .filter(|slot| opened[slot.position] || halves.iter().any(|half| slot.is_owned_by(half)));
    Ok(found.map(|slot| slot.position).collect())
}
