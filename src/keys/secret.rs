//! Secret bytes, and the system's random source.

use std::fmt;

use zeroize::Zeroizing;

use crate::error::{Error, Result};

/// What age calls a file key. Here it is the seed of one slot's secret.
pub(crate) type Seed = Zeroizing<[u8; 16]>;

/// 32 secret bytes. They are boxed, so that moving them leaves no copy to escape the wipe.
#[derive(Clone)]
pub(crate) struct Secret(Box<Zeroizing<[u8; 32]>>);

impl Secret {
    pub(super) fn zeroed() -> Self {
        Self(Box::default())
    }

    pub(super) fn random() -> Result<Self> {
        let mut secret = Self::zeroed();
        fill_random(secret.bytes_mut())?;
        Ok(secret)
    }

    pub(super) fn from_slice(bytes: &[u8]) -> Option<Self> {
        let mut secret = Self::zeroed();
        *secret.bytes_mut() = bytes.try_into().ok()?;
        Some(secret)
    }

    pub(crate) fn bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8; 32] {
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

pub(super) fn random_seed() -> Result<Seed> {
    let mut seed = Seed::default();
    fill_random(&mut *seed)?;
    Ok(seed)
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    fill_random(&mut bytes)?;
    Ok(bytes)
}
