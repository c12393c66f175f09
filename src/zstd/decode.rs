//! Turns any zstd stream into its content: small frames side by side, and others a piece at a time.

use super::codec::{self, Stream};
use crate::error::Error;
use crate::io::Buffer;
use crate::report::failure::{Failure, FailureKind};
use crate::work::{OrderedQueue, Pool};

/// A frame is decompressed in one call if both its content and the frame itself are at most this long.
const MAX_WHOLE: usize = 4 << 20;
const MAX_HEADER_LEN: usize = 18;
/// A frame with less content is not worth another thread.
const MIN_SHARED: usize = 64 << 10;
const PIECE_LEN: usize = 256 << 10;

#[derive(Default)]
struct Frame {
    compressed: Buffer,
    content: Buffer,
}

/// Whether `bytes` start with a frame, or with a skippable one.
pub(crate) fn starts_zstd(bytes: &[u8]) -> bool {
    matches!(bytes, [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

/// Takes compressed bytes through [`Self::push`], and gives their content through [`Self::advance`].
pub(crate) struct Decoder {
    input: Buffer,
    /// How much of `input` has been dealt with.
    taken: usize,
    queue: OrderedQueue<Result<Frame, Failure>>,
    stream: Option<Stream>,
    current: Frame,
    free: Vec<Frame>,
    /// How many frames have come in a row. The decoder reads no further ahead than that,
    /// since the next seek would throw the work away.
    streak: usize,
    has_started: bool,
}

impl Decoder {
    pub fn new(threads: usize) -> Self {
        Self {
            input: Buffer::default(),
            taken: 0,
            queue: OrderedQueue::new(Pool::new(threads)),
            stream: None,
            current: Frame::default(),
            free: Vec::new(),
            streak: 0,
            has_started: false,
        }
    }

    /// Forgets everything, because the next input is the start of another frame.
    pub fn reset(&mut self) {
        self.input.clear();
        self.queue.clear();
        self.current.content.clear();
        (self.taken, self.stream, self.streak) = (0, None, 0);
    }

    /// How much input is worth a copy. After a seek, only a member's header may be wanted.
    pub fn wanted_len(&self) -> usize {
        if self.input.is_empty() { 4096 } else { usize::MAX }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.taken > 0 {
            self.input.remove_first(std::mem::take(&mut self.taken));
        }
        self.input.append(bytes)
    }

    /// What the last [`Self::advance`] made.
    pub fn content(&self) -> &[u8] {
        &self.current.content
    }

    /// Replaces [`Self::content`] with the next bytes. Returns `false` if that takes more input. Once
    /// the input has ended (`is_end`), it gives all that it can, even of a frame that breaks off.
    pub fn advance(&mut self, is_end: bool) -> Result<bool, Failure> {
        self.current.content.clear();
        loop {
            let depth = self.streak.clamp(1, self.queue.pool.depth());
            let mut needs_input = false;
            while self.stream.is_none() && self.queue.len() < depth && !needs_input {
                needs_input = !self.start_frame(is_end, depth > 1)?;
            }
            if needs_input && !is_end && !self.queue.is_next_done() {
                return Ok(false);
            }
            if let Some(frame) = self.queue.pop() {
                self.free.push(std::mem::replace(&mut self.current, frame?));
                self.streak += 1;
            } else if let Some(stream) = &mut self.stream {
                let content = &mut self.current.content;
                let room = content.spare(PIECE_LEN).map_err(Failure::of)?;
                let (read, written, is_over) = stream.step(&self.input[self.taken..], room)?;
                self.taken += read;
                content.advance(written);
                if is_over {
                    self.stream = None;
                } else if written == 0 && self.taken == self.input.len() {
                    return Ok(false);
                }
            } else {
                return Ok(false);
            }
            if !self.current.content.is_empty() {
                return Ok(true);
            }
        }
    }

    /// Says whether there was enough input to decide on the next frame.
    fn start_frame(&mut self, is_end: bool, may_share: bool) -> Result<bool, Failure> {
        let rest = &self.input[self.taken..];
        // bsdtar pads a pipe with zeros. One is left until the end, to spoil anything that follows.
        if self.has_started && rest.iter().all(|&byte| byte == 0) {
            self.taken += rest.len().saturating_sub(usize::from(!is_end));
            return Ok(false);
        }
        let content_len = codec::content_len(rest);
        if rest.is_empty() || content_len.is_none() && rest.len() < MAX_HEADER_LEN && !is_end {
            return Ok(false);
        }
        if !std::mem::replace(&mut self.has_started, true) && !starts_zstd(rest) {
            return Err(not_zstd());
        }
        let small = content_len.filter(|&len| len <= MAX_WHOLE as u64).map(|len| len as usize);
        match (small, small.and_then(|_| codec::frame_len(rest))) {
            (Some(len), Some(frame_len)) => {
                let mut frame = self.free.pop().unwrap_or_default();
                frame.compressed.clear();
                frame.content.clear();
                frame.compressed.append(&rest[..frame_len]).map_err(Failure::of)?;
                self.taken += frame_len;
                let decompress = move || {
                    codec::decompress(&frame.compressed, len, &mut frame.content).map(|()| frame)
                };
                match may_share && len >= MIN_SHARED {
                    true => self.queue.push(decompress),
                    false => self.queue.push_done(decompress()),
                }
            }
            (Some(_), None) if !is_end && rest.len() <= MAX_WHOLE => return Ok(false),
            _ => self.stream = Some(Stream::new()?),
        }
        Ok(true)
    }

    /// Once the input has ended and all content has been taken: whether it ended with a frame.
    pub fn check_end(&self) -> Result<(), Failure> {
        match (self.has_started, &self.stream) {
            (false, _) => Err(not_zstd()),
            (_, None) => Ok(()),
            (_, Some(_)) => Err(Failure::of_kind(
                FailureKind::Damaged,
                "truncated: the zstd in it stops before its end",
            )
            .hint("the program that compressed it must have died before it was done")),
        }
    }
}

fn not_zstd() -> Failure {
    Failure::new("its plaintext is not compressed with zstd").hint("leave out -z")
}
