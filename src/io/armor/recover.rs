//! Finds the first armored file in damaged text, and decodes what is left of it.

use std::fs::File;
use std::io::Read;
use std::ops::{ControlFlow, Range};

use super::lines::Lines;
use super::narrow::Narrow;
use super::read::is_filler;
use super::{ArmorReader, BEGIN, END};
use crate::error::Result;
use crate::format::{END_MARK_LEN, EndMark, MAGIC};
use crate::io::{Input, SharedStorage, Source, StorageExt, copy, spool};

/// The armor must show itself within this many characters.
const SAMPLE_LEN: u64 = 256 << 10;

/// The binary form of an armored file, and the parts of the input that did not go into it.
pub(crate) struct Recovered {
    pub binary: File,
    /// Text before and after the armor.
    pub other_text: Vec<Range<u64>>,
    /// From the next file, armored or not, to the end of the input.
    pub other_file: Option<Range<u64>>,
    pub damaged_lines: Vec<Range<u64>>,
}

/// Nothing, unless the first file in `storage` is armored.
pub(crate) fn recover(storage: &SharedStorage) -> Result<Option<Recovered>> {
    let (text, size) = (Text::new(storage)?, storage.end()?);
    let (begin, end) = (text.encode(BEGIN), text.encode(END));
    let next = |range| {
        let needles = [&begin[..], &end, MAGIC];
        storage.find_each(range, &needles, |i, at| Ok(ControlFlow::Break((needles[i], at))))
    };
    let sample_end = size.min(SAMPLE_LEN * text.unit());
    let first = next(0..sample_end)?;
    let begin_line = first.filter(|&(found, _)| found == begin).map(|(_, at)| at);
    let body_start = begin_line.map_or(text.mark.len() as u64, |at| at + begin.len() as u64);
    let sample = body_start..next(body_start..sample_end)?.map_or(sample_end, |(_, at)| at);
    let is_framed = first.is_some_and(|(found, _)| found != MAGIC);
    let lines = Lines::detect(text.narrow(sample)?, is_framed)?;
    if begin_line.is_none() && lines.is_none() {
        return Ok(None);
    }

    let (stop, body_end) = next(body_start..size)?.unwrap_or((&[], size));
    let after = if stop == end { body_end + end.len() as u64 } else { body_end };
    let starts = [&begin[..], MAGIC];
    let other_file = storage.find_each(after..size, &starts, |_, at| Ok(ControlFlow::Break(at)))?;
    let mut other_text = Vec::new();
    let before = text.mark.len() as u64..begin_line.unwrap_or(0);
    for range in [before, after..other_file.unwrap_or(size)] {
        other_text.extend(storage.trimmed(range, |_, byte| !is_filler(byte))?);
    }
    let (binary, damaged_lines) = text.decode(body_start..body_end, lines)?;
    let other_file = other_file.map(|start| start..size);
    Ok(Some(Recovered { binary, other_text, other_file, damaged_lines }))
}

/// Storage as text in the encoding that its byte order mark names.
struct Text<'a> {
    storage: &'a SharedStorage<'a>,
    mark: Vec<u8>,
}

impl<'a> Text<'a> {
    fn new(storage: &'a SharedStorage<'a>) -> Result<Self> {
        let mut mark = storage.bytes_at(0, 3)?;
        mark.truncate(encoding_rs::Encoding::for_bom(&mark).map_or(0, |(_, len)| len));
        Ok(Self { storage, mark })
    }

    /// The bytes that an ASCII character takes.
    fn unit(&self) -> u64 {
        if self.mark.len() == 2 { 2 } else { 1 }
    }

    fn encode(&self, ascii: &[u8]) -> Vec<u8> {
        match self.mark[..] {
            [0xff, 0xfe] => ascii.iter().flat_map(|&byte| [byte, 0]).collect(),
            [0xfe, 0xff] => ascii.iter().flat_map(|&byte| [0, byte]).collect(),
            _ => ascii.to_vec(),
        }
    }

    fn bytes(&self, range: Range<u64>) -> Result<impl Read + use<'a>> {
        let mut source = Source::storage(self.storage)?;
        source.advance(range.start);
        Ok(source.take(range.end.saturating_sub(range.start)))
    }

    fn narrow(&self, range: Range<u64>) -> Result<Narrow<impl Read + use<'a>>> {
        Ok(Narrow::new(&self.mark, self.bytes(range)?))
    }

    /// Decodes `body` as it stands if that gives a whole file, and otherwise line by line.
    fn decode(&self, body: Range<u64>, lines: Option<Lines>) -> Result<(File, Vec<Range<u64>>)> {
        let in_storage = |range: Range<u64>| {
            let offset = |characters| body.end.min(body.start + characters * self.unit());
            offset(range.start)..offset(range.end)
        };
        let (start, end) = ([&self.mark[..], &self.encode(BEGIN)].concat(), self.encode(END));
        let mut text = ArmorReader::new(start, self.bytes(body.clone())?.chain(&end[..]))?;
        let (plain, decoded) = spool(|sink| copy(&mut text, sink))?;
        let plain_len = plain.end()?;
        let undecoded = match decoded {
            Ok(()) => None,
            // With nothing to go on, the reason is worth more than an empty file.
            Err(error) if plain_len == 0 && lines.is_none() => return Err(error),
            Err(error) if error.is_damage() => Some(in_storage(plain_len / 3 * 4..body.end)),
            Err(error) => return Err(error),
        };
        let mark = plain.bytes_at(plain_len.saturating_sub(END_MARK_LEN as u64), END_MARK_LEN)?;
        let is_whole = EndMark::parse(&mark).is_some_and(|mark| mark.file_len() == plain_len);
        if let Some(lines) = lines.filter(|_| !is_whole) {
            let (by_line, decoded) = spool(|sink| lines.decode(self.narrow(body.clone())?, sink))?;
            let (sound_len, damaged) = decoded?;
            // Text that was wrapped unevenly has few lines of the usual length, and no harm done.
            if 2 * sound_len >= plain_len {
                return Ok((by_line, damaged.into_iter().map(in_storage).collect()));
            }
        }
        Ok((plain, undecoded.into_iter().collect()))
    }
}
