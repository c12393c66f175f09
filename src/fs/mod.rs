//! Inputs, and outputs that never cost the file which they replace.
//!
//! An output passes through three layers. `output` decides whether it may be written, and commits
//! it with its companions. `staged` writes its bytes. `staging` keeps it out of sight and then gives
//! it its name, under the `name_lock` where that is needed. `rekey` and `repair` reach `staged`
//! through `locked`, and `unpack` uses `staging` directly.

pub(crate) mod changes;
pub(crate) mod direct;
pub(crate) mod entry;
pub(crate) mod group;
pub(crate) mod identity;
pub(crate) mod incomplete;
pub(crate) mod input;
pub(crate) mod leftovers;
pub(crate) mod locked;
pub(crate) mod name_lock;
pub(crate) mod output;
pub(crate) mod paths;
pub(crate) mod removal;
pub(crate) mod rights;
pub(crate) mod sparse;
pub(crate) mod staged;
pub(crate) mod staging;
pub(crate) mod stamp;
pub(crate) mod tree_sync;
pub(crate) mod writer;
