//! Folders as pax tars, and zstd. None of this sees a key.
//!
//! ```text
//! pack::Packer -> zstd::Compressor -> the library
//! the library -> plaintext -> zstd::Decompressed -> tar::Members -> unpack
//! ```

mod decompressed;
mod groups;
pub(crate) mod member;
mod open_files;
pub(crate) mod pack;
pub(crate) mod plaintext;
pub(crate) mod tar;
pub(crate) mod unpack;
pub(crate) mod wanted;

use anyhow::Result;

use self::decompressed::{Decompressed, seek_table};
use self::plaintext::Bytes;
use self::tar::Members;
use crate::report::failure::Failure;
pub(crate) use crate::zstd;

const OTHER_COMPRESSORS: [(&[u8], &str); 4] =
    [(b"\x1f\x8b", "gzip"), (b"\xfd7zXZ\0", "xz"), (b"BZh", "bzip2"), (b"\x04\x22\x4d\x18", "lz4")];

/// The members of the tar in `plaintext`, which may be compressed.
pub(crate) fn members<'a>(mut plaintext: impl Bytes + 'a, threads: usize) -> Result<Members<'a>> {
    let is_compressed = match plaintext.at(0) {
        Ok(start) if tar::starts_tar(start) => false,
        Ok(start) if zstd::starts_zstd(start) => true,
        Ok(start) => {
            let other = OTHER_COMPRESSORS.iter().find(|(magic, _)| start.starts_with(magic));
            return Err(other
                .map_or_else(tar::not_a_tar, |(_, name)| {
                    Failure::new(format!("it is compressed with {name}, and only zstd is built in"))
                        .hint(format!("pipe `aegisx decrypt -o -` into `{name} -d | tar x`"))
                })
                .into());
        }
        Err(error) => {
            plaintext.past_damage().ok_or(error)?;
            seek_table(&mut plaintext).is_some()
        }
    };
    Ok(Members::new(match is_compressed {
        true => Box::new(Decompressed::new(plaintext, threads)?),
        false => Box::new(plaintext),
    }))
}
