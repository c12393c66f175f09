//! Writes a file.

use std::io::Read;
use std::ops::ControlFlow;

use super::feed::{Batch, Feed};
use super::payload::{SegmentCipher, Tag};
use super::pipeline::{self, Run};
use super::source::{Blocking, Source};
use super::{Sink, padding};
use crate::cipher::Engine;
use crate::error::Result;
use crate::format::{Fixed, Header, LARGE_FILE, Slot};
use crate::keys::FileKey;

/// The keys and slots of a file that is yet to be written. Writing consumes them, so no key
/// seals two payloads.
pub(crate) struct NewFile {
    pub engine: Engine,
    pub fixed: Fixed,
    pub file_key: FileKey,
    pub slots: Vec<Slot>,
}

/// Encrypts all of `source`, and returns its length. After an error the output stays unfinished.
pub(crate) fn encrypt(
    file: NewFile,
    source: Source,
    sink: &mut (dyn Sink + Send),
    run: Run,
) -> Result<u64> {
    let Fixed { segment_size, padded, .. } = file.fixed;
    let room = match source {
        // With padding, the header's size must say no more than the file's does.
        Source::File { size, .. } => {
            (if padded { padding::padme(size) } else { size }) >= LARGE_FILE
        }
        Source::Stream(_) => true,
    };
    let (cipher, mut framer) = Framer::new(file, room);
    let mut seal_full_segments = |feed: &mut Feed, progress: &mut (dyn FnMut(u64) + Send)| {
        let seal = |batch: &mut Batch| {
            batch.tags =
                batch.numbered_mut().map(|(index, segment)| cipher.seal(index, segment)).collect();
            Ok(())
        };
        pipeline::run(feed, run.threads, seal, |batch| {
            framer.put_full(batch.segments().zip(&batch.tags), sink)?;
            progress(segment_size.plain_offset(batch.count as u64));
            Ok(ControlFlow::Continue(()))
        })
    };

    let mut data = Feed::of_plaintext(source, segment_size, 0);
    seal_full_segments(&mut data, run.progress)?;
    let (index, rest) = (data.next_index, data.rest());
    let rest_len = rest.len() as u64;
    let data_len = segment_size.plain_offset(index) + rest_len;
    if padded {
        let padded_rest = Source::stream(Blocking(rest.chain(padding::padding(data_len)?)));
        let mut feed = Feed::of_plaintext(padded_rest, segment_size, index);
        seal_full_segments(&mut feed, &mut |_| {})?;
        framer.finish(&cipher, feed.rest(), sink)?;
    } else {
        framer.finish(&cipher, rest, sink)?;
    }
    (run.progress)(rest_len);
    Ok(data_len)
}

/// Puts the header before the segments, and the trailer after them.
pub(super) struct Framer {
    file: NewFile,
    /// Whether the file gets room, if it turns out to fill a segment.
    room: bool,
    header: Option<Header>,
    pub next_index: u64,
}

impl Framer {
    pub fn new(file: NewFile, room: bool) -> (SegmentCipher, Self) {
        let cipher = SegmentCipher::new(file.engine, file.fixed, &file.file_key);
        (cipher, Self { file, room, header: None, next_index: 0 })
    }

    pub fn put_full<'a>(
        &mut self,
        sealed: impl Iterator<Item = (&'a [u8], &'a Tag)>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let mut pieces: Vec<&[u8]> = sealed.flat_map(|(segment, tag)| [segment, tag]).collect();
        self.next_index += pieces.len() as u64 / 2;
        if self.header.is_none() {
            pieces.insert(0, self.header.insert(self.sign(self.room)?).bytes());
        }
        sink.put(&pieces)
    }

    /// Seals `last`, which is short of a full segment, and ends the file.
    pub fn finish(
        self,
        cipher: &SegmentCipher,
        last: &mut [u8],
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let segment_size = self.file.fixed.segment_size;
        let payload_len = segment_size
            .payload_len(segment_size.plain_offset(self.next_index) + last.len() as u64);
        let tag = cipher.seal(self.next_index, last);
        match &self.header {
            Some(header) => sink.put(&[last, &tag, &header.trailer(payload_len)])?,
            None => {
                let header = self.sign(false)?;
                sink.put(&[header.bytes(), last, &tag, &header.trailer(payload_len)])?;
            }
        }
        sink.finish()
    }

    fn sign(&self, room: bool) -> Result<Header> {
        let NewFile { fixed, file_key, slots, .. } = &self.file;
        file_key.sign(*fixed, slots, Header::len_for(slots, room)?)
    }
}
