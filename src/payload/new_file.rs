//! Writes a file.

use std::fmt;
use std::io::Read;
use std::ops::ControlFlow;

use super::batch::{Batch, Output, hash_with_tag};
use super::feed::Feed;
use super::segment::{SegmentCipher, Tag};
use super::{Digest, Digester, Run, padding, pipeline, running_total};
use crate::cipher::Engine;
use crate::error::Result;
use crate::format::{Fixed, Header, LARGE_FILE, Slot};
use crate::io::armor::Armor;
use crate::io::{Sink, Source};
use crate::keys::FileKey;

/// The key and the slots of a file that is yet to be written. [`Encryptor::new_file`] makes one.
///
/// It is needed only for a file that is to be signed. Writing consumes it, so no key seals two
/// payloads.
///
/// [`Encryptor::new_file`]: crate::Encryptor::new_file
#[must_use]
pub struct NewFile {
    pub(crate) engine: Engine,
    pub(crate) fixed: Fixed,
    pub(crate) file_key: FileKey,
    pub(crate) slots: Vec<Slot>,
    pub(crate) armor: bool,
    pub(crate) threads: usize,
}

impl NewFile {
    /// Sets the most threads for this file alone, as when several are written at once.
    pub(crate) fn set_threads(&mut self, threads: usize) {
        self.threads = threads.max(1);
    }

    /// Encrypts all of `source` in parallel, finishes `sink`, and returns the length of the data.
    ///
    /// `progress` is told, in order and from any of the threads, how many bytes are done so far.
    ///
    /// # Errors
    ///
    /// Those of `source` and `sink`, and [`InputShrank`](crate::Error::InputShrank). What was
    /// written by then never verifies.
    pub(crate) fn encrypt(
        self,
        source: Source,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<u64> {
        let run = Run { threads: self.threads, progress: &mut running_total(progress) };
        self.write(source, sink, run, None)
    }

    /// Encrypts all of `source` in parallel, finishes `sink`, and returns the digest to sign. The
    /// digest is taken from the segments as they are sealed, so nothing that happens to the output
    /// can change it.
    ///
    /// `progress` is told, in order and from any of the threads, how many bytes are done so far.
    ///
    /// # Errors
    ///
    /// Those of `source` and `sink`, and [`InputShrank`](crate::Error::InputShrank). What was
    /// written by then never verifies.
    pub fn encrypt_and_digest(
        self,
        source: Source,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Digest> {
        let run = Run { threads: self.threads, progress: &mut running_total(progress) };
        let mut digester = Digester::new(self.fixed);
        self.write(source, sink, run, Some(&mut digester))?;
        Ok(digester.digest())
    }

    fn write(
        self,
        source: Source,
        sink: &mut (dyn Sink + Send),
        run: Run,
        mut digester: Option<&mut Digester>,
    ) -> Result<u64> {
        let Fixed { segment_size, padded, .. } = self.fixed;
        let size = source.stored().map(|(_, size)| size);
        // With padding, the header's size must say no more than the file's does.
        let rounded = size.map(|size| if padded { padding::padme(size) } else { size });
        let room = rounded.is_none_or(|len| len >= LARGE_FILE);
        // This only aligns buffers. A header that is too long is refused when it is written.
        let header_len = Header::len_for(&self.slots, room).unwrap_or(0) as u64;
        let (cipher, mut framer) = Framer::new(self, room);
        if let Some(size) = size {
            sink.reserve(segment_size.payload_len(size));
        }
        let hashes = digester.is_some();
        let mut seal_full = |feed: &mut Feed<Source>, progress: &mut (dyn FnMut(u64) + Send)| {
            let seal = |batch: &mut Batch| {
                batch.seal(&cipher, header_len + batch.first * segment_size.sealed() as u64);
                if hashes {
                    batch.hash_sealed();
                }
                Ok(())
            };
            pipeline::run(feed, run.threads, seal, |batch| {
                framer.put_batch(batch, sink)?;
                if let Some(digester) = &mut digester {
                    digester.add(&batch.hashes)?;
                }
                progress(segment_size.plain_offset(batch.count as u64));
                Ok(ControlFlow::Continue(()))
            })
        };

        let mut data = Feed::of_plaintext(source, segment_size, 0);
        data.prepare_for_direct_output(segment_size);
        seal_full(&mut data, run.progress)?;
        let (index, rest) = (data.next_index, data.rest());
        let rest_len = rest.len() as u64;
        let data_len = segment_size.plain_offset(index) + rest_len;
        let mut padding_feed;
        let last = if padded {
            let padded_rest = Source::reader(rest.chain(padding::padding(data_len)?));
            padding_feed = Feed::of_plaintext(padded_rest, segment_size, index);
            seal_full(&mut padding_feed, &mut |_| {})?;
            padding_feed.rest()
        } else {
            rest
        };
        let tag = framer.finish(&cipher, last, sink)?;
        if let Some(digester) = digester {
            digester.add(&[hash_with_tag(last, &tag)])?;
        }
        (run.progress)(rest_len);
        Ok(data_len)
    }

    fn header(&self, room: bool) -> Result<Header> {
        self.file_key.header(self.fixed, &self.slots, Header::len_for(&self.slots, room)?)
    }
}

impl fmt::Debug for NewFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewFile").field("cipher", &self.fixed.cipher).finish_non_exhaustive()
    }
}

