//! A run of full segments in memory, and where the cipher puts its output.

use std::ops::Range;

use blake3::{Hash, Hasher};

use super::segment::{SegmentCipher, Tag};
use crate::cipher::{Data, MAX_COMB};
use crate::error::Result;
use crate::format::{SegmentSize, TAG_LEN};
use crate::io::{Buffer, Handover, SECTOR_LEN, SharedStorage, StorageExt};
use crate::sys::HUGE_PAGE_LEN;

/// Where the cipher writes the output of a batch.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Placement {
    /// Over the input, so that the least memory passes through the CPU's cache.
    #[default]
    InPlace,
    /// In one piece in a second buffer. That keeps the ciphertext of a segment that fails to open,
    /// which is needed to find out why, and which a pipe cannot give again.
    Apart,
    /// In one piece at the front of the buffer, and aligned as it will be in the output, so that
    /// the buffer itself can go to the disk. The input starts `room` bytes in. The output of each
    /// few segments thus overwrites the input of those before them, which is still in the cache.
    Ahead { room: usize },
}

impl Placement {
    /// The placement for direct I/O on segments of `input_len` bytes, and how many of them then fit
    /// in a huge page. None if they are so large that the room would crowd them out.
    pub fn ahead(size: SegmentSize, input_len: usize) -> Option<(Self, usize)> {
        // The input and the output may each start and end anywhere in a sector.
        let combs = (HUGE_PAGE_LEN - 4 * SECTOR_LEN) / (MAX_COMB * size.sealed());
        let count = MAX_COMB * combs.checked_sub(1).filter(|&combs| combs >= 2)?;
        // Tags that the input lacks make the output gain on it.
        let gain = count * (size.sealed() - input_len);
        let room = (SECTOR_LEN + MAX_COMB * size.sealed() + gain).next_multiple_of(SECTOR_LEN);
        Some((Self::Ahead { room }, count))
    }
}

/// Consecutive full segments, which one worker of the pipeline handles at a time.
#[derive(Default)]
pub(super) struct Batch {
    pub buffer: Buffer,
    /// The part of `buffer` that has been read. It starts at the first segment, and may go on past
    /// the last.
    pub filled: Range<usize>,
    /// The length of each segment as it was read.
    pub segment_len: usize,
    /// The number of the first segment in the file.
    pub first: u64,
    pub count: usize,
    pub placement: Placement,
    /// The output, if it is placed [`Placement::Apart`].
    apart: Buffer,
    /// Where the output of the first segment starts, unless it is placed [`Placement::InPlace`].
    output_start: usize,
    /// The tags of segments that were sealed in place, where there is no room between them.
    tags: Vec<Tag>,
    /// The hash of each sealed segment, if a digest is being taken.
    pub hashes: Vec<Hash>,
    /// Set when nobody will read the segments' bytes, as in `verify`. Only the count and the hashes
    /// are then passed on, and the buffer can be used again at once.
    pub is_spent: bool,
    /// The ciphertext from the end of this batch on, if the next segment did not open as a full
    /// one. It is then either the last segment or damaged.
    pub rejected: Option<Vec<u8>>,
    /// The offset of these segments, if the feed left them for the worker to read.
    pub unread_at: Option<u64>,
}

