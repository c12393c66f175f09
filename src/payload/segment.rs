//! Seals and opens single segments. Every path through the crate ends here.

use crate::cipher::Engine;
use crate::error::{Error, Result};
use crate::format::{Fixed, Header, Layout, SegmentSize, TAG_LEN};
use crate::io::Buffer;
use crate::keys::{FileKey, PayloadKey};

pub(crate) type Tag = [u8; TAG_LEN];

/// The segment cipher of one file. A segment is the last exactly when it is short.
pub(crate) struct SegmentCipher {
    engine: Engine,
    fixed: Fixed,
    key: PayloadKey,
    #[cfg(test)]
    sealed: std::sync::Mutex<std::collections::HashSet<u64>>,
}

impl SegmentCipher {
    pub fn new(engine: Engine, fixed: Fixed, file_key: &FileKey) -> Self {
        Self {
            engine,
            fixed,
            key: file_key.payload_key(fixed),
            #[cfg(test)]
            sealed: Default::default(),
        }
    }

    pub fn seal(&self, index: u64, segment: &mut [u8]) -> Tag {
        #[cfg(test)]
        assert!(self.sealed.lock().unwrap().insert(index), "segment {index} was sealed twice");
        self.key.with_nonce(index, self.is_last(segment), |key, nonce| {
            self.engine.seal(self.fixed.cipher, key, nonce, &[], segment)
        })
    }

    /// Opens ciphertext and tag in place. A failure wipes the ciphertext.
    pub fn open<'a>(&self, index: u64, sealed: &'a mut [u8]) -> Option<&'a [u8]> {
        let (segment, tag) = sealed.split_last_chunk_mut::<TAG_LEN>()?;
        self.key
            .with_nonce(index, self.is_last(segment), |key, nonce| {
                self.engine.open(self.fixed.cipher, key, nonce, &[], segment, tag)
            })
            .ok()?;
        Some(segment)
    }

    fn is_last(&self, segment: &[u8]) -> bool {
        segment.len() < self.fixed.segment_size.plain()
    }
}

/// The header and the keys of a file that has been unlocked.
pub(crate) struct Payload {
    pub header: Header,
    /// The position of the slot that gave the key.
    pub slot: usize,
    pub file_key: FileKey,
    pub cipher: SegmentCipher,
}

impl Payload {
    pub fn new(engine: Engine, header: Header, slot: usize, file_key: FileKey) -> Self {
        Self { cipher: SegmentCipher::new(engine, header.fixed, &file_key), header, slot, file_key }
    }

    pub fn layout(&self) -> Layout {
        self.header.layout()
    }

    pub fn segment_size(&self) -> SegmentSize {
        self.header.fixed.segment_size
    }

    /// Tests a guess at where segment `index` lies, and leaves `sealed` as it is.
    pub fn try_open(&self, index: u64, sealed: &[u8]) -> Result<Option<Plaintext>> {
        Ok(self.open(index, Buffer::copy_of(sealed)?))
    }

    pub fn open(&self, index: u64, mut sealed: Buffer) -> Option<Plaintext> {
        self.cipher.open(index, &mut sealed)?;
        Some(Plaintext(sealed))
    }

    /// `bytes` as an authentic header of this payload, if they are one.
    pub fn header_copy(&self, bytes: &[u8]) -> Option<Header> {
        let copy = Header::parse(bytes).ok()?;
        (copy.prefix() == self.header.prefix() && self.file_key.authenticates(&copy))
            .then_some(copy)
    }

    pub fn damaged(&self, index: u64) -> Error {
        Error::DamagedSegment { index, offset: self.layout().segment_offset(index) }
    }
}

/// An authentic segment.
pub(crate) struct Plaintext(Buffer);

impl Plaintext {
    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.0.len() - TAG_LEN]
    }
}
