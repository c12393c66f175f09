//! Packs trees into an encrypted tar.
//!
//! ```text
//! roots -> walk -> source and data -> packer -> zstd -> convert::Sealer
//! ```

mod batch;
mod data;
mod links;
mod listing;
mod log;
mod names;
mod own_files;
mod packer;
pub(crate) mod roots;
mod source;
mod walk;

pub(crate) use self::log::Totals as Packed;
pub(crate) use self::own_files::OwnFiles;
pub(crate) use self::packer::Packer;
pub(crate) use self::roots::Trees;
