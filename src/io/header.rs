//! Reads the header that an input starts with.

use std::io::Read;

use super::armor::Decoded;
use super::{Storage, StorageExt, fill, zeroed};
use crate::error::Result;
use crate::format::{Header, PREFIX_LEN};

/// Takes off any armor and reads the header, and not one byte more of a binary file.
pub(crate) fn read_header<R: Read>(input: R) -> Result<(Header, Decoded<R>)> {
    let (prefix, mut input) = Decoded::new(input)?;
    let header = header_from(&prefix, |rest| fill(&mut input, rest))?;
    Ok((header, input))
}

/// Reads the header that starts at `offset` of a binary file.
pub(crate) fn header_at(storage: &dyn Storage, offset: u64) -> Result<Header> {
    header_from(&storage.bytes_at(offset, PREFIX_LEN)?, |rest| {
        let start = offset + PREFIX_LEN as u64;
        let len = storage.end()?.saturating_sub(start).min(rest.len() as u64) as usize;
        storage.fill_at(&mut rest[..len], start).map(|()| len)
    })
}

fn header_from(prefix: &[u8], read: impl FnOnce(&mut [u8]) -> Result<usize>) -> Result<Header> {
    let mut bytes = zeroed(Header::declared_len(prefix)?)?;
    bytes[..PREFIX_LEN].copy_from_slice(prefix);
    let len = PREFIX_LEN + read(&mut bytes[PREFIX_LEN..])?;
    Header::parse(&bytes[..len])
}
