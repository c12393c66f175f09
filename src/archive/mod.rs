//! Folders as encrypted pax tars: `pack`, `list` and `unpack`.
//!
//! ```text
//! pack:         walk -> Packer -> zstd::Compressor -> convert::Sealer
//! list, unpack: stored::StoredFile -> Plaintext -> Decompressed -> tar::Members -> the listing, or files
//! ```

mod bytes;
mod decompressed;
mod groups;
mod list;
pub(crate) mod member;
mod open_files;
mod pack;
mod plaintext;
mod read;
mod restore;
mod tar;
mod unpack;
mod wanted;

pub(crate) use self::list::list;
pub(crate) use self::pack::{PackOptions, PackPlan, pack, print_names};
pub(crate) use self::read::ArchiveOptions;
pub(crate) use self::restore::{UnpackOptions, unpack};
