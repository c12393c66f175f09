//! Credentials, their text forms, and how they guard a file's key.

mod age;
mod deferred;
mod encoding;
mod joined;
mod key;
mod key_file;
mod labels;
mod names;
mod pair;
mod passphrase;
pub(crate) mod plugin;
mod schedule;
mod ssh;
mod stretch;
mod symmetric;
#[cfg(test)]
mod tests;
mod text;
mod unwrap;
mod wrap;

use std::fmt;

use zeroize::Zeroizing;

use crate::error::{Error, Result};

pub(crate) use deferred::Deferred;
pub use deferred::KeySource;
#[cfg(fuzzing)]
pub(crate) use encoding::encode as encode_bech32;
pub(crate) use joined::check_signers;
pub use key::{KeyType, Recipient, SecretKey};
pub(crate) use key_file::{Entry, read_entries};
pub(crate) use passphrase::Asked;
pub use passphrase::{Passphrase, PassphraseSource};
pub use plugin::PluginHost;
use plugin::protocol::Seed;
pub(crate) use schedule::{FileKey, PayloadKey};
pub(crate) use ssh::PublicLine;
pub use ssh::SshKey;
pub(crate) use stretch::Stretcher;
pub(crate) use text::decode as decode_text;
pub(crate) use unwrap::{Answers, Unwrapped, Unwrappers};
use unwrap::{Trial, Unwrap};
pub(crate) use wrap::Wrappers;
use wrap::{Means, Wrap, Wrapped};

const PROTECTED: &str = "a passphrase protects this key, and it has not been opened";

/// 32 secret bytes. They are boxed, so that moving them leaves no copy to escape the wipe.
#[derive(Clone)]
pub(crate) struct Secret(Box<Zeroizing<[u8; 32]>>);

impl Secret {
    fn zeroed() -> Self {
        Self(Box::default())
    }

    fn random() -> Result<Self> {
        let mut secret = Self::zeroed();
        fill_random(secret.bytes_mut())?;
        Ok(secret)
    }

    fn from_slice(bytes: &[u8]) -> Option<Self> {
        let mut secret = Self::zeroed();
        *secret.bytes_mut() = bytes.try_into().ok()?;
        Some(secret)
    }

    fn bytes(&self) -> &[u8; 32] {
        &self.0
    }

    fn bytes_mut(&mut self) -> &mut [u8; 32] {
        &mut self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

pub(crate) fn fill_random(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes)
        .map_err(|cause| Error::Unavailable(format!("the system gives no random bytes: {cause}")))
}

fn random_seed() -> Result<Seed> {
    let mut seed = Seed::default();
    fill_random(&mut *seed)?;
    Ok(seed)
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    fill_random(&mut bytes)?;
    Ok(bytes)
}
