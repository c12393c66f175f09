//! Decodes damaged armor for salvage.
//!
//! One lost character would shift all the base64 after it. But lines have one length, so a damaged
//! stretch can be replaced by as many blank lines as it once held, and the rest keeps its place.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::ascii::AsciiReader;
use super::syntax::is_filler;
use crate::error::{Error, Result};
use crate::io::Sink;

/// Beyond this many, the damaged stretches are reported as one.
const MAX_STRETCHES: usize = 1000;
const MAX_HELD: usize = 256 << 10;
const MAX_LINE_LEN: usize = 4096;
/// It takes this many like lines, of at least this many symbols, to pass for armor.
const MIN_LINES: usize = 4;
pub(super) const MIN_SYMBOLS: usize = 16;

/// The shape of the usual line.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Lines {
    symbols: usize,
    /// The length of the line with its indentation and its line end.
    len: usize,
}

impl Lines {
    /// Learns the shape from a sample, if that is lines of base64. It is framed if a BEGIN or an END
    /// line stands beside it.
    pub fn detect(mut sample: AsciiReader<impl Read>, is_framed: bool) -> Result<Option<Self>> {
        let mut text = Vec::new();
        while sample.append_to(&mut text)? {}
        let mut counts = HashMap::new();
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if let Some(symbols) = symbols(line).filter(|symbols| symbols.len() >= MIN_SYMBOLS) {
                *counts.entry(Self { symbols: symbols.len(), len: line.len() }).or_insert(0) += 1;
            }
        }
        let commonest = counts.into_iter().map(|(shape, count)| (count, shape)).max();
        // With no BEGIN or END line, this may be a binary file that holds some text by accident.
        let is_armor = |&(count, shape): &(usize, Self)| {
            count >= MIN_LINES && (is_framed || 4 * count * shape.len > text.len())
        };
        Ok(commonest.filter(is_armor).map(|(_, shape)| shape))
    }

    /// The bytes that such a line holds, and the characters that it takes.
    pub fn lengths(self) -> (u64, u64) {
        (self.symbols as u64 / 4 * 3, self.len as u64)
    }

    /// Returns how many bytes came from sound lines, and where in the text the others are.
    pub fn decode(
        self,
        mut input: AsciiReader<impl Read>,
        sink: &mut dyn Sink,
    ) -> Result<(u64, Vec<Range<u64>>)> {
        let (mut text, mut line, mut base64) = (Vec::new(), Vec::new(), Vec::new());
        let (mut place, mut sound_lines, mut damaged) = (0..0, 0, Vec::<Range<u64>>::new());
        // A line of another length waits here: it is the last one, unless more follow.
        let mut odd: Option<(Option<Vec<u8>>, Range<u64>)> = None;
        let mut give_up = |place: Range<u64>| {
            let is_full = damaged.len() == MAX_STRETCHES;
            match damaged.last_mut() {
                Some(last) if last.end == place.start || is_full => last.end = place.end,
                _ => damaged.push(place),
            }
        };
        let mut more = true;
        while more {
            more = input.append_to(&mut text)?;
            text.extend((!more).then_some(b'\n'));
            for part in text.split_inclusive(|&byte| byte == b'\n') {
                line.extend(part.iter().take(MAX_LINE_LEN - line.len()));
                place.end += part.len() as u64;
                if !part.ends_with(b"\n") {
                    continue;
                }
                let found = symbols(&line).filter(|_| place.end - place.start == line.len() as u64);
                if found.as_ref().is_none_or(|symbols| !symbols.is_empty()) {
                    if let Some((_, place)) = odd.take() {
                        self.put_blank_lines(place.end - place.start, &mut base64, sink)?;
                        give_up(place);
                    }
                    match found {
                        Some(symbols) if symbols.len() == self.symbols => {
                            base64.extend(symbols);
                            sound_lines += 1;
                        }
                        found => odd = Some((found, place.clone())),
                    }
                }
                line.clear();
                place.start = place.end;
            }
            text.clear();
            drain_groups(&mut base64, sink)?;
        }
        match odd {
            Some((Some(symbols), _)) => base64.extend(symbols),
            Some((None, place)) => give_up(place),
            None => {}
        }
        base64.resize(base64.len().next_multiple_of(4), b'A');
        drain_groups(&mut base64, sink)?;
        Ok((sound_lines * self.symbols as u64 / 4 * 3, damaged))
    }

    fn put_blank_lines(
        self,
        damaged_len: u64,
        base64: &mut Vec<u8>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        for _ in 0..(damaged_len + self.len as u64 / 2) / self.len as u64 {
            base64.resize(base64.len() + self.symbols, b'A');
            if base64.len() > MAX_HELD {
                drain_groups(base64, sink)?;
            }
        }
        Ok(())
    }
}

/// The base64 in `line`, if there is nothing else. Padding becomes zeros, which salvage ignores.
pub(super) fn symbols(line: &[u8]) -> Option<Vec<u8>> {
    let symbol = |&byte: &u8| match byte {
        b'=' => Some(b'A'),
        b'+' | b'/' => Some(byte),
        _ => byte.is_ascii_alphanumeric().then_some(byte),
    };
    line.iter().filter(|&&byte| !is_filler(byte)).map(symbol).collect()
}

fn drain_groups(base64: &mut Vec<u8>, sink: &mut dyn Sink) -> Result<()> {
    let groups = base64.drain(..base64.len() / 4 * 4);
    sink.put(&[&STANDARD
        .decode(groups)
        .map_err(|_| Error::DamagedArmor("it holds something that is not base64"))?])
}
