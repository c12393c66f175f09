//! Files in memory under known keys, for the unit tests and the fuzzers.

use std::io::{self, Read};

use super::*;
use crate::cipher::{Cipher, Engine};
use crate::error::Result;
use crate::format::{Fixed, Header, SegmentSize};
use crate::keys::{FileKey, Locks, Search, SecretKey, Stretcher};

/// The smallest segment size, which keeps files of several segments small.
pub(crate) const S: usize = 4096;
pub(crate) const SEALED: usize = S + 32;

impl Storage for Vec<u8> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.get(offset as usize..).unwrap_or_default().read(buffer)
    }
}

pub(crate) fn engine() -> Engine {
    best_engine(drop).unwrap()
}

pub(crate) fn key() -> SecretKey {
    "07".repeat(32).parse().unwrap()
}

/// Bytes with no period that a segment shares, and none of them zero.
pub(crate) fn data(len: usize) -> Vec<u8> {
    (0..len).map(|i| (i % 251) as u8 + 1).collect()
}

pub(crate) fn new_file(padded: bool) -> NewFile {
    let segment_size = SegmentSize::from_bytes(S as u64).unwrap();
    let file_id = crate::keys::random().unwrap();
    let fixed = Fixed { cipher: Cipher::Aegis256X2, segment_size, padded, file_id };
    let file_key = FileKey::generate().unwrap();
    let mut locks = Locks::default();
    locks.add_key(&key());
    let slots = locks.slots(Vec::new(), &file_key, fixed, engine(), &Stretcher::default()).unwrap();
    NewFile { engine: engine(), fixed, file_key, slots }
}

/// A file whose segments hold exactly `plaintext`, whatever its padded flag says.
pub(crate) fn file_of(plaintext: &[u8], padded: bool, room: bool) -> Vec<u8> {
    let (cipher, mut framer) = encrypt::Framer::new(new_file(padded), room);
    let mut sink = WriteSink(Vec::new());
    let mut plaintext = plaintext.to_vec();
    let (full, last) = plaintext.as_chunks_mut::<S>();
    for segment in full {
        let tag = cipher.seal(framer.next_index, segment);
        framer.put_full([(&segment[..], &tag)].into_iter(), &mut sink).unwrap();
    }
    framer.finish(&cipher, last, &mut sink).unwrap();
    sink.0
}

/// `data`, with `zeros` bytes of padding if that is given.
pub(crate) fn encrypted(data: &[u8], zeros: Option<usize>, room: bool) -> Vec<u8> {
    let padding = zeros.map(|zeros| [vec![0; zeros], (zeros as u64).to_le_bytes().into()].concat());
    file_of(&[data, &padding.unwrap_or_default()].concat(), zeros.is_some(), room)
}

pub(crate) fn unlock(copies: &[Header]) -> Result<Payload> {
    let search = Search { copies, engine: engine(), stretcher: &Stretcher::default() };
    let unlocked = search.with_keys(&[key()])?.ok_or_else(|| search.refusal(&[key()], false))?;
    Ok(Payload::new(engine(), unlocked))
}

/// A reader that gives at most `step` bytes at a time.
pub(crate) struct Trickle<'a> {
    pub bytes: &'a [u8],
    pub step: usize,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.step);
        self.bytes.read(&mut buffer[..len])
    }
}

impl Stream for Trickle<'_> {}

/// What was released, and how it ended.
pub(crate) fn decrypted(
    source: Source,
    extent: Extent,
    threads: usize,
) -> (Vec<u8>, Result<Copies>) {
    let mut sink = WriteSink(Vec::new());
    let result = open(source).and_then(|Opened { header, source, .. }| {
        decrypt(
            &unlock(&[header])?,
            source,
            extent,
            &mut sink,
            Run { threads, progress: &mut drop },
        )
    });
    (sink.0, result)
}

pub(crate) fn salvaged(storage: &dyn Storage) -> Result<(Vec<u8>, Salvaged)> {
    let mut sink = WriteSink(Vec::new());
    let payload = unlock(&header_copies(storage, true)?)?;
    let report = salvage(&payload, storage, 0, &mut sink, &mut drop)?;
    Ok((sink.0, report))
}

/// Checks that salvage gave `data` and zeros and nothing else, and owned up to every loss.
pub(crate) fn assert_honest(data: &[u8], output: &[u8], report: &Salvaged) {
    let mut expected = data.to_vec();
    for loss in &report.lost {
        let start = loss.offset as usize;
        if start >= output.len() {
            expected.truncate(start);
        } else {
            let end = expected.len().min(start + loss.len.unwrap() as usize);
            expected[start.min(end)..end].fill(0);
        }
    }
    let compared = if report.padding_kept { output.len().min(data.len()) } else { output.len() };
    assert!(output[..compared] == expected, "{report:?}, with {} bytes", output.len());
}
