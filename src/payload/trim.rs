//! Cuts authentic plaintext down to what was asked for: no padding, and only a range.

use std::ops::Range;

use super::padding::Unpadder;
use crate::error::Result;
use crate::io::{Handover, Sink, slice, total_len};

pub(crate) struct Trim {
    unpadder: Option<Unpadder>,
    window: Window,
}

impl Trim {
    pub fn new(wanted: Range<u64>, unpad: bool) -> Self {
        Self { unpadder: unpad.then(Unpadder::default), window: Window { position: 0, wanted } }
    }

    pub fn unpads(&self) -> bool {
        self.unpadder.is_some()
    }

    /// Passes over plaintext that comes before the range. Nothing has been put yet.
    pub fn skip(&mut self, len: u64) {
        self.window.position += len;
        if let Some(unpadder) = &mut self.unpadder {
            unpadder.skipped += len;
        }
    }

    pub fn released_len(&self) -> u64 {
        let Window { position, wanted } = &self.window;
        (*position).min(wanted.end).saturating_sub(wanted.start)
    }

    /// Whether all of the range has been passed on.
    pub fn is_done(&self) -> bool {
        self.window.position >= self.window.wanted.end || self.window.wanted.is_empty()
    }

    pub fn put(&mut self, pieces: &[&[u8]], sink: &mut dyn Sink) -> Result<()> {
        let mut sink = Windowed { window: &mut self.window, sink };
        match &mut self.unpadder {
            Some(unpadder) => unpadder.put(pieces, &mut sink),
            None => sink.put(pieces),
        }
    }

    /// As [`Self::put`], for a sink that may keep the buffer.
    pub fn hand_over(&mut self, whole: &mut Handover, sink: &mut dyn Sink) -> Result<()> {
        let mut sink = Windowed { window: &mut self.window, sink };
        match &mut self.unpadder {
            Some(unpadder) => unpadder.hand_over(whole, &mut sink),
            None => sink.hand_over(whole),
        }
    }

    /// Fills a hole. Only plaintext that is not being unpadded can have one.
    pub fn put_zeros(&mut self, count: u64, sink: &mut dyn Sink) -> Result<()> {
        Windowed { window: &mut self.window, sink }.put_zeros(count)
    }

    /// To be called after the last segment.
    pub fn finish(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let mut sink = Windowed { window: &mut self.window, sink };
        self.unpadder.as_mut().map_or(Ok(()), |unpadder| unpadder.finish(&mut sink))
    }
}

struct Window {
    position: u64,
    wanted: Range<u64>,
}

impl Window {
    /// Moves on by `len` bytes, and returns the part of them that is wanted.
    fn advance(&mut self, len: u64) -> Range<u64> {
        let within = |offset: u64| offset.saturating_sub(self.position).min(len);
        let start = within(self.wanted.start);
        let part = start..within(self.wanted.end).max(start);
        self.position += len;
        part
    }
}

struct Windowed<'a> {
    window: &'a mut Window,
    sink: &'a mut dyn Sink,
}

impl Sink for Windowed<'_> {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        let part = self.window.advance(total_len(pieces) as u64);
        self.sink.put(&slice(pieces, part.start as usize, part.end as usize).collect::<Vec<_>>())
    }

    fn hand_over(&mut self, whole: &mut Handover) -> Result<()> {
        let (part, start) = (self.window.advance(whole.range.len() as u64), whole.range.start);
        whole.range = start + part.start as usize..start + part.end as usize;
        self.sink.hand_over(whole)
    }

    fn put_zeros(&mut self, count: u64) -> Result<()> {
        let part = self.window.advance(count);
        self.sink.put_zeros(part.end - part.start)
    }
}
