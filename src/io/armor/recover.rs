//! Decodes what is left of damaged armor.
//!
//! The BEGIN and END lines cut the text into stretches. Every stretch of base64 is decoded, in
//! order, and whose bytes those are is left to salvage, as it is in binary input.

use std::fs::File;
use std::io::Read;
use std::ops::{ControlFlow, Range};

use super::ArmorReader;
use super::ascii::AsciiReader;
use super::lines::Lines;
use super::read::MAX_OTHER_TEXT;
use super::syntax::{BEGIN, END, FIRST_SYMBOLS, is_filler};
use crate::error::{Error, Result};
use crate::format::{END_MARK_LEN, EndMark, MAGIC};
use crate::io::text::encoding_of;
use crate::io::{Input, SharedStorage, Sink, Source, StorageExt, copy, spool};

/// Armor must show itself within this many characters.
const SAMPLE_LEN: u64 = 256 << 10;
/// Whatever follows this many stretches is taken for other files.
const MAX_STRETCHES: usize = 512;

/// How armored input became its binary form, and which parts of it did not go into that.
#[derive(Clone)]
pub(crate) struct Decoding {
    /// Where each decoded stretch starts in the binary form, and in the input with its BEGIN line.
    starts: Vec<(u64, u64)>,
    /// The bytes that the first line holds, and the characters that it takes.
    pub line: Option<(u64, u64)>,
    pub other_text: Vec<Range<u64>>,
    pub damaged_lines: Vec<Range<u64>>,
    /// Where the text ends. A binary file follows it, unless that is the end of the input.
    pub end: u64,
}

/// Text between two marker lines, either of which may be lost.
struct Stretch {
    body: Range<u64>,
    begin_line: Option<u64>,
    has_end_line: bool,
}

impl Decoding {
    /// Where in the input the stretch starts that was decoded to `offset`, if one does.
    pub fn start_of(&self, offset: u64) -> Option<u64> {
        self.starts.iter().rfind(|&&(decoded, _)| decoded == offset).map(|&(_, input)| input)
    }
}

/// The binary form of `storage`, unless the first file in it is not armored.
pub(crate) fn recover(storage: &SharedStorage) -> Result<Option<(File, Decoding)>> {
    let text = Text::new(storage)?;
    let (sample, _) = text.stretches(SAMPLE_LEN * text.unit())?;
    let has_begin_line = sample.iter().any(|stretch| stretch.begin_line.is_some());
    if !has_begin_line && text.lines(&sample[0])?.is_none() {
        return Ok(None);
    }

    let (stretches, end) = text.stretches(u64::MAX)?;
    let (mut starts, mut line, mut first_error) = (Vec::new(), None, None);
    let (mut other_text, mut damaged_lines, mut binary) = (Vec::new(), Vec::new(), None::<File>);
    for stretch in &stretches {
        let lines = text.lines(stretch)?;
        // What a strict read takes for other text is that here too, even if it has base64 in it.
        let is_framed = stretch.begin_line.is_some() || stretch.has_end_line;
        let is_long =
            stretches.len() == 1 || stretch.body.end - stretch.body.start > MAX_OTHER_TEXT as u64;
        let may_decode = stretch.begin_line.is_some()
            || lines.is_some() && (is_framed || is_long || text.has_header(stretch)?);
        let decoded = match may_decode.then(|| text.decode(stretch.body.clone(), lines)) {
            Some(Err(error)) if !error.is_damage() => return Err(error),
            decoded => {
                decoded.and_then(|it| it.map_err(|error| first_error.get_or_insert(error)).ok())
            }
        };
        let Some((bytes, damaged)) = decoded else {
            other_text.extend(storage.trimmed(stretch.body.clone(), |_, byte| !is_filler(byte))?);
            continue;
        };
        damaged_lines.extend(damaged);
        line = line.or(lines.map(Lines::lengths));
        let offset = match &binary {
            Some(binary) => append(binary, &bytes, line.map_or(1, |(bytes, _)| bytes))?,
            None => 0,
        };
        binary.get_or_insert(bytes);
        starts.push((offset, stretch.begin_line.unwrap_or(stretch.body.start)));
    }
    match binary {
        // That was armor which had been encoded once more.
        Some(binary) if binary.bytes_at(0, BEGIN.len())? == BEGIN => Ok(None),
        Some(binary) => {
            Ok(Some((binary, Decoding { starts, line, other_text, damaged_lines, end })))
        }
        None => first_error.map_or(Ok(None), Err),
    }
}

