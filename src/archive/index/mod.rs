//! The index of an archive, which gives each member's metadata and offset. `docs/format.md` has the bytes.
//!
//! ```text
//! locator -> root table -> further tables -> pages of entries, and blocks of facts
//! ```
//!
//! Every part is the value of a pax comment, so other tars ignore it. Anyone who has the public key
//! can craft an index, so all that is read here is bounded, and none of it is trusted.

mod entry;
mod facts;
mod locator;
mod night;
mod read;
mod selection;
mod table;
mod wire;
mod write;

pub(super) use self::entry::{Entry, PageReader, PageWriter};
pub(super) use self::facts::{Fact, Facts, Omission, PackedFolder};
pub(crate) use self::night::{NightFacts, NightId};
pub(super) use self::read::{Index, first_marker, malformed};
pub(super) use self::selection::{Everything, Names, Prefix, Selection};
pub(super) use self::table::Page;
pub(super) use self::write::{IndexWriter, Records};
