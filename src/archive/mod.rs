//! Folders as pax tars, and zstd. None of this sees a key.
//!
//! ```text
//! pack::Packer -> zstd::Compressor -> the library
//! the library -> plaintext -> zstd::Decompressed -> tar::Members -> unpack
//! ```

mod acl;
mod buffer;
mod groups;
pub(crate) mod member;
pub(crate) mod pack;
pub(crate) mod plaintext;
pub(crate) mod tar;
pub(crate) mod unpack;
pub(crate) mod wanted;
mod workers;
pub(crate) mod zstd;

use anyhow::Result;

use self::plaintext::Bytes;
use self::tar::Members;
use crate::report::failure::Failure;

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
            zstd::ends_in_table(&mut plaintext)
        }
    };
    Ok(Members::new(match is_compressed {
        true => Box::new(zstd::Decompressed::new(plaintext, threads)?),
        false => Box::new(plaintext),
    }))
}
