//! Folders as encrypted pax tars: `pack`, `list`, `unpack` and `diff`.
//!
//! ```text
//! pack:         walk -> Packer -> zstd::Compressor -> convert::Sealer
//! list, unpack: stored::StoredFile -> Plaintext -> Decompressed -> tar::Members -> reader::Members
//! ```

mod bytes;
mod cursor;
mod decompressed;
mod diff;
#[cfg(fuzzing)]
#[path = "../../fuzz/archive.rs"]
pub mod fuzz;
mod groups;
mod index;
mod list;
pub(crate) mod member;
mod night;
mod open_files;
mod pack;
mod plaintext;
mod read;
mod reader;
mod restore;
mod tar;
mod to_stdout;
mod unpack;
mod versions;
mod wanted;

pub(crate) use self::diff::{Change, DiffOptions, diff};
pub(crate) use self::index::NightId;
pub(crate) use self::list::list;
pub(crate) use self::night::NightInChain;
pub(crate) use self::pack::{
    Baseline, Counts, MountPointPrint, NightPaths, NightPlan, PackOptions, PackPlan, PackedNight,
    pack, pack_night, print_changes, print_names,
};
pub(crate) use self::read::ArchiveOptions;
pub(crate) use self::restore::{UnpackMode, UnpackOptions, unpack};
pub(crate) use self::tar::starts_tar;
pub(crate) use self::unpack::NameOptions;
pub(crate) use self::versions::{facts_of, versions};
