//! Decryption as a [`Read`], and a [`Seek`] where the source is one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Read, Seek, SeekFrom};

use super::buffer::Buffer;
use super::opening::Decoded;
use super::source::fill;
use super::trim::Trim;
use super::{Payload, Sink, Storage, ends, tail};
use crate::error::{Error, Result};

/// Decrypts as it is read, on the calling thread. [`Decryptor::reader`] makes one.
///
/// Every byte that it gives is authentic, but the file is known to be whole only when a read
/// returns 0. After an error, reads fail until a seek succeeds.
///
/// It can seek if its source can and the file is not armored. A seek reads only the segments that
/// it needs, and so proves nothing about the others.
///
/// [`Decryptor::reader`]: crate::Decryptor::reader
pub struct Reader<R> {
    input: Decoded<R>,
    payload: Payload,
    /// Bytes of the file that have been read; a seek finds the file's start from it.
    consumed: u64,
    /// One segment, and as much again as a trailer takes.
    window: Buffer,
    held: usize,
    next_index: u64,
    trim: Trim,
    ready: Ready,
    position: u64,
    state: State,
    /// Where the file starts in the source, once a seek has needed to know.
    origin: Option<u64>,
}

enum State {
    Reading,
    Ended,
    /// The error comes after the authentic bytes that are ready.
    Failed(Error),
}

impl<R: Read> Reader<R> {
    pub(crate) fn new(payload: Payload, input: Decoded<R>) -> Result<Self> {
        let mut window = Buffer::default();
        window.grow(payload.segment_size().sealed() + payload.layout().trailer_len())?;
        Ok(Self {
            input,
            consumed: payload.header.len() as u64,
            window,
            held: 0,
            next_index: 0,
            trim: Trim::new(0, 0..u64::MAX, payload.header.fixed.padded),
            ready: Ready::default(),
            position: 0,
            state: State::Reading,
            origin: None,
            payload,
        })
    }

    fn open_next(&mut self) -> Result<State> {
        let Self { payload, trim, ready, .. } = self;
        let mut counted = (&mut self.input).take(u64::MAX);
        let count = fill(&mut counted, &mut self.window[self.held..]);
        // Even a fill that fails may have moved the source.
        self.consumed += u64::MAX - counted.limit();
        let count = count?;
        if self.held + count < self.window.len() {
            tail::open(
                payload,
                self.next_index,
                &self.window[..self.held + count],
                &mut |plaintext, last| {
                    trim.put(&[plaintext], ready)?;
                    if last { trim.finish(ready) } else { Ok(()) }
                },
            )?;
            return Ok(State::Ended);
        }
        let sealed_len = payload.segment_size().sealed();
        let sealed = &self.window[..sealed_len];
        let Some(plaintext) = payload.try_open(self.next_index, sealed)? else {
            return tail::early_last(payload, self.next_index, sealed)
                .and(Err(Error::TrailingBytes));
        };
        trim.put(&[plaintext.bytes()], ready)?;
        self.window.copy_within(sealed_len.., 0);
        self.held = self.window.len() - sealed_len;
        self.next_index += 1;
        Ok(if trim.is_done() { State::Ended } else { State::Reading })
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.ready.take(buffer);
            self.position += count as u64;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            self.state = match std::mem::replace(&mut self.state, State::Failed(Error::Poisoned)) {
                State::Reading => self.open_next().unwrap_or_else(State::Failed),
                State::Failed(error) => return Err(error.into()),
                State::Ended => {
                    self.state = State::Ended;
                    return Ok(0);
                }
            };
        }
    }
}

impl<R: Read + Seek> Seek for Reader<R> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let Decoded::Binary(input) = &mut self.input else {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "an armored file cannot seek"));
        };
        let origin = match self.origin {
            Some(origin) => origin,
            None => *self.origin.insert(input.stream_position()?.saturating_sub(self.consumed)),
        };
        (self.state, self.ready) = (State::Failed(Error::Poisoned), Ready::default());
        let storage = Seeking { input: RefCell::new(input), origin };
        let (payload, layout) = (&self.payload, self.payload.layout());

        let padded = payload.header.fixed.padded;
        let needs_len = padded || matches!(target, SeekFrom::End(_));
        let data_len = if needs_len { ends::data_len(payload, &storage)? } else { None };
        let wanted = match (target, data_len) {
            (SeekFrom::Start(offset), _) => Some(offset),
            (SeekFrom::Current(step), _) => self.position.checked_add_signed(step),
            (SeekFrom::End(step), Some(len)) => len.checked_add_signed(step),
            (SeekFrom::End(_), None) => return Err(ends::explain_bad_end(payload, &storage).into()),
        };
        // Looking at the end has moved the source, so even a refused seek must put it back.
        let position = wanted.unwrap_or(self.position);

        // Past the end, the last segment must still prove that the data stops there.
        let last_index =
            layout.payload_len(storage.size()?).unwrap_or(0) / layout.segment_size.sealed() as u64;
        let index = layout.segment_size.index_of(position).min(last_index);
        storage.input.into_inner().seek(SeekFrom::Start(origin + layout.segment_offset(index)))?;
        let rest = position..data_len.filter(|_| padded).unwrap_or(u64::MAX);
        self.trim =
            Trim::new(layout.segment_size.plain_offset(index), rest, padded && data_len.is_none());
        (self.next_index, self.held, self.position, self.state) =
            (index, 0, position, State::Reading);
        wanted.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "seek out of range"))
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        Ok(self.position)
    }
}

impl<R> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("position", &self.position).finish_non_exhaustive()
    }
}

struct Seeking<'a, R> {
    input: RefCell<&'a mut R>,
    origin: u64,
}

impl<R: Read + Seek> Storage for Seeking<'_, R> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.input.borrow_mut().seek(SeekFrom::End(0))?.saturating_sub(self.origin))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut input = self.input.borrow_mut();
        input.seek(SeekFrom::Start(self.origin + offset))?;
        input.read(buffer)
    }
}

/// Authentic plaintext that waits to be read. Gigabytes of held-back zeros stay a number.
#[derive(Default)]
struct Ready(VecDeque<Part>);

enum Part {
    Zeros(u64),
    Bytes { bytes: Buffer, taken: usize },
}

impl Ready {
    fn take(&mut self, buffer: &mut [u8]) -> usize {
        let (count, exhausted) = match self.0.front_mut() {
            None => return 0,
            Some(Part::Zeros(zeros)) => {
                let count = (*zeros).min(buffer.len() as u64);
                buffer[..count as usize].fill(0);
                *zeros -= count;
                (count as usize, *zeros == 0)
            }
            Some(Part::Bytes { bytes, taken }) => {
                let count = buffer.len().min(bytes.len() - *taken);
                buffer[..count].copy_from_slice(&bytes[*taken..][..count]);
                *taken += count;
                (count, *taken == bytes.len())
            }
        };
        if exhausted {
            self.0.pop_front();
        }
        count
    }
}

impl Sink for Ready {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        for piece in pieces.iter().filter(|piece| !piece.is_empty()) {
            self.0.push_back(Part::Bytes { bytes: Buffer::copy_of(piece)?, taken: 0 });
        }
        Ok(())
    }

    fn put_zeros(&mut self, count: u64) -> Result<()> {
        self.0.extend((count > 0).then_some(Part::Zeros(count)));
        Ok(())
    }
}
