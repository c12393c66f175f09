//! Keeps an encrypted stream unfinished until its input has proved good.
//!
//! A regular file simply gets no name until then. A pipe or a disk cannot be taken back, so there the
//! last bytes wait instead. They hold the end mark, without which the file never verifies, and no data.

use super::Output;
use crate::error::Result;
use crate::io::{Handover, Sink};

/// More than the last line of armor and the end mark before it.
const HELD_LEN: usize = 128;

pub(crate) struct HeldEnd<'a> {
    sink: &'a mut (dyn Sink + Send),
    /// None if all bytes are passed on at once.
    held: Option<Vec<u8>>,
}

impl Output {
    /// If the input `is_live`, a pipe gets each segment as soon as it is sealed, and so also the end.
    pub fn holding_end(&mut self, is_live: bool) -> HeldEnd<'_> {
        let holds = match self {
            Self::Staged(..) => false,
            Self::Disk(_) | Self::Remote(_) => true,
            Self::Stream(_) => !is_live,
        };
        HeldEnd { sink: self.sink(), held: holds.then(Vec::new) }
    }
}

impl HeldEnd<'_> {
    /// Finishes the output.
    pub fn release(self) -> Result<()> {
        self.held.iter().try_for_each(|held| self.sink.put(&[held]))?;
        self.sink.finish()
    }

    /// Passes on all the data, but leaves a pipe or a disk without its end.
    pub fn withhold(self) -> Result<()> {
        self.sink.finish()
    }
}

impl Sink for HeldEnd<'_> {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        let Some(held) = &mut self.held else { return self.sink.put(pieces) };
        let all = || [&held[..]].into_iter().chain(pieces.iter().copied());
        let mut to_pass = all().map(<[u8]>::len).sum::<usize>().saturating_sub(HELD_LEN);
        let split = all().map(|piece| {
            let len = to_pass.min(piece.len());
            to_pass -= len;
            piece.split_at(len)
        });
        let (passed, rest): (Vec<_>, Vec<_>) = split.unzip();
        self.sink.put(&passed)?;
        *held = rest.concat();
        Ok(())
    }

    fn hand_over(&mut self, whole: &mut Handover) -> Result<()> {
        if let Some(held) = &mut self.held {
            let Some(end) = whole.bytes().last_chunk::<HELD_LEN>() else {
                return self.put(&[whole.bytes()]);
            };
            self.sink.put(&[&std::mem::replace(held, end.to_vec())])?;
            whole.range.end -= HELD_LEN;
        }
        self.sink.hand_over(whole)
    }

    fn reserve(&mut self, len: u64) {
        self.sink.reserve(len);
    }

    /// Finishing is left to [`Self::release`] or [`Self::withhold`].
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
