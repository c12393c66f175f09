//! The record of a mirror, which says which files in the output folder each source has written.
//!
//! It lies in the mirror, so that it outlives the host's [local state](crate::state). Only
//! `encrypt --update` writes it. Other commands read it to learn that a file belongs to a mirror.

mod lookup;
mod record;

pub(crate) use self::lookup::Mirrors;
pub(crate) use self::record::{Claim, FileTag, MIRROR_FOLDER, Owner, Ownership, Place, Record};