/// What the cipher has made of a batch.
pub(super) enum Output<'a> {
    Pieces(Vec<&'a [u8]>),
    Whole(Handover<'a>),
}

impl Batch {
    /// A batch with only the count and the hashes, to wait in the queue in place of a spent one.
    pub fn stub(&mut self) -> Self {
        let hashes = std::mem::take(&mut self.hashes);
        Self { first: self.first, count: self.count, hashes, is_spent: true, ..Self::default() }
    }

    /// Does the read that the feed put off, so that workers read a file side by side.
    pub fn load(&mut self, storage: Option<&SharedStorage>) -> Result<()> {
        let (Some(offset), Some(storage)) = (self.unread_at, storage) else {
            return Ok(());
        };
        let mut start = 0;
        if let Placement::Ahead { room } = self.placement {
            start = room;
            if self.buffer.len() < HUGE_PAGE_LEN {
                self.buffer = Buffer::for_device(HUGE_PAGE_LEN)?;
            }
        }
        let len = self.count * self.segment_len;
        self.filled = storage.load_after(start, &mut self.buffer, offset, len)?;
        Ok(())
    }

    /// The segments as they were read, until the cipher has run.
    pub fn segments(&self) -> impl Iterator<Item = &[u8]> {
        self.buffer[self.filled.clone()].chunks_exact(self.segment_len).take(self.count)
    }

    /// Up to `len` bytes of the input, from the start of a segment on.
    pub fn onward(&self, number: usize, len: usize) -> &[u8] {
        let bytes = &self.buffer[self.filled.clone()][number * self.segment_len..];
        &bytes[..len.min(bytes.len())]
    }

    /// Seals all the segments. The first will be written at `offset` in the output.
    pub fn seal(&mut self, cipher: &SegmentCipher, offset: u64) {
        let (plain_len, sealed_len) = (self.segment_len, self.segment_len + TAG_LEN);
        if self.placement == Placement::InPlace {
            let segments = self.buffer[self.filled.clone()].chunks_exact_mut(plain_len);
            self.tags = cipher.seal_batch(self.first, segments.take(self.count).map(Data::from));
            return;
        }
        self.output_start = (offset % SECTOR_LEN as u64) as usize;
        for numbers in combs(0..self.count) {
            let first = self.first + numbers.start as u64;
            let (input, output) = self.input_and_output(numbers, sealed_len);
            let pairs = input.chunks(plain_len).zip(output.chunks_mut(sealed_len));
            let segments = pairs.map(|(plain, sealed)| apart(plain, &mut sealed[..plain_len]));
            let tags = cipher.seal_batch(first, segments);
            for (sealed, tag) in output.chunks_mut(sealed_len).zip(tags) {
                sealed[plain_len..].copy_from_slice(&tag);
            }
        }
    }

    /// Fills `hashes`, after [`Self::seal`].
    pub fn hash_sealed(&mut self) {
        let sealed_len = self.segment_len + TAG_LEN;
        self.hashes = match self.sealed() {
            Output::Pieces(pieces) => {
                pieces.chunks(2).map(|pair| hash_with_tag(pair[0], pair[1])).collect()
            }
            Output::Whole(whole) => whole.bytes().chunks(sealed_len).map(blake3::hash).collect(),
        };
    }

    /// The segments and their tags, after [`Self::seal`].
    pub fn sealed(&mut self) -> Output<'_> {
        if self.placement != Placement::InPlace {
            return self.whole(0, self.segment_len + TAG_LEN);
        }
        let pairs = self.segments().zip(&self.tags);
        Output::Pieces(pairs.flat_map(|(segment, tag)| [segment, tag]).collect())
    }

    /// Opens the segments from number `from` on, and returns the number of the first that does not
    /// open, or else the count. No plaintext is left of that segment or of any after it.
    pub fn open(&mut self, cipher: &SegmentCipher, from: usize) -> Result<usize> {
        let (plain_len, sealed_len) = (self.segment_len - TAG_LEN, self.segment_len);
        if self.placement == Placement::InPlace {
            let all = self.buffer[self.filled.clone()].chunks_exact_mut(sealed_len);
            let segments = all.take(self.count).skip(from).map(|sealed| {
                let (ciphertext, tag) = sealed.split_last_chunk_mut().expect("a tag");
                (Data::from(ciphertext), *tag)
            });
            return Ok(from + cipher.open_batch(self.first + from as u64, segments));
        }
        if self.placement == Placement::Apart {
            self.apart.grow(self.count * plain_len)?;
        }
        self.output_start = 0;
        for numbers in combs(from..self.count) {
            let first = self.first + numbers.start as u64;
            let (input, output) = self.input_and_output(numbers.clone(), plain_len);
            let pairs = input.chunks(sealed_len).zip(output.chunks_mut(plain_len));
            let segments = pairs.map(|(sealed, plain)| {
                let (ciphertext, tag) = sealed.split_last_chunk().expect("a tag");
                (apart(ciphertext, plain), *tag)
            });
            let end = numbers.start + cipher.open_batch(first, segments);
            if end < numbers.end {
                return Ok(end);
            }
        }
        Ok(self.count)
    }

    /// The plaintext from segment number `from` on, once `count` ends where [`Self::open`] did.
    pub fn opened(&mut self, from: usize) -> Output<'_> {
        let plain_len = self.segment_len - TAG_LEN;
        if self.placement != Placement::InPlace {
            return self.whole(from, plain_len);
        }
        Output::Pieces(self.segments().skip(from).map(|sealed| &sealed[..plain_len]).collect())
    }

    /// The input of some segments, and the place for their outputs of `output_len` bytes each.
    fn input_and_output(&mut self, numbers: Range<usize>, output_len: usize) -> (&[u8], &mut [u8]) {
        let (before, input) =
            self.buffer.split_at_mut(self.filled.start + numbers.start * self.segment_len);
        let space = if self.placement == Placement::Apart { &mut self.apart[..] } else { before };
        let output = &mut space[self.output_start + numbers.start * output_len..];
        (&input[..numbers.len() * self.segment_len], &mut output[..numbers.len() * output_len])
    }

    /// The outputs from segment number `from` on, where they are in one piece.
    fn whole(&mut self, from: usize, output_len: usize) -> Output<'_> {
        let [start, end] = [from, self.count].map(|number| self.output_start + number * output_len);
        let is_apart = self.placement == Placement::Apart;
        let buffer = if is_apart { &mut self.apart } else { &mut self.buffer };
        Output::Whole(Handover { buffer, range: start..end })
    }
}

/// The hash of a segment whose tag lies apart from it.
pub(super) fn hash_with_tag(segment: &[u8], tag: &[u8]) -> Hash {
    Hasher::new().update(segment).update(tag).finalize()
}

/// Cuts `numbers` into as many as the cipher runs side by side.
fn combs(numbers: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = numbers.end;
    numbers.step_by(MAX_COMB).map(move |start| start..end.min(start + MAX_COMB))
}

fn apart<'a>(input: &'a [u8], output: &'a mut [u8]) -> Data<'a> {
    Data::new(input, output).expect("the lengths are equal")
}
