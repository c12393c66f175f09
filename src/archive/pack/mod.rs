//! Packs trees into an encrypted tar.
//!
//! ```text
//! plan -> walk -> source and data -> packer -> zstd -> convert::Sealer
//! ```
//!
//! `run` puts these together, and decides whether the archive may pass for a backup.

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
mod own_files;
mod packer;
mod plan;
mod roots;
mod run;
mod source;
mod walk;

pub(crate) use self::plan::{PackOptions, PackPlan};
pub(crate) use self::run::{pack, print_names};
