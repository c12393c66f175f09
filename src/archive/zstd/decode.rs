//! Turns any zstd stream into its content: small frames side by side, and others a piece at a time.

use std::collections::VecDeque;

use super::codec::{self, Stream};
use super::starts_zstd;
use crate::archive::buffer::Buffer;
use crate::archive::workers::{Task, Workers};
use crate::report::failure::{Failure, FailureKind};

/// The most that a frame may hold to be taken whole, and may take before that is given up.
const MAX_WHOLE: usize = 4 << 20;
const MAX_HEADER_LEN: usize = 18;
/// Less is not worth a thread.
const MIN_SHARED: usize = 64 << 10;
const PIECE_LEN: usize = 256 << 10;

#[derive(Default)]
struct Frame {
    compressed: Buffer,
    content: Buffer,
}

pub(super) struct Decoder {
    workers: Workers,
    input: Buffer,
    /// How much of `input` has been dealt with.
    taken: usize,
    queue: VecDeque<Task<Result<Frame, Failure>>>,
    stream: Option<Stream>,
    current: Frame,
    free: Vec<Frame>,
    /// How many frames have come in a row. It reads ahead only as far as that makes worthwhile.
    streak: usize,
    has_started: bool,
}

impl Decoder {
    pub fn new(threads: usize) -> Self {
        Self {
            workers: Workers::new(threads),
            input: Buffer::default(),
            taken: 0,
            queue: VecDeque::new(),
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
    pub fn appetite(&self) -> usize {
        if self.input.is_empty() { 4096 } else { usize::MAX }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.taken > 0 {
            self.input.remove_first(std::mem::take(&mut self.taken));
        }
        self.input.append(bytes);
    }

    /// What the last [`Self::advance`] made.
    pub fn content(&self) -> &[u8] {
        &self.current.content
    }

    /// Makes more content, and says whether it could without more input. At the end it gives all
    /// that it can, even of a frame that breaks off.
    pub fn advance(&mut self, is_end: bool) -> Result<bool, Failure> {
        self.current.content.clear();
        loop {
            let depth = self.streak.clamp(1, self.workers.appetite());
            let mut is_hungry = false;
            while self.stream.is_none() && self.queue.len() < depth && !is_hungry {
                is_hungry = !self.start_frame(is_end, depth > 1)?;
            }
            if is_hungry && !is_end && !self.queue.front_mut().is_some_and(Task::is_done) {
                return Ok(false);
            }
            if let Some(task) = self.queue.pop_front() {
                self.free.push(std::mem::replace(&mut self.current, task.wait()?));
                self.streak += 1;
            } else if let Some(stream) = &mut self.stream {
                let content = &mut self.current.content;
                let (read, written, is_over) =
                    stream.step(&self.input[self.taken..], content.spare(PIECE_LEN))?;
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
                frame.compressed.append(&rest[..frame_len]);
                self.taken += frame_len;
                let decompress = move || {
                    codec::decompress(&frame.compressed, len, &mut frame.content).map(|()| frame)
                };
                self.queue.push_back(match may_share && len >= MIN_SHARED {
                    true => self.workers.start(decompress),
                    false => Task::Done(decompress()),
                });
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
