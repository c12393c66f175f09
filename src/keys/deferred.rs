//! Keys that are fetched only when a file needs them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::{SecretKey, Trial, Unwrap};
use crate::error::Result;
use crate::format::SlotType;

/// Gives keys only when they are needed, as by asking for the passphrase that protects them.
///
/// It may be called for each file, and from several threads, so it should remember its answer. It
/// can return an error of its own as [`Error::Credential`](crate::Error::Credential).
pub(crate) trait KeySource: Send + Sync {
    /// Whether it might have a key of the kind that slots of this type are made for. It must not
    /// ask anyone.
    fn may_open(&self, kind: SlotType) -> bool {
        kind != SlotType::Passphrase
    }

    /// The keys. This is called only if no key at hand opens a file, and one of these might.
    fn keys(&self) -> Result<Vec<SecretKey>>;
}

/// A source of keys as a credential.
pub(crate) struct DeferredKeys {
    source: Arc<dyn KeySource>,
    /// Kept, because answers are remembered by the credential that gave them.
    fetched: OnceLock<Vec<Arc<dyn Unwrap>>>,
}

impl DeferredKeys {
    pub fn new(source: Arc<dyn KeySource>) -> Self {
        Self { source, fetched: OnceLock::new() }
    }
}

impl fmt::Debug for DeferredKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeySource").finish_non_exhaustive()
    }
}

impl Unwrap for DeferredKeys {
    fn may_open(&self, kind: SlotType) -> bool {
        match self.fetched.get() {
            Some(keys) => keys.iter().any(|key| key.may_open(kind)),
            None => kind != SlotType::Passphrase && self.source.may_open(kind),
        }
    }

    fn is_costly(&self) -> bool {
        true
    }

    fn unwrap(&self, trial: &mut Trial) -> Result<()> {
        let mut slots = trial.headers.iter().flat_map(|header| &header.slots);
        if !slots.any(|slot| self.may_open_slot(slot)) {
            return Ok(());
        }
        let keys = match self.fetched.get() {
            Some(keys) => keys,
            None => {
                let mut keys: Vec<_> =
                    self.source.keys()?.iter().map(SecretKey::unwrapper).collect();
                keys.sort_by_key(|key| key.is_costly());
                self.fetched.get_or_init(|| keys)
            }
        };
        trial.hand_to(keys)
    }
}
