//! Decides where zstd's frames end. A reader fetches a whole frame to get one small file, so frames
//! end between members, and before they would compress to much more than a megabyte. Short frames
//! compress less well, so those that hold text are allowed to be longer.

use std::collections::VecDeque;

use crate::archive::tar::{BLOCK, padded};

/// The most that the compressor puts in a frame.
const MAX_LEN: u64 = 2 << 20;
/// The most that a frame is expected to compress to.
const MAX_WEIGHT: u64 = 1340 << 10;
/// Data this long gets frames of its own, so that passing over it decompresses none of it.
const OWN_FRAMES_FROM: u64 = 1 << 20;
/// A shorter frame is not ended for a block of the index.
const MIN_LEN_BEFORE_BLOCK: u64 = 16 << 10;
const SAMPLE_LEN: usize = 64;

#[derive(Default)]
pub(super) struct Frames {
    /// The offsets at which frames end, in order, as far as they have not been reached.
    ends: VecDeque<u64>,
    /// Where the latest frame starts, and what it is expected to compress to so far.
    start: u64,
    weight: u64,
}

impl Frames {
    /// A member with `stored_len` bytes of data starts at `offset`. Either that data ends `bytes`,
    /// or `streamed_len` bytes follow them.
    pub fn start_member(&mut self, offset: u64, bytes: &[u8], stored_len: u64, streamed_len: u64) {
        let shared_len = if streamed_len < OWN_FRAMES_FROM { streamed_len } else { 0 };
        let data_len = if streamed_len == 0 { stored_len as usize } else { 0 };
        let (headers, data) = bytes.split_at(bytes.len() - padded(data_len as u64) as usize);
        // Headers are mostly zeros, and of data that is still to be read nothing is known.
        let weight = headers.len().saturating_sub(3 * BLOCK - 128) as u64
            + expected_len(&data[..data_len])
            + shared_len;
        let end = offset + bytes.len() as u64 + shared_len;
        if end > self.start + MAX_LEN || self.weight + weight > MAX_WEIGHT {
            self.end_at(offset);
        }
        if offset == 0 {
            // A reader of the index needs the first mark, and nothing else of the first frame.
            self.end_at(2 * BLOCK as u64);
        }
        self.weight += weight;
    }

    /// The headers of a member end at `offset`, and `streamed_len` bytes follow.
    pub fn start_data(&mut self, offset: u64, streamed_len: u64) {
        if streamed_len >= OWN_FRAMES_FROM {
            self.end_at(offset);
            self.end_at(offset + streamed_len);
        }
    }

    /// A block of the index gets a frame, so that a reader decompresses only the pages that it needs.
    pub fn start_block(&mut self, offset: u64) {
        if offset > self.start + MIN_LEN_BEFORE_BLOCK {
            self.end_at(offset);
        }
    }

    pub fn end_at(&mut self, offset: u64) {
        if offset > self.start {
            self.ends.push_back(offset);
            (self.start, self.weight) = (offset, 0);
        }
    }

    /// How many bytes from `offset` on belong in one frame, as far as is known. It returns 0 just
    /// once where a frame ends.
    pub fn rest_from(&mut self, offset: u64) -> u64 {
        match self.ends.pop_front_if(|end| *end == offset) {
            Some(_) => 0,
            None => self.ends.front().map_or(u64::MAX, |end| end - offset),
        }
    }
}

/// A cautious guess at what `data` compresses to. ASCII text shrinks by a quarter even if it is
/// base64, and by far more otherwise.
fn expected_len(data: &[u8]) -> u64 {
    let middle = &data[data.len() / 2..];
    let sample = &middle[..middle.len().min(SAMPLE_LEN)];
    let is_like_text = sample.iter().filter(|byte| !byte.is_ascii()).count() * 4 <= sample.len();
    (if is_like_text { data.len() * 2 / 3 } else { data.len() }) as u64
}
