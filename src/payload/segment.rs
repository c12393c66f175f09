//! Seals and opens segments, alone or in batches. Every path through the crate ends here.

use crate::cipher::{Data, Engine, Message};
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
        self.note_sealed(index);
        let nonce = self.key.nonce(index, self.is_last(segment));
        self.engine.seal(self.fixed.cipher, self.key.bytes(), &nonce, &[], segment)
    }

    /// Opens ciphertext and tag in place. A failure wipes the ciphertext.
    pub fn open<'a>(&self, index: u64, sealed: &'a mut [u8]) -> Option<&'a [u8]> {
        let (segment, tag) = sealed.split_last_chunk_mut::<TAG_LEN>()?;
        let nonce = self.key.nonce(index, self.is_last(segment));
        self.engine.open(self.fixed.cipher, self.key.bytes(), &nonce, &[], segment, tag).ok()?;
        Some(segment)
    }

    /// Seals full segments, from segment `first` on, and returns their tags.
    pub fn seal_batch<'a>(
        &self,
        first: u64,
        segments: impl ExactSizeIterator<Item = Data<'a>>,
    ) -> Vec<Tag> {
        #[cfg(test)]
        (first..).take(segments.len()).for_each(|index| self.note_sealed(index));
        self.with_messages(first, segments.map(|data| (data, [0; TAG_LEN])), |messages| {
            self.engine.seal_batch(self.fixed.cipher, self.key.bytes(), messages);
            messages.iter().map(|message| message.tag).collect()
        })
    }

    /// Opens full segments, from segment `first` on, and returns how many are authentic before the
    /// first that is not. No plaintext is left of that one, or of any after it.
    pub fn open_batch<'a>(
        &self,
        first: u64,
        segments: impl ExactSizeIterator<Item = (Data<'a>, Tag)>,
    ) -> usize {
        self.with_messages(first, segments, |messages| {
            self.engine.open_batch(self.fixed.cipher, self.key.bytes(), messages)
        })
    }

    fn with_messages<'a, T>(
        &self,
        first: u64,
        segments: impl ExactSizeIterator<Item = (Data<'a>, Tag)>,
        run: impl FnOnce(&mut [Message]) -> T,
    ) -> T {
        let indices = first..first + segments.len() as u64;
        let nonces: Vec<_> = indices.map(|index| self.key.nonce(index, false)).collect();
        let messages = nonces.iter().zip(segments).map(|(nonce, (data, tag))| {
            assert!(!self.is_last(data.get_in()), "a batch has only full segments");
            Message { nonce, data, tag }
        });
        run(&mut Vec::from_iter(messages))
    }

    #[cfg(test)]
    fn note_sealed(&self, index: u64) {
        assert!(self.sealed.lock().unwrap().insert(index), "segment {index} was sealed twice");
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
