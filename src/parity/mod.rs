//! Parity files, from which a damaged file is rebuilt with no key. `docs/format.md` has the bytes.
//!
//! A [`Parity`] and its file make a [`ProtectedFile`], which is scrubbed, read or repaired. Every
//! block that is rebuilt, for whichever purpose, comes from `rebuild`.

mod blocks;
mod checksum;
mod code;
mod descriptor;
mod file;
#[cfg(any(test, fuzzing))]
pub(crate) mod fixtures;
mod frame;
mod in_order;
mod moved;
mod protected;
mod rebuild;
mod repair;
mod saved_header;
mod scrub;
mod shape;
mod table;
#[cfg(test)]
mod tests;
#[cfg(feature = "cli")]
mod undo;
mod write;

pub use self::file::Parity;
#[cfg(feature = "cli")]
pub(crate) use self::in_order::InOrder;
pub use self::protected::ProtectedFile;
pub use self::scrub::{Margin, Scrub};
#[cfg(feature = "cli")]
pub(crate) use self::undo::Undo;