/// Puts the header before the segments, the trailer after them, and any armor around it all.
pub(crate) struct Framer {
    file: NewFile,
    /// Whether the header gets spare room for more slots, if the data turns out to fill a segment.
    room: bool,
    header: Option<Header>,
    armor: Armor,
    pub next_index: u64,
}

impl Framer {
    pub fn new(file: NewFile, room: bool) -> (SegmentCipher, Self) {
        let cipher = SegmentCipher::new(file.engine, file.fixed, &file.file_key);
        (cipher, Self { armor: Armor::new(file.armor), file, room, header: None, next_index: 0 })
    }

    /// Takes one full segment.
    pub fn put_full(&mut self, segment: &[u8], tag: &Tag, sink: &mut dyn Sink) -> Result<()> {
        self.next_index += 1;
        self.put_after_header(&[segment, tag], sink)
    }

    fn put_batch(&mut self, batch: &mut Batch, sink: &mut dyn Sink) -> Result<()> {
        self.next_index += batch.count as u64;
        match batch.sealed() {
            Output::Pieces(pieces) => self.put_after_header(&pieces, sink),
            Output::Whole(mut whole) if !self.file.armor => {
                if self.header.is_none() {
                    self.put_after_header(&[], sink)?;
                }
                sink.hand_over(&mut whole)
            }
            Output::Whole(whole) => self.put_after_header(&[whole.bytes()], sink),
        }
    }

    fn put_after_header(&mut self, pieces: &[&[u8]], sink: &mut dyn Sink) -> Result<()> {
        if self.header.is_some() {
            return self.armor.put(pieces, sink);
        }
        let header = self.header.insert(self.file.header(self.room)?);
        self.armor.put(&[&[header.bytes()], pieces].concat(), sink)
    }

    /// Seals `last`, which is short of a full segment, ends the file, and returns the last tag.
    pub fn finish(
        mut self,
        cipher: &SegmentCipher,
        last: &mut [u8],
        sink: &mut dyn Sink,
    ) -> Result<Tag> {
        let segment_size = self.file.fixed.segment_size;
        let payload_len = segment_size
            .payload_len(segment_size.plain_offset(self.next_index) + last.len() as u64);
        let tag = cipher.seal(self.next_index, last);
        match &self.header {
            Some(header) => self.armor.put(&[last, &tag, &header.trailer(payload_len)], sink)?,
            None => {
                let header = self.file.header(false)?;
                self.armor
                    .put(&[header.bytes(), last, &tag, &header.trailer(payload_len)], sink)?;
            }
        }
        self.armor.finish(sink).map(|()| tag)
    }
}
