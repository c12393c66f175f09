//! Inputs, and outputs that never cost the file which they replace.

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
