//! What this host remembers of the inputs that it has stored.
//!
//! A host that has only public keys cannot read its own outputs, so it keeps this local state to tell
//! which inputs have changed. The state holds only keyed hashes. It is never trusted without a look at
//! the destination, so losing it, or getting an older one back, costs time and never data.

mod fingerprint;
mod folder;
mod hold;
mod snapshot;
pub(crate) mod table;

pub(crate) use self::fingerprint::{Fingerprints, InputPrint};
pub(crate) use self::folder::is_state_folder;
pub(crate) use self::hold::{Hold, another_run, lock_file};
pub(crate) use self::snapshot::{Entry, Snapshot};
