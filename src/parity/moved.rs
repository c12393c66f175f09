//! Finds out whether the bytes that are missing from one place in a file lie at another, before a
//! repair writes over them.
//!
//! Checksums see only whole blocks that have changed places. But parts that were joined in the
//! wrong order move by any distance, and the bytes in a block that can be rebuilt may then be the
//! only copy of one that cannot.

use std::collections::HashSet;
use std::ops::Range;

use super::code::Decoder;
use super::rebuild::{MAX_DECODERS, Rebuilt};
use super::{ProtectedFile, Scrub};
use crate::error::Result;
use crate::format::FIXED_LEN;
use crate::io::{StorageExt, Tolerant};
use crate::work;

/// So many bytes of ciphertext, or a file id, are nowhere else by chance.
const SAMPLE_LEN: usize = 16;
const FILTER_LEN: usize = 1 << 22;

type Sample = [u8; SAMPLE_LEN];

struct Samples {
    all: HashSet<Sample>,
    /// The offsets at which the samples belong.
    places: HashSet<u64>,
    /// Whether any sample starts with these bits. That spares nearly every offset a look into `all`.
    filter: Vec<bool>,
}

impl Samples {
    fn add(&mut self, bytes: &[u8], place: u64) {
        if let Some(sample) = bytes.first_chunk() {
            self.filter[first_bits(sample)] = true;
            self.all.insert(*sample);
            self.places.insert(place);
        }
    }

    fn is_astray(&self, bytes: &[u8], offset: u64) -> bool {
        self.filter[first_bits(bytes)] && self.all.contains(bytes) && !self.places.contains(&offset)
    }
}

fn first_bits(bytes: &[u8]) -> usize {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]) as usize % FILTER_LEN
}

impl ProtectedFile<'_> {
    /// Whether the start of anything that a repair would write lies elsewhere in the file.
    pub(super) fn has_moved_bytes(&self, scrub: &Scrub, threads: usize) -> Result<bool> {
        let samples = self.samples(scrub, threads)?;
        if samples.all.is_empty() {
            return Ok(false);
        }
        let file = Tolerant::new(&*self.file);
        for range in self.suspect_ranges(scrub) {
            for start in
                (range.start..range.end.min(self.frame.size)).step_by(self.limits.window_len)
            {
                let len = (range.end - start).min(self.limits.window_len as u64) as usize
                    + SAMPLE_LEN
                    - 1;
                let window = file.bytes_at(start, len)?;
                let mut each = window.windows(SAMPLE_LEN).zip(start..);
                if each.any(|(bytes, offset)| samples.is_astray(bytes, offset)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn samples(&self, scrub: &Scrub, threads: usize) -> Result<Samples> {
        let (payload, groups) = (self.payload(), &scrub.mendable_groups);
        let filter = vec![false; FILTER_LEN];
        let mut samples = Samples { all: HashSet::new(), places: HashSet::new(), filter };
        if let Some(header) = self.header().filter(|_| scrub.framing_is_damaged) {
            let id_offset = FIXED_LEN - SAMPLE_LEN;
            for copy in [0, payload.start + payload.len] {
                samples.add(&header.bytes()[id_offset..], copy + id_offset as u64);
            }
        }
        work::in_order(
            groups.len() as u64,
            threads.min(MAX_DECODERS),
            || Decoder::new(self.parity.descriptor.shape),
            |decoder, task| self.rebuild(groups[task as usize], decoder),
            |Rebuilt { blocks, .. }| {
                for (number, block) in blocks {
                    samples.add(&block, payload.extent(number, 1).start);
                }
                Ok(())
            },
        )?;
        Ok(samples)
    }

    /// The parts of the file that are not known to be sound, and its ends.
    fn suspect_ranges(&self, scrub: &Scrub) -> Vec<Range<u64>> {
        let (payload, size) = (self.payload(), self.parity.descriptor.fixed.segment_size);
        let offset_of = |segment: u64| payload.start + segment * size.sealed() as u64;
        let damaged = scrub.damaged.iter().map(|loss| {
            let end = loss.offset + loss.len.unwrap_or(0);
            offset_of(size.index_of(loss.offset))..offset_of(end.div_ceil(size.plain() as u64))
        });
        let end = payload.start + payload.len;
        let ends = [0..payload.start, end..self.frame.size];
        match scrub.unchecked_len {
            0 => damaged.chain(ends).collect(),
            _ => std::iter::once(payload.start..end).chain(ends).collect(),
        }
    }
}
