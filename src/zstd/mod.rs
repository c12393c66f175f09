//! zstd's seekable format: frames that stand alone, and then a table of their sizes. So all cores can
//! work on it, a reader can skip frames, and damage costs only the frames that it touches.

#[cfg_attr(not(feature = "zstd"), path = "no_codec.rs")]
mod codec;
mod compress;
mod decode;
mod decompress;
mod errors;
mod level;
mod table;

pub(crate) use self::codec::check_built_in;
pub(crate) use self::compress::{Compressor, Content, ProgressReader};
pub(crate) use self::decode::{Decoder, starts_zstd};
pub(crate) use self::decompress::Decompressor;
pub(crate) use self::level::Level;
pub(crate) use self::table::{FrameStart, SeekTable};
