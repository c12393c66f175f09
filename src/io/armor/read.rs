//! Reads armor, and forgives what mail and editors do to it.

use std::io::{self, Read};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;

use super::ascii::AsciiReader;
use super::lines::{MIN_SYMBOLS, symbols};
use super::syntax::{BEGIN, END, FIRST_SYMBOLS, is_filler};
use crate::error::{Error, Result};
use crate::format::{MAGIC, PREFIX_LEN, escaped_armor, holds_random, not_aegisx, wrapping};
use crate::io::fill;

/// The most other text before the armor, and again after it.
pub(super) const MAX_OTHER_TEXT: usize = 64 << 10;

/// The binary form of an input.
pub(crate) enum Decoded<R> {
    Binary(R),
    Armored(Box<ArmorReader<R>>),
}

impl<R: Read> Decoded<R> {
    /// Takes off the armor if there is any. It reads the first bytes of the header, and returns them.
    pub fn new(mut input: R) -> Result<(Vec<u8>, Self)> {
        let start = read_prefix(&mut input)?;
        // No text starts with the magic's first byte.
        if start.first() == MAGIC.first() {
            return Ok((start, Self::Binary(input)));
        }
        let mut text = ArmorReader::new(start, input)?;
        Ok((read_prefix(&mut text)?, Self::Armored(Box::new(text))))
    }
}

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Binary(input) => input.read(buffer),
            Self::Armored(text) => text.read(buffer),
        }
    }
}

fn read_prefix(input: &mut impl Read) -> Result<Vec<u8>> {
    let mut prefix = vec![0; PREFIX_LEN];
    let len = fill(input, &mut prefix)?;
    prefix.truncate(len);
    Ok(prefix)
}

pub(crate) struct ArmorReader<R> {
    input: AsciiReader<R>,
    /// Text that has been read and not yet looked at.
    text: Vec<u8>,
    /// Base64 that is short of a group of four.
    symbols: Vec<u8>,
    saw_padding: bool,
    decoded: io::Cursor<Vec<u8>>,
    ended: bool,
    has_other_text: bool,
}

impl<R: Read> ArmorReader<R> {
    /// Finds the first line. `start` has been read from `input` already.
    pub fn new(start: Vec<u8>, input: R) -> Result<Self> {
        let mut input = AsciiReader::new(&start, input);
        let mut text = Vec::new();
        let limit = MAX_OTHER_TEXT + BEGIN.len();
        let begin = loop {
            let searched = text.len().saturating_sub(BEGIN.len());
            if text.len() >= limit || !input.append_to(&mut text)? {
                let is_long_text = text.len() >= limit && !text.contains(&0);
                let too_far =
                    is_long_text.then_some("it is text, and no armor begins in its first 64 KiB");
                return Err(not_aegisx(&start, wrapping(&text).or(too_far)));
            }
            if let Some(offset) = memmem::find(&text[searched..text.len().min(limit)], BEGIN) {
                break searched + offset;
            }
        };
        if holds_remains_of_a_file(&text[..begin]) {
            return Err(Error::DamagedArmor("the end of another, damaged file comes before it"));
        }
        let has_other_text = !is_blank(&text[..begin]);
        text.drain(..begin + BEGIN.len());
        Ok(Self {
            input,
            text,
            symbols: Vec::new(),
            saw_padding: false,
            decoded: io::Cursor::default(),
            ended: false,
            has_other_text,
        })
    }

    /// Whether anything but the armor has been seen so far.
    pub fn has_other_text(&self) -> bool {
        self.has_other_text
    }

    /// The input, if the next read has to wait for it.
    pub fn starved_input(&mut self) -> Option<&mut R> {
        let drained = self.decoded.position() == self.decoded.get_ref().len() as u64;
        (drained && self.text.is_empty() && !self.ended).then_some(&mut self.input.input)
    }

