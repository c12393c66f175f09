//! Format version 1, as pure functions of bytes. `docs/format.md` is the specification.

mod fields;
mod header;
mod layout;
mod lookalike;
mod remnants;
mod slot;
#[cfg(test)]
mod tests;
mod wrapping;

pub(crate) use fields::*;
pub use header::Header;
pub(crate) use header::{Fixed, checksum};
pub(crate) use layout::{END_MARK_LEN, END_SIGNATURE, EndMark, Layout, SegmentSize, TAG_LEN};
pub(crate) use lookalike::{
    LINE_ENDS, RANDOM_SAMPLE_LEN, holds_random, lookalike, looks_random, not_aegisx, other_tool,
};
pub(crate) use remnants::{likely_lengths, mend};
pub use slot::{Argon2Cost, Slot, SlotType};
pub(crate) use slot::{Argon2Params, SlotFormat};
pub(crate) use wrapping::{ZEROS, escaped_armor, wrapping};
