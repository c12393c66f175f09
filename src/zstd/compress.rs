//! A reader that compresses another, with a frame for each thread.

use std::io::{self, Read};

use super::errors::through_library;
use super::table::SeekTableWriter;
use super::{Level, codec};
use crate::io::Buffer;
use crate::report::failure::Failure;
use crate::work::{OrderedQueue, Pool};

/// The content of a frame. It is as large as the default level's window, so little is lost by starting anew.
const FRAME_LEN: usize = 2 << 20;
const FIRST_READ_LEN: usize = 16 << 10;

/// What is to be compressed. It may ask for a frame to end early, so that a reader can skip to there.
pub(crate) trait Content: Read + Send {
    /// Whether a frame should end where the last read did.
    fn is_at_boundary(&self) -> bool;
}

/// Any reader as [`Content`] without boundaries. `progress` is told how much has been read so far.
pub(crate) struct ProgressReader<R, P> {
    reader: R,
    progress: P,
    total: u64,
}

impl<R, P> ProgressReader<R, P> {
    pub fn new(reader: R, progress: P) -> Self {
        Self { reader, progress, total: 0 }
    }
}

impl<R: Read, P: FnMut(u64)> Read for ProgressReader<R, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.total += count as u64;
        (self.progress)(self.total);
        Ok(count)
    }
}

impl<R: Read + Send, P: FnMut(u64) + Send> Content for ProgressReader<R, P> {
    fn is_at_boundary(&self) -> bool {
        false
    }
}

#[derive(Default)]
struct Frame {
    content: Buffer,
    compressed: Buffer,
}

pub(crate) struct Compressor<'a> {
    /// `None` once the content has ended.
    content: Option<&'a mut dyn Content>,
    queue: OrderedQueue<Result<Frame, Failure>>,
    /// `None` once the table has been written.
    table: Option<SeekTableWriter>,
    /// The frame that is being read out, and how many of its compressed bytes have been.
    current: Frame,
    taken: usize,
    /// Frames whose buffers can be used again.
    free: Vec<Frame>,
    has_started: bool,
    level: Level,
}

impl<'a> Compressor<'a> {
    pub fn new(content: &'a mut dyn Content, threads: usize) -> Self {
        Self {
            content: Some(content),
            queue: OrderedQueue::new(Pool::new(threads)),
            table: Some(SeekTableWriter::default()),
            current: Frame::default(),
            taken: 0,
            free: Vec::new(),
            has_started: false,
            level: Level::default(),
        }
    }

    pub fn with_level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    fn start_frame(&mut self) -> io::Result<()> {
        let mut frame = self.free.pop().unwrap_or_default();
        frame.content.clear();
        frame.compressed.clear();
        while let Some(content) = &mut self.content
            && frame.content.len() < FRAME_LEN
        {
            // Reads grow, so that a small input never pays for a whole frame.
            let len = frame.content.len();
            let wanted = if self.has_started { FRAME_LEN } else { len.max(FIRST_READ_LEN) };
            match content.read(frame.content.spare(wanted.min(FRAME_LEN - len))?) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) => self.content = None,
                count => {
                    frame.content.advance(count?);
                    if content.is_at_boundary() {
                        break;
                    }
                }
            }
        }
        // Even no content gets one frame.
        if std::mem::replace(&mut self.has_started, true) && frame.content.is_empty() {
            return Ok(());
        }
        let level = self.level;
        let compress =
            move || codec::compress(&frame.content, level, &mut frame.compressed).map(|()| frame);
        let is_alone = self.content.is_none() && self.queue.is_empty();
        match is_alone {
            true => self.queue.push_done(compress()),
            false => self.queue.push(compress),
        }
        Ok(())
    }

    /// Moves on to the next frame, and says whether there is one.
    fn advance(&mut self) -> io::Result<bool> {
        self.free.push(std::mem::take(&mut self.current));
        self.taken = 0;
        // A frame that is done does not wait for a slow input.
        while self.content.is_some() && !self.queue.is_full() && !self.queue.is_next_done() {
            self.start_frame()?;
        }
        match (self.queue.pop(), &mut self.table) {
            (_, None) => return Ok(false),
            (Some(frame), Some(table)) => {
                self.current = frame.map_err(through_library)?;
                let Frame { content, compressed } = &self.current;
                table.add(compressed.len(), content.len()).map_err(through_library)?;
            }
            (None, Some(table)) => {
                table.write(&mut self.current.compressed)?;
                self.table = None;
            }
        }
        Ok(true)
    }
}

impl Read for Compressor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.taken == self.current.compressed.len() && !self.advance()? {
            return Ok(0);
        }
        let count = (&self.current.compressed[self.taken..]).read(buffer)?;
        self.taken += count;
        Ok(count)
    }
}
