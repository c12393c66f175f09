//! Compresses as it is read.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::codec;
use super::table::NewTable;
use crate::archive::buffer::Buffer;
use crate::archive::workers::{Task, Workers};
use crate::error::Error;
use crate::report::failure::Failure;

/// As large as the window of the level, so that little is lost by starting anew.
const FRAME_LEN: usize = 2 << 20;
const FIRST_READ_LEN: usize = 16 << 10;

pub(crate) trait Content: Read + Send {
    /// Whether a frame should end where the last read did.
    fn is_at_boundary(&self) -> bool;
}

/// Any reader, and what is told how much of it has been read.
pub(crate) struct Uncut<R, P> {
    reader: R,
    progress: P,
    total: u64,
}

impl<R, P> Uncut<R, P> {
    pub fn new(reader: R, progress: P) -> Self {
        Self { reader, progress, total: 0 }
    }
}

impl<R: Read, P: FnMut(u64)> Read for Uncut<R, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.total += count as u64;
        (self.progress)(self.total);
        Ok(count)
    }
}

impl<R: Read + Send, P: FnMut(u64) + Send> Content for Uncut<R, P> {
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
    /// Until it has ended.
    content: Option<&'a mut dyn Content>,
    workers: Workers,
    queue: VecDeque<Task<Result<Frame, Failure>>>,
    /// Until it has been written.
    table: Option<NewTable>,
    current: Frame,
    taken: usize,
    free: Vec<Frame>,
    has_started: bool,
}

impl<'a> Compressor<'a> {
    pub fn new(content: &'a mut dyn Content, threads: usize) -> Self {
        Self {
            content: Some(content),
            workers: Workers::new(threads),
            queue: VecDeque::new(),
            table: Some(NewTable::default()),
            current: Frame::default(),
            taken: 0,
            free: Vec::new(),
            has_started: false,
        }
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
            match content.read(frame.content.spare(wanted.min(FRAME_LEN - len))) {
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
        let compress =
            move || codec::compress(&frame.content, &mut frame.compressed).map(|()| frame);
        let is_alone = self.content.is_none() && self.queue.is_empty();
        self.queue.push_back(if is_alone {
            Task::Done(compress())
        } else {
            self.workers.start(compress)
        });
        Ok(())
    }

    /// Moves on to the next frame, and says whether there is one.
    fn advance(&mut self) -> io::Result<bool> {
        self.free.push(std::mem::take(&mut self.current));
        self.taken = 0;
        // A frame that is done does not wait for a slow input.
        while self.content.is_some()
            && self.queue.len() < self.workers.appetite()
            && !self.queue.front_mut().is_some_and(Task::is_done)
        {
            self.start_frame()?;
        }
        match (self.queue.pop_front(), &mut self.table) {
            (_, None) => return Ok(false),
            (Some(task), Some(table)) => {
                self.current = task.wait().map_err(Error::from)?;
                let Frame { content, compressed } = &self.current;
                table.add(compressed.len(), content.len()).map_err(Error::from)?;
            }
            (None, Some(table)) => {
                table.write(&mut self.current.compressed);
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
