//! The text form of a file.

mod lines;
mod narrow;
mod read;
mod recover;
mod write;

pub(crate) use read::{ArmorReader, Decoded};
pub(crate) use recover::{Decoding, recover};
pub(crate) use write::Armor;

pub(crate) const BEGIN: &[u8] = b"-----BEGIN AEGISX ENCRYPTED FILE-----";
const END: &[u8] = b"-----END AEGISX ENCRYPTED FILE-----";
/// The magic in base64.
const FIRST_SYMBOLS: &[u8] = b"iUFFR0lTWA0KGg";
