//! Decryption as a [`Read`], and a [`Seek`] where the source is one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::batch::Batch;
use super::feed::Feed;
use super::{End, Extent, Payload, Walk};
use crate::error::{Error, Result};
use crate::io::armor::Decoded;
use crate::io::{Buffer, Input, Sink, Storage};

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
    payload: Arc<Payload>,
    feed: Feed<Counted<R>>,
    batch: Batch,
    walk: Walk,
    ready: Ready,
    position: u64,
    state: State,
    /// Where the file starts in the source, and where it ends, once a seek has found out.
    origin: Option<u64>,
    end: Option<End>,
    /// The size at which no end was found. To search again would read all the damage again.
    searched_size: Option<u64>,
}

enum State {
    Reading,
    Ended,
    /// The error comes after the authentic bytes that are ready.
    Failed(Error),
}

impl<R: Read> Reader<R> {
    /// `input` stands at the first segment.
    pub(crate) fn new(payload: Arc<Payload>, input: Decoded<R>) -> Self {
        let input = Counted { input, consumed: payload.header.len() as u64 };
        let mut feed = Feed::of_ciphertext(input, Arc::clone(&payload));
        // A read after a seek should cost one segment.
        feed.per_batch = 1;
        Self {
            feed,
            batch: Batch::default(),
            walk: Walk::new(Arc::clone(&payload), Extent::WHOLE, None),
            ready: Ready::default(),
            position: 0,
            state: State::Reading,
            origin: None,
            end: None,
            searched_size: None,
            payload,
        }
    }

    fn step(&mut self) -> Result<State> {
        let Self { feed, batch, walk, ready, .. } = self;
        if feed.next(batch, &AtomicBool::new(false))? {
            walk.opener().open(batch, None)?;
            let _ = walk.take(batch, ready)?;
        } else {
            walk.finish(feed.rest(), true, ready)?;
        }
        Ok(if walk.is_over() { State::Ended } else { State::Reading })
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
                State::Reading => self.step().unwrap_or_else(State::Failed),
                State::Failed(error) => return Err(error.into()),
                State::Ended => {
                    self.state = State::Ended;
                    return Ok(0);
                }
            };
        }
    }
}

impl<R: Read + Seek> Reader<R> {
    fn storage(&mut self) -> io::Result<Seeking<'_, R>> {
        let Counted { input: Decoded::Binary(input), consumed } = &mut self.feed.input else {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "an armored file cannot seek"));
        };
        let origin = match self.origin {
            Some(origin) => origin,
            None => *self.origin.insert(input.stream_position()?.saturating_sub(*consumed)),
        };
        self.state = State::Failed(Error::Poisoned);
        self.ready.parts.clear();
        Ok(Seeking { input: RefCell::new(input), origin })
    }

    fn restart(&mut self, extent: Extent) -> io::Result<()> {
        let layout = self.payload.layout();
        self.walk = Walk::new(Arc::clone(&self.payload), extent, self.end);
        let first_wanted = self.walk.opener().first_wanted;
        let storage = self.storage()?;
        // Past the end, the last segment must still prove that the data stops there.
        let fitting = layout.payload_len(storage.size()?).unwrap_or(0);
        let index = first_wanted.min(fitting / layout.segment_size.sealed() as u64);
        let start = storage.origin + layout.segment_offset(index);
        storage.input.into_inner().seek(SeekFrom::Start(start))?;
        self.feed.restart_at(index);
        self.walk.skip_to(index);
        Ok(())
    }

    /// Why the length of the data cannot be had.
    fn explain_bad_end(&mut self) -> io::Result<Error> {
        self.restart(Extent::END)?;
        loop {
            match self.step() {
                Ok(State::Reading) => {}
                Ok(_) => return Ok(Error::DamagedPadding),
                Err(error) => return Ok(error),
            }
        }
    }
}

impl<R: Read + Seek> Seek for Reader<R> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let (payload, known) = (Arc::clone(&self.payload), self.end);
        let searched_size = self.searched_size;
        let storage = self.storage()?;
        let padded = payload.header.fixed.padded;
        let size = known.is_none().then(|| storage.size()).transpose()?;
        let search = size.is_some() && size != searched_size;
        self.end = match if search { End::find(&payload, &storage) } else { Ok(known) } {
            // The data before an end that cannot be read is still within reach.
            Err(error) if error.is_bad_sector() => None,
            end => end?,
        };
        self.searched_size = size;
        let data_len = self.end.and_then(|end| end.data_len);
        let wanted = match (target, data_len) {
            (SeekFrom::Start(offset), _) => Some(offset),
            (SeekFrom::Current(step), _) => self.position.checked_add_signed(step),
            (SeekFrom::End(step), Some(len)) => len.checked_add_signed(step),
            (SeekFrom::End(_), None) => return Err(self.explain_bad_end()?.into()),
        };
        // Looking at the end has moved the source, so even a refused seek must put it back.
        let position = wanted.unwrap_or(self.position);
        let has_extra_bytes = self.end.is_some_and(|end| !end.fits_size);
        let is_past_data = position > 0 && data_len.is_some_and(|len| position >= len);
        // A read from the very start checks all of the file, as it does with no seek.
        let skips_padding = padded && data_len.is_some() && position > 0;
        let ends_with_data = if has_extra_bytes { is_past_data } else { skips_padding };
        self.restart(match ends_with_data {
            true => Extent::Range(position..u64::MAX),
            false => Extent::From(position),
        })?;
        self.position = position;
        self.state = if self.walk.is_over() { State::Ended } else { State::Reading };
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

/// Counts the bytes of the file that have been read, from which a seek finds the file's start.
struct Counted<R> {
    input: Decoded<R>,
    consumed: u64,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&count| self.consumed += count as u64)
    }
}

impl<R: Read> Input for Counted<R> {}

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
struct Ready {
    parts: VecDeque<Part>,
    /// To make and wipe one for each segment would cost as much as to decrypt it.
    spare: Buffer,
}

enum Part {
    Zeros(u64),
    Bytes { bytes: Buffer, unread: Range<usize> },
}

impl Ready {
    fn take(&mut self, buffer: &mut [u8]) -> usize {
        let (count, exhausted) = match self.parts.front_mut() {
            None => return 0,
            Some(Part::Zeros(zeros)) => {
                let count = (*zeros).min(buffer.len() as u64);
                buffer[..count as usize].fill(0);
                *zeros -= count;
                (count as usize, *zeros == 0)
            }
            Some(Part::Bytes { bytes, unread }) => {
                let count = buffer.len().min(unread.len());
                buffer[..count].copy_from_slice(&bytes[unread.start..][..count]);
                unread.start += count;
                (count, unread.start == unread.end)
            }
        };
        if exhausted && let Some(Part::Bytes { bytes, .. }) = self.parts.pop_front() {
            self.spare = bytes;
        }
        count
    }
}

impl Sink for Ready {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        for piece in pieces.iter().filter(|piece| !piece.is_empty()) {
            let mut bytes = std::mem::take(&mut self.spare);
            bytes.grow(piece.len())?;
            bytes[..piece.len()].copy_from_slice(piece);
            self.parts.push_back(Part::Bytes { bytes, unread: 0..piece.len() });
        }
        Ok(())
    }

    fn put_zeros(&mut self, count: u64) -> Result<()> {
        self.parts.extend((count > 0).then_some(Part::Zeros(count)));
        Ok(())
    }
}
