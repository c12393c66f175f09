//! From the names on the command line to open inputs and safe outputs.

pub(super) mod changes;
pub(super) mod claim;
pub(super) mod companion;
pub(super) mod direct;
pub(super) mod exclude;
pub(super) mod group;
pub(super) mod identity;
pub(super) mod incomplete;
pub(super) mod input;
pub(super) mod leftovers;
pub(super) mod list;
pub(super) mod locked;
pub(super) mod mirror;
pub(super) mod output;
pub(super) mod paths;
pub(super) mod plan;
pub(super) mod prune;
mod removal;
mod renames;
mod rights;
mod sparse;
pub(super) mod staged;
pub(super) mod stamp;
pub(super) mod update;
mod walk;
mod writer;
