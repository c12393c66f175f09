//! The start of a file: binary or armored, and its header.

use std::io::{self, Read};
use std::time::Duration;

use super::armor::ArmorReader;
use super::buffer::zeroed;
use super::source::{Source, Storage, Stream, fill};
use crate::error::{Error, Result};
use crate::format::{END_MARK_LEN, EndMark, Header, MAGIC, PREFIX_LEN};

/// A file whose header has been read.
pub(crate) struct Opened<'a> {
    pub header: Header,
    /// The binary form, from the first segment on.
    pub source: Source<'a>,
    pub armored: bool,
}

pub(crate) fn open(source: Source) -> Result<Opened> {
    let storage = source.storage();
    match (open_stream(source), storage) {
        (Ok((header, Decoded::Binary(source))), _) => Ok(Opened { header, source, armored: false }),
        (Ok((header, Decoded::Armored(text))), _) => {
            Ok(Opened { header, source: Source::stream(*text), armored: true })
        }
        (Err(Error::NotAegisx(None)), Some(storage)) if ends_with_mark(storage)? => {
            Err(Error::DamagedHeader(
                "the file ends as an aegisx file does, but its first bytes are wrong",
            ))
        }
        (Err(error), _) => Err(error),
    }
}

fn ends_with_mark(storage: &dyn Storage) -> Result<bool> {
    match storage.size().map_err(Error::reading)?.checked_sub(END_MARK_LEN as u64) {
        Some(offset) => Ok(EndMark::parse(&storage.bytes_at(offset, END_MARK_LEN)?).is_some()),
        None => Ok(false),
    }
}

/// Reads the header, and not one byte more of a binary file.
pub(crate) fn open_stream<R: Read>(mut input: R) -> Result<(Header, Decoded<R>)> {
    let mut prefix = read_prefix(&mut input)?;
    let mut input = if is_binary(&prefix) {
        Decoded::Binary(input)
    } else {
        let mut text = ArmorReader::new(prefix, input)?;
        prefix = read_prefix(&mut text)?;
        Decoded::Armored(Box::new(text))
    };
    let mut bytes = zeroed(Header::declared_len(&prefix)?)?;
    bytes[..PREFIX_LEN].copy_from_slice(&prefix);
    let len = PREFIX_LEN + fill(&mut input, &mut bytes[PREFIX_LEN..])?;
    Ok((Header::parse(&bytes[..len])?, input))
}

/// The binary form of `storage` if it is armored, whatever state its header is in.
pub(crate) fn unarmor(storage: &(dyn Storage + Sync)) -> Result<Option<ArmorReader<Source<'_>>>> {
    let mut source = Source::file(storage)?;
    let prefix = read_prefix(&mut source)?;
    if is_binary(&prefix) {
        return Ok(None);
    }
    match ArmorReader::new(prefix, source) {
        Err(Error::NotAegisx(_)) => Ok(None),
        text => text.map(Some),
    }
}

fn read_prefix(input: &mut impl Read) -> Result<Vec<u8>> {
    let mut prefix = vec![0; PREFIX_LEN];
    let len = fill(input, &mut prefix)?;
    prefix.truncate(len);
    Ok(prefix)
}

/// No text starts with the magic's first byte.
fn is_binary(prefix: &[u8]) -> bool {
    prefix.first() == MAGIC.first()
}

/// The binary form of an input.
pub(crate) enum Decoded<R> {
    Binary(R),
    Armored(Box<ArmorReader<R>>),
}

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Binary(input) => input.read(buffer),
            Self::Armored(text) => text.read(buffer),
        }
    }
}

impl<R: Stream> Stream for ArmorReader<R> {
    fn wait(&mut self, timeout: Duration) -> bool {
        self.starved_input().is_none_or(|input| input.wait(timeout))
    }
}
