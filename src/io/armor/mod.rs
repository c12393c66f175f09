//! The text form of a file.

mod ascii;
mod lines;
mod read;
mod recover;
mod syntax;
mod write;

pub(crate) use read::{ArmorReader, Decoded};
pub(crate) use recover::{Decoding, recover};
pub(crate) use syntax::BEGIN;
pub(crate) use write::Armor;
