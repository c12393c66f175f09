//! The text form of a file.

mod lines;
mod narrow;
mod read;
mod write;

pub(crate) use lines::Lines;
pub(crate) use read::ArmorReader;
pub(crate) use write::ArmorSink;

const BEGIN: &[u8] = b"-----BEGIN AEGISX ENCRYPTED FILE-----";
const END: &[u8] = b"-----END AEGISX ENCRYPTED FILE-----";
