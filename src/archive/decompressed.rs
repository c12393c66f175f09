//! The content of a compressed archive, read by offset. The seek table lets it skip whole frames.

use anyhow::Result;

use super::bytes::Bytes;
use crate::io::Buffer;
use crate::report::failure::Failure;
use crate::zstd::{Decoder, FrameStart, SeekTable, check_built_in};

/// A shorter distance is read through, since a seek throws away the frames that were read ahead.
const WORTH_A_SEEK: u64 = 64 << 10;

/// The seek table at the end of `compressed`, if it has a sound one.
pub(super) fn seek_table(compressed: &mut impl Bytes) -> Option<SeekTable> {
    let mut scratch = Buffer::default();
    SeekTable::read(compressed.len()?, |offset| {
        scratch.clear();
        compressed.append_to(&mut scratch, offset, 8).ok()?;
        scratch.first_chunk().copied()
    })
}

pub(super) struct Decompressed<B> {
    compressed: B,
    decoder: Decoder,
    /// The offsets of the decoder's next input, and of the content that it has at hand.
    position: FrameStart,
    /// How the input has ended. An error waits until the content before it has been taken.
    end: Option<Result<()>>,
    is_damaged: bool,
    /// The offset at which the last read failed.
    failure: Option<u64>,
    /// The seek table is read when it is first needed, and there may be none.
    table: Option<Option<SeekTable>>,
    /// No frame after the one that holds this offset is decompressed ahead.
    wanted_end: Option<u64>,
}

impl<B: Bytes> Decompressed<B> {
    pub fn new(compressed: B, threads: usize) -> Result<Self> {
        check_built_in()?;
        Ok(Self {
            compressed,
            decoder: Decoder::new(threads),
            position: FrameStart::default(),
            end: None,
            is_damaged: false,
            failure: None,
            table: None,
            wanted_end: None,
        })
    }

    fn table(&mut self) -> Option<&SeekTable> {
        self.table.get_or_insert_with(|| seek_table(&mut self.compressed)).as_ref()
    }

    fn content_end(&self) -> u64 {
        self.position.content + self.decoder.content().len() as u64
    }

    fn load(&mut self, offset: u64) -> Result<()> {
        let (reached, must_restart) = (self.content_end(), offset < self.position.content);
        let must_restart = must_restart || self.failure.is_some();
        if self.can_seek() && (must_restart || offset - reached >= WORTH_A_SEEK) {
            let frame = self.table().map(|table| table.frame_of(offset)).unwrap_or_default();
            if must_restart || frame.content > reached {
                self.decoder.reset();
                (self.position, self.end, self.is_damaged) = (frame, None, false);
            }
        }
        let last_wanted = self.wanted_end.map(|end| end.saturating_sub(1).max(offset));
        let next_frame = last_wanted.and_then(|last| self.table()?.frame_after(last));
        let mut stop = next_frame.map_or(u64::MAX, |frame| frame.compressed);
        while self.content_end() <= offset {
            self.position.content = self.content_end();
            while !self.decoder.advance(self.end.is_some() || self.position.compressed >= stop)? {
                if self.position.compressed >= stop {
                    // The seek table was wrong about the frames.
                    stop = u64::MAX;
                }
                match self.end.replace(Ok(())) {
                    Some(ended) => return ended.and_then(|()| Ok(self.decoder.check_end()?)),
                    None => self.feed(stop),
                }
            }
        }
        Ok(())
    }

    /// Gives the decoder more input, but none from the offset `stop` on.
    fn feed(&mut self, stop: u64) {
        let room = usize::try_from(stop - self.position.compressed).unwrap_or(usize::MAX);
        self.end = match self.compressed.at(self.position.compressed) {
            Ok([]) => Some(Ok(())),
            Ok(bytes) => {
                let bytes = &bytes[..bytes.len().min(self.decoder.wanted_len()).min(room)];
                self.position.compressed += bytes.len() as u64;
                self.decoder.push(bytes).err().map(|error| Err(error.into()))
            }
            Err(error) => {
                self.is_damaged = self.compressed.past_damage().is_some();
                Some(Err(Failure::of(error).into()))
            }
        };
    }
}

impl<B: Bytes> Bytes for Decompressed<B> {
    fn at(&mut self, offset: u64) -> Result<&[u8]> {
        if !(self.position.content..self.content_end()).contains(&offset) {
            let mut loaded = self.load(offset);
            // The damage may lie in a frame before the one that is wanted.
            let reached = self.content_end();
            if loaded.is_err()
                && self.is_damaged
                && self.table().is_some_and(|table| table.frame_of(offset).content > reached)
            {
                self.failure = Some(offset);
                loaded = self.load(offset);
            }
            self.failure = loaded.is_err().then_some(offset);
            loaded?;
        }
        let within = usize::try_from(offset - self.position.content).ok();
        Ok(within.and_then(|within| self.decoder.content().get(within..)).unwrap_or_default())
    }

    fn can_seek(&self) -> bool {
        self.compressed.can_seek()
    }

    fn len(&mut self) -> Option<u64> {
        self.table().map(SeekTable::content_len)
    }

    fn read_ahead_until(&mut self, offset: Option<u64>) {
        self.wanted_end = offset;
    }

    fn announce(&mut self, end: u64) {
        let frame = end.checked_sub(1).map(|last| self.table()?.frame_after(last));
        self.compressed.announce(frame.map_or(0, |it| it.map_or(u64::MAX, |it| it.compressed)));
    }

    fn past_damage(&mut self) -> Option<u64> {
        let offset = self.failure.filter(|_| self.is_damaged)?;
        Some(self.table()?.frame_after(offset)?.content)
    }
}
