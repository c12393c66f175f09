//! Packs trees into an encrypted tar.
//!
//! ```text
//! plan -> walk -> source and data -> packer -> zstd -> convert::Sealer
//! ```
//!
//! `run` puts these together, and decides whether the archive may pass for a backup. `night` does the
//! same for one night of a backup, which leaves out what its `baseline` shows to be unchanged.

mod baseline;
mod batch;
mod data;
mod facts;
mod frames;
mod generated;
pub(super) mod holes;
mod layout;
mod links;
mod listing;
mod log;
mod night;
mod own_files;
mod packer;
mod plan;
mod roots;
mod run;
mod source;
mod tonight;
mod walk;

pub(crate) use self::baseline::{Baseline, MountPointPrint};
pub(crate) use self::night::{NightPaths, pack_night, print_changes};
pub(crate) use self::plan::{NightPlan, PackOptions, PackPlan};
pub(crate) use self::run::{pack, print_names};
pub(crate) use self::tonight::{Counts, PackedNight};
