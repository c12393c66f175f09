//! Files in memory under a known key, for the unit tests and the fuzzers. Only the making of odd
//! files is done here: every read goes through the real code.

use std::io::{self, Read};
use std::ops::Range;

use crate::details::{Loss, NewFile, Salvaged};
use crate::payload::Framer;
use crate::{
    Cipher, Decryptor, EncryptedFile, Encryptor, Result, SecretKey, Source, Storage, UnlockedFile,
};

/// The smallest segment size, which keeps files of several segments small.
pub(crate) const S: usize = 4096;
pub(crate) const SEALED: usize = S + 32;

pub(crate) fn key() -> SecretKey {
    "07".repeat(32).parse().unwrap()
}

pub(crate) fn encryptor() -> Encryptor {
    Encryptor::new().key(&key()).cipher(Cipher::Aegis256X2).segment_size(S)
}

pub(crate) fn decryptor() -> Decryptor {
    Decryptor::new().key(&key()).threads(1)
}

/// Bytes with no period that a segment shares, and none of them zero.
pub(crate) fn data(len: usize) -> Vec<u8> {
    (0..len).map(|i| (i % 251) as u8 + 1).collect()
}

/// A file whose segments hold exactly `plaintext`, whatever its padded flag says.
pub(crate) fn file_of(file: NewFile, plaintext: &[u8], room: bool) -> Vec<u8> {
    let (cipher, mut framer) = Framer::new(file, room);
    let (mut plaintext, mut bytes) = (plaintext.to_vec(), Vec::new());
    let (full, last) = plaintext.as_chunks_mut::<S>();
    for segment in full {
        let tag = cipher.seal(framer.next_index, segment);
        framer.put_full(segment, &tag, &mut bytes).unwrap();
    }
    framer.finish(&cipher, last, &mut bytes).unwrap();
    bytes
}

pub(crate) fn new_file(padded: bool) -> NewFile {
    encryptor().pad(padded).new_file().unwrap()
}

/// `data`, with `zeros` bytes of padding if that is given.
pub(crate) fn encrypted(data: &[u8], zeros: Option<usize>, room: bool) -> Vec<u8> {
    let padding = zeros.map(|zeros| [vec![0; zeros], (zeros as u64).to_le_bytes().into()].concat());
    file_of(new_file(zeros.is_some()), &[data, &padding.unwrap_or_default()].concat(), room)
}

pub(crate) fn armored(data: &[u8]) -> Vec<u8> {
    file_of(encryptor().armor(true).new_file().unwrap(), data, false)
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

pub(crate) fn source(bytes: &Vec<u8>, is_stored: bool, step: usize) -> Source<'_> {
    if is_stored {
        Source::storage(bytes).unwrap()
    } else {
        Source::reader(Trickle { bytes, step })
    }
}

pub(crate) fn unlocked(source: Source, threads: usize) -> Result<UnlockedFile> {
    EncryptedFile::open(source)?.unlock(&decryptor().threads(threads))
}

/// What was released, and how it ended.
pub(crate) fn decrypted(source: Source, threads: usize) -> (Vec<u8>, Result<()>) {
    let mut output = Vec::new();
    let result = unlocked(source, threads).and_then(|mut file| file.decrypt(&mut output, drop));
    assert!(result.as_ref().is_ok_and(|done| done.len == output.len() as u64) || result.is_err());
    (output, result.map(|done| assert!(!done.headers_differ)))
}

pub(crate) fn range_of(source: Source, range: Range<u64>) -> (Vec<u8>, Result<()>) {
    let mut output = Vec::new();
    let result =
        unlocked(source, 2).and_then(|mut file| file.decrypt_range(range, &mut output, drop));
    (output, result.map(drop))
}

pub(crate) fn salvaged(storage: &(dyn Storage + Sync)) -> Result<(Vec<u8>, Salvaged)> {
    let mut file = EncryptedFile::recover(Source::storage(storage)?)?.unlock(&decryptor())?;
    let mut output = Vec::new();
    let report = file.salvage(&mut output, drop)?;
    Ok((output, report))
}

/// Checks that a survey after `verify` lists the losses that salvage did.
pub(crate) fn assert_verify_agrees(bytes: &Vec<u8>, lost: &[Loss]) {
    if let Ok(mut file) = unlocked(source(bytes, true, 0), 1) {
        assert!(file.verify(drop).is_err() || lost.is_empty());
        assert_eq!(file.survey(drop).unwrap().lost, lost);
    }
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