    /// Decodes some more, which may come to no bytes.
    fn decode(&mut self) -> Result<()> {
        if self.text.is_empty() && !self.input.append_to(&mut self.text)? {
            return Err(no_end_line());
        }
        let body_len = memchr::memchr(b'-', &self.text).unwrap_or(self.text.len());
        if body_len == 0 && !self.text.is_empty() {
            return self.end();
        }
        let mut line_start = 0;
        for line_end in memchr::memchr_iter(b'\n', &self.text[..body_len]).chain([body_len]) {
            let line = self.text[line_start..line_end].trim_ascii();
            if line.iter().fold(false, |any, &byte| any | is_filler(byte)) {
                self.symbols.extend(line.iter().filter(|&&byte| !is_filler(byte)));
            } else {
                self.symbols.extend_from_slice(line);
            }
            line_start = line_end;
        }

        let decoded = self.decode_groups();
        let escaped = decoded.is_err().then(|| escaped_armor(&self.text[..body_len])).flatten();
        self.text.drain(..body_len);
        decoded
            .map_err(|why| escaped.map_or(Error::DamagedArmor(why), |_| Error::NotAegisx(escaped)))
    }

    fn decode_groups(&mut self) -> Result<(), &'static str> {
        let groups = &self.symbols[..self.symbols.len() / 4 * 4];
        if self.saw_padding && !self.symbols.is_empty() {
            return Err("it goes on after the base64 padding");
        }
        self.saw_padding |= groups.ends_with(b"=");
        self.decoded.set_position(0);
        self.decoded.get_mut().clear();
        let decoded = STANDARD.decode_vec(groups, self.decoded.get_mut());
        self.symbols.drain(..groups.len());
        decoded.map_err(|_| {
            self.decoded.get_mut().clear();
            "it holds something that is not base64"
        })
    }

    /// Checks the last line and what follows it.
    fn end(&mut self) -> Result<()> {
        let limit = END.len() + "\r\n".len() + MAX_OTHER_TEXT;
        while self.text.len() <= limit && self.input.append_to(&mut self.text)? {}
        let Some(after) = self.text.strip_prefix(END) else {
            return Err(if END.starts_with(self.text.trim_ascii_end()) {
                no_end_line()
            } else {
                Error::DamagedArmor("it holds a dash that does not start its END line")
            });
        };
        if !self.symbols.is_empty() {
            return Err(Error::DamagedArmor("characters are missing from its base64"));
        }
        if holds(after, BEGIN) {
            return Err(Error::DamagedArmor("a second armored file follows the first"));
        }
        if holds(after, MAGIC) {
            return Err(Error::DamagedArmor("a second, binary file follows the first"));
        }
        if self.text.len() > limit {
            return Err(Error::OverLimit("more than 64 KiB of other text follows the armor"));
        }
        self.has_other_text |= !is_blank(after);
        self.ended = true;
        Ok(())
    }
}

impl<R: Read> Read for ArmorReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.decoded.read(buffer)?;
            if count > 0 || buffer.is_empty() || self.ended {
                return Ok(count);
            }
            self.decode()?;
        }
    }
}

/// Whether `text` has a header in it, or ciphertext, or the last lines of other armor.
fn holds_remains_of_a_file(text: &[u8]) -> bool {
    let is_base64 = |line| symbols(line).is_some_and(|symbols| symbols.len() >= MIN_SYMBOLS);
    let ends_armor = |end| text[..end].rsplit(|&byte| byte == b'\n').take(4).any(is_base64);
    holds(text, MAGIC)
        || holds(text, FIRST_SYMBOLS)
        || holds_random(text)
        || memmem::find_iter(text, END).any(ends_armor)
}

fn holds(text: &[u8], needle: &[u8]) -> bool {
    memmem::find(text, needle).is_some()
}

fn is_blank(text: &[u8]) -> bool {
    text.iter().copied().all(is_filler)
}

fn no_end_line() -> Error {
    Error::Truncated("the armor stops before its END line".into())
}