/// Returns where `bytes` start, which is on a whole line, as they did in their own file.
fn append(mut binary: &File, bytes: &File, line_len: u64) -> Result<u64> {
    let (len, mut bytes) = (binary.end()?, Source::storage(bytes)?);
    let start = len.next_multiple_of(line_len);
    // On Windows, a read at an offset has moved the position.
    std::io::Seek::seek(&mut binary, std::io::SeekFrom::End(0)).map_err(Error::TemporaryFile)?;
    match binary.put_zeros(start - len).and_then(|()| copy(&mut bytes, &mut binary)) {
        Err(Error::Write(error)) => Err(Error::TemporaryFile(error)),
        copied => copied.map(|()| start),
    }
}

/// Storage as text in the encoding that its byte order mark names.
struct Text<'a> {
    storage: &'a SharedStorage<'a>,
    mark: Vec<u8>,
}

impl<'a> Text<'a> {
    fn new(storage: &'a SharedStorage<'a>) -> Result<Self> {
        let mut mark = storage.bytes_at(0, 3)?;
        mark.truncate(encoding_of(&mark).1);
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

    /// At least one stretch, up to `limit` or the first binary file, and where they end.
    fn stretches(&self, limit: u64) -> Result<(Vec<Stretch>, u64)> {
        let (begin, end) = (self.encode(BEGIN), self.encode(END));
        let (needles, limit) = ([&begin[..], &end, MAGIC], limit.min(self.storage.end()?));
        let (mut stretches, mut start, mut begin_line) = (Vec::new(), self.mark.len() as u64, None);
        let stop = self.storage.find_each(start..limit, &needles, |number, at| {
            let needle = needles[number];
            if needle == MAGIC || stretches.len() >= MAX_STRETCHES && needle == begin {
                return Ok(ControlFlow::Break(at));
            }
            if stretches.len() < 2 * MAX_STRETCHES {
                stretches.push(Stretch {
                    body: start.min(at)..at,
                    begin_line,
                    has_end_line: needle == end,
                });
                (start, begin_line) = (at + needle.len() as u64, (needle == begin).then_some(at));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let stop = stop.unwrap_or(limit);
        stretches.push(Stretch { body: start.min(stop)..stop, begin_line, has_end_line: false });
        Ok((stretches, stop))
    }

    fn has_header(&self, stretch: &Stretch) -> Result<bool> {
        let needles = [&self.encode(FIRST_SYMBOLS)[..]];
        Ok(self
            .storage
            .find_each(stretch.body.clone(), &needles, |_, _| Ok(ControlFlow::Break(())))?
            .is_some())
    }

    fn lines(&self, Stretch { body, begin_line, has_end_line }: &Stretch) -> Result<Option<Lines>> {
        let sample = body.start..body.end.min(body.start + SAMPLE_LEN * self.unit());
        Lines::detect(self.narrow(sample)?, begin_line.is_some() || *has_end_line)
    }

    fn bytes(&self, range: Range<u64>) -> Result<impl Read + use<'a>> {
        let mut source = Source::storage(self.storage)?;
        source.advance(range.start);
        Ok(source.take(range.end - range.start))
    }

    fn narrow(&self, range: Range<u64>) -> Result<AsciiReader<impl Read + use<'a>>> {
        Ok(AsciiReader::new(&self.mark, self.bytes(range)?))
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
            // With nothing to go on, the reason is worth more than an empty file.
            Err(error)
                if !error.is_damage() || plain_len < MAGIC.len() as u64 && lines.is_none() =>
            {
                return Err(error);
            }
            decoded => decoded.is_err().then(|| in_storage(plain_len / 3 * 4..body.end)),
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
