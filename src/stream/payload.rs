//! Seals and opens single segments. Every path through the crate ends here.

use super::buffer::Buffer;
use crate::cipher::{Backend, Engine};
use crate::error::{Error, Result};
use crate::format::{Fixed, Header, Layout, SegmentSize, TAG_LEN};
use crate::keys::{FileKey, PayloadKey, Unlocked};

pub(super) type Tag = [u8; TAG_LEN];

/// The best backend that passes its check.
pub(crate) fn best_engine(on_failed_check: impl FnMut(Backend)) -> Result<Engine> {
    Engine::auto(on_failed_check).ok_or_else(|| {
        Error::Unavailable("no cipher backend passes its self-test on this CPU".into())
    })
}

/// The segment cipher of one file. A segment is the last exactly when it is short.
pub(super) struct SegmentCipher {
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

/// An existing file's payload, with what it takes to open it.
pub(crate) struct Payload {
    pub header: Header,
    pub(super) file_key: FileKey,
    pub(super) cipher: SegmentCipher,
}

impl Payload {
    pub fn new(engine: Engine, Unlocked { header, file_key }: Unlocked) -> Self {
        Self { cipher: SegmentCipher::new(engine, header.fixed, &file_key), header, file_key }
    }

    pub(super) fn layout(&self) -> Layout {
        self.header.layout()
    }

    pub(super) fn segment_size(&self) -> SegmentSize {
        self.header.fixed.segment_size
    }

    /// Tests a guess at where segment `index` lies, and leaves `sealed` as it is.
    pub(super) fn try_open(&self, index: u64, sealed: &[u8]) -> Result<Option<Plaintext>> {
        let mut buffer = Buffer::copy_of(sealed)?;
        let authentic = self.cipher.open(index, &mut buffer).is_some();
        Ok(authentic.then_some(Plaintext(buffer)))
    }

    /// `bytes` as an authentic header of this payload, if they are one.
    pub(super) fn header_copy(&self, bytes: &[u8]) -> Option<Header> {
        let copy = Header::parse(bytes).ok()?;
        (copy.prefix() == self.header.prefix() && self.file_key.authenticates(&copy))
            .then_some(copy)
    }

    pub(super) fn damaged(&self, index: u64) -> Error {
        Error::DamagedSegment { index, offset: self.layout().segment_offset(index) }
    }
}

/// An authentic segment.
pub(super) struct Plaintext(Buffer);

impl Plaintext {
    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.0.len() - TAG_LEN]
    }
}
