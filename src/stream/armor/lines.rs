//! Decodes damaged armor for salvage.
//!
//! One lost character would shift all the base64 after it. But lines have one length, so a damaged
//! stretch can be replaced by as many blank lines as it once held, and the rest keeps its place.

use std::collections::HashMap;
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;

use super::narrow::Narrow;
use super::read::is_filler;
use super::{BEGIN, END};
use crate::error::{Error, Result};
use crate::stream::{Sink, Source, Storage, fill};

const SAMPLE_LEN: usize = 256 << 10;
const MAX_LINE_LEN: usize = 4096;
/// It takes this many like lines, of at least this many symbols, to pass for armor.
const MIN_LINES: usize = 4;
const MIN_SYMBOLS: usize = 16;

/// The shape of the usual line.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Lines {
    symbols: usize,
    /// With its indentation and its end.
    len: usize,
    /// Where the first line starts in the text.
    start: usize,
}

impl Lines {
    /// Learns the shape from the start of a file, if that is lines of base64.
    pub fn detect(storage: &(dyn Storage + Sync)) -> Result<Option<Self>> {
        let (mut input, mut text) = (narrow(storage)?, Vec::new());
        while text.len() < SAMPLE_LEN && input.append_to(&mut text)? {}
        let start = memmem::find(&text, BEGIN).map_or(0, |begin| begin + BEGIN.len());
        let mut counts = HashMap::new();
        for line in text[start..].split_inclusive(|&byte| byte == b'\n') {
            if let Some(symbols) = symbols(line).filter(|symbols| symbols.len() >= MIN_SYMBOLS) {
                *counts
                    .entry(Self { symbols: symbols.len(), len: line.len(), start })
                    .or_insert(0) += 1;
            }
        }
        let commonest = counts.into_iter().map(|(shape, count)| (count, shape)).max();
        // With no BEGIN line, this may be a binary file that holds some text by accident.
        let is_armor = |&(count, shape): &(usize, Self)| {
            count >= MIN_LINES && (start > 0 || 4 * count * shape.len > text.len())
        };
        Ok(commonest.filter(is_armor).map(|(_, shape)| shape))
    }

    pub fn decode(self, storage: &(dyn Storage + Sync), sink: &mut dyn Sink) -> Result<()> {
        let (mut input, mut text) = (narrow(storage)?, Vec::new());
        while text.len() < self.start && input.append_to(&mut text)? {}
        text.drain(..self.start.min(text.len()));
        let (mut line, mut line_len) = (Vec::new(), 0);
        // A line of another length waits here: it is the last one, unless more follow.
        let mut odd: Option<(Vec<u8>, usize)> = None;
        let mut base64 = Vec::new();
        'text: loop {
            let more = input.append_to(&mut text)?;
            text.extend((!more).then_some(b'\n'));
            for part in text.split_inclusive(|&byte| byte == b'\n') {
                line.extend(part.iter().take(MAX_LINE_LEN - line.len()));
                line_len += part.len();
                if !part.ends_with(b"\n") {
                    continue;
                }
                if memmem::find(&line, END).is_some() {
                    break 'text;
                }
                let found = symbols(&line).filter(|_| line_len == line.len());
                if found.as_ref().is_none_or(|symbols| !symbols.is_empty()) {
                    if let Some((_, len)) = odd.take() {
                        self.put_blank_lines(len, &mut base64, sink)?;
                    }
                    match found {
                        Some(symbols) if symbols.len() == self.symbols => base64.extend(symbols),
                        found => odd = Some((found.unwrap_or_default(), line_len)),
                    }
                }
                line.clear();
                line_len = 0;
            }
            text.clear();
            drain_groups(&mut base64, sink)?;
            if !more {
                break;
            }
        }
        base64.extend(odd.unwrap_or_default().0);
        base64.resize(base64.len().next_multiple_of(4), b'A');
        drain_groups(&mut base64, sink)
    }

    fn put_blank_lines(
        self,
        damaged_len: usize,
        base64: &mut Vec<u8>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        for _ in 0..(damaged_len + self.len / 2) / self.len {
            base64.resize(base64.len() + self.symbols, b'A');
            if base64.len() > SAMPLE_LEN {
                drain_groups(base64, sink)?;
            }
        }
        Ok(())
    }
}

fn narrow(storage: &(dyn Storage + Sync)) -> Result<Narrow<impl Read>> {
    let (mut source, mut start) = (Source::file(storage)?, [0; 4]);
    let len = fill(&mut source, &mut start)?;
    Ok(Narrow::new(&start[..len], source))
}

/// The base64 in `line`, if there is nothing else. Padding becomes zeros, which salvage ignores.
fn symbols(line: &[u8]) -> Option<Vec<u8>> {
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
