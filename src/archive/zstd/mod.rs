//! zstd's seekable format: frames that stand alone, and then a table of their sizes. So all cores can
//! work on it, a reader can skip frames, and damage costs only the frames that it touches.

#[cfg_attr(not(feature = "zstd"), path = "no_codec.rs")]
mod codec;
mod compress;
mod decode;
mod decompress;
mod table;

pub(crate) use self::codec::check_built_in;
pub(crate) use self::compress::{Compressor, Content, Uncut};
pub(super) use self::decompress::Decompressed;
pub(crate) use self::decompress::Decompressor;
use super::plaintext::Bytes;

/// Whether `bytes` start with a frame, or with a skippable one.
pub(super) fn starts_zstd(bytes: &[u8]) -> bool {
    matches!(bytes, [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

pub(super) fn ends_in_table(bytes: &mut impl Bytes) -> bool {
    table::Table::read(bytes).is_some()
}
