//! Checks a file and its parity against the checksums, with no key.

use std::collections::HashSet;
use std::ops::Range;

use super::ProtectedFile;
use super::blocks::Blocks;
use super::descriptor::Descriptor;
use super::table::Table;
use crate::error::Result;
use crate::file::Loss;
use crate::format::PREFIX_LEN;
use crate::io::Buffer;
use crate::work;

/// What a [scrub](ProtectedFile::scrub) has found.
///
/// Damage is known by blocks, so its ranges are those of every segment that a damaged block touches.
/// They count plaintext, padding included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scrub {
    /// The data that may be damaged, in order.
    pub damaged: Vec<Loss>,
    /// The part of that for which there is too little parity.
    pub beyond_repair: Vec<Loss>,
    /// The bytes of the payload that are in blocks which match their checksums.
    pub sound_len: u64,
    /// The bytes of the payload whose checksums are lost, and of which nothing is known.
    pub unchecked_len: u64,
    /// The margin of the group that has the least parity to spare.
    pub margin: Margin,
    /// Whether a header copy or the end mark is damaged or cut off.
    pub framing_is_damaged: bool,
    /// Whether it has no header to be read with, or a spare that is sound but not its own.
    pub framing_is_beyond_repair: bool,
    /// Whether both header copies are sound but differ, as after an interrupted rekey.
    pub headers_differ: bool,
    /// The bytes that follow the place where the file should end.
    pub extra_len: u64,
    /// Whether some of the payload lies at a wrong offset. Writing over that could lose data that
    /// salvage would find, so such a file is not repaired in place.
    pub is_displaced: bool,
    /// Whether the parity file is itself damaged, or has saved another header than the file's.
    pub parity_needs_renewal: bool,
    /// The groups that are damaged, and have enough parity to be rebuilt.
    pub(super) mendable_groups: Vec<u64>,
    /// The damaged blocks of those groups, by their numbers and in order.
    pub(super) mendable_blocks: Vec<Range<u64>>,
    /// The offset in the payload after the last of those blocks.
    pub(super) mendable_end: u64,
}

/// How near a group of blocks has come to being lost. It is lost if `damaged` is over `parity`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Margin {
    /// Its damaged data blocks.
    pub damaged: usize,
    /// Its sound parity blocks.
    pub parity: usize,
}

impl Margin {
    fn to_spare(self) -> isize {
        self.parity as isize - self.damaged as isize
    }
}

impl Scrub {
    /// Whether all of the file was checked, and matches its parity.
    pub fn is_sound(&self) -> bool {
        self.is_repairable()
            && self.damaged.is_empty()
            && !self.framing_is_damaged
            && self.extra_len == 0
    }

    /// Whether the parity shows that the file has changed, as opposed to being too damaged itself
    /// to check all of it.
    pub(crate) fn disagrees(&self) -> bool {
        !self.damaged.is_empty()
            || self.framing_is_damaged
            || self.framing_is_beyond_repair
            || self.extra_len > 0
    }

    /// Whether there is enough parity to rebuild all of the file.
    pub fn is_repairable(&self) -> bool {
        self.beyond_repair.is_empty() && self.unchecked_len == 0 && !self.framing_is_beyond_repair
    }
}

struct Group {
    table: Option<Table>,
    margin: Margin,
}

/// A block, and the checksum that it has instead of the right one, if it can be read.
type Mismatch = (u64, Option<u64>);

impl ProtectedFile<'_> {
    /// Reads all of the file and of its parity, on up to `threads` threads. `progress` is told how
    /// many bytes of the file are done so far.
    ///
    /// # Errors
    ///
    /// [`Error::Read`](crate::Error::Read), though never for a bad sector, which is damage.
    pub fn scrub(&self, threads: usize, mut progress: impl FnMut(u64)) -> Result<Scrub> {
        let descriptor = &self.parity.descriptor;
        let (mut scrub, mut margins) = (self.scrub_framing()?, None);
        scrub.sound_len = descriptor.payload_len;
        for span in 0..descriptor.span_count() {
            let first_group = span * descriptor.shape.groups as u64;
            let first = span * descriptor.shape.span_blocks();
            // What a parity file claims beyond its own end takes no time.
            if descriptor.record_offset(first_group) >= self.parity.size {
                scrub.unchecked_len +=
                    descriptor.payload_len - first * descriptor.shape.block_len as u64;
                break;
            }
            let blocks =
                first..descriptor.block_count().min(first + descriptor.shape.span_blocks());
            let mut groups = self.scrub_records(first_group, threads, &mut scrub)?;
            let mismatches =
                self.scrub_blocks(blocks, &groups, threads, &mut scrub, &mut progress)?;
            scrub.add_span(descriptor, first_group, &mut groups, &mismatches);
            let checked = groups.iter().filter(|group| group.table.is_some());
            // Of a damaged file, the margin that matters is that of a damaged group.
            margins = (checked.map(|group| group.margin).chain(margins))
                .min_by_key(|margin| (margin.damaged == 0, margin.to_spare()));
        }
        scrub.sound_len -= scrub.unchecked_len;
        scrub.margin = margins.unwrap_or_default();
        // A repair that gives back everything has lost nothing, whatever it wrote over.
        if !scrub.is_displaced && !scrub.is_repairable() && self.frame.ends.is_some() {
            scrub.is_displaced = self.has_moved_bytes(&scrub, threads)?;
        }
        progress(self.frame.size);
        Ok(scrub)
    }

    fn scrub_framing(&self) -> Result<Scrub> {
        let frame = &self.frame;
        let mut scrub = Scrub {
            framing_is_damaged: !(frame.has_first && frame.has_spare && frame.has_mark),
            framing_is_beyond_repair: self.ends().is_none(),
            is_displaced: frame.is_shifted,
            ..Scrub::default()
        };
        if let Some(ends) = &frame.ends {
            scrub.framing_is_beyond_repair = ends.spare()[..PREFIX_LEN] != *ends.header.prefix();
            scrub.headers_differ =
                !scrub.framing_is_beyond_repair && ends.spare() != ends.header.bytes();
            scrub.extra_len = frame.size.saturating_sub(self.whole_len());
            scrub.parity_needs_renewal = !self.parity.has_saved(&ends.header)?;
        }
        Ok(scrub)
    }

    /// The table of each group of a span, and how many of its parity blocks are sound.
    fn scrub_records(
        &self,
        first_group: u64,
        threads: usize,
        scrub: &mut Scrub,
    ) -> Result<Vec<Group>> {
        let shape = self.parity.descriptor.shape;
        let check = |buffer: &mut Buffer, within| {
            let group = first_group + within;
            let Some(table) = self.parity.table(group)? else {
                return Ok((Group { table: None, margin: Margin::default() }, false));
            };
            let mut parity = 0;
            each_checksum(
                &self.parity.parity_blocks(group),
                0..shape.parity as u64,
                buffer,
                |index, sum| {
                    parity += usize::from(sum == Some(table[shape.data + index as usize]));
                },
            )?;
            let is_intact = parity == shape.parity && self.parity.has_both_copies(group, &table)?;
            Ok((Group { table: Some(table), margin: Margin { damaged: 0, parity } }, is_intact))
        };
        let mut groups = Vec::new();
        let new_buffer = || self.parity.parity_blocks(0).buffer(shape.parity);
        work::in_order(shape.groups as u64, threads, new_buffer, check, |(group, is_intact)| {
            scrub.parity_needs_renewal |= !is_intact;
            groups.push(group);
            Ok(())
        })?;
        Ok(groups)
    }

    /// Reads the blocks of a span in the order of the file.
    fn scrub_blocks(
        &self,
        blocks: Range<u64>,
        groups: &[Group],
        threads: usize,
        scrub: &mut Scrub,
        progress: &mut impl FnMut(u64),
    ) -> Result<Vec<Mismatch>> {
        let (shape, payload) = (self.parity.descriptor.shape, self.payload());
        let (count, step) =
            (blocks.end - blocks.start, (self.limits.task_len / shape.block_len) as u64);
        let check = |buffer: &mut Buffer, task: u64| {
            let first = blocks.start + task * step;
            let (own, mut mismatches, mut unchecked_len) =
                (first..blocks.end.min(first + step), Vec::new(), 0);
            each_checksum(&payload, own.clone(), buffer, |block, sum| {
                let (group, index) = shape.place_of(block);
                match &groups[(group % shape.groups as u64) as usize].table {
                    Some(table) if sum == Some(table[index]) => {}
                    Some(_) => mismatches.push((block, sum)),
                    None => unchecked_len += payload.extent(block, 1).count() as u64,
                }
            })?;
            Ok((mismatches, unchecked_len, payload.extent(own.end, 0).end))
        };
        let mut all = Vec::new();
        let new_buffer = || payload.buffer(count as usize);
        work::in_order(
            count.div_ceil(step),
            threads,
            new_buffer,
            check,
            |(mismatches, len, end)| {
                all.extend(mismatches);
                scrub.unchecked_len += len;
                progress(end.min(self.frame.size));
                Ok(())
            },
        )?;
        Ok(all)
    }
}

fn each_checksum(
    from: &Blocks,
    blocks: Range<u64>,
    buffer: &mut [u8],
    mut visit: impl FnMut(u64, Option<u64>),
) -> Result<()> {
    let most = buffer.len() / from.block_len;
    for first in blocks.clone().step_by(most) {
        let count = (blocks.end - first).min(most as u64) as usize;
        let sums = from.read_summed(first, &mut buffer[..count * from.block_len])?;
        (first..).zip(sums).for_each(|(block, sum)| visit(block, sum));
    }
    Ok(())
}

impl Scrub {
    fn add_span(
        &mut self,
        descriptor: &Descriptor,
        first_group: u64,
        groups: &mut [Group],
        mismatches: &[Mismatch],
    ) {
        let block_len = descriptor.shape.block_len as u64;
        let place_of = |block| {
            let (group, index) = descriptor.shape.place_of(block);
            ((group - first_group) as usize, index)
        };
        let mut missing = HashSet::new();
        for (group, index) in mismatches.iter().map(|&(block, _)| place_of(block)) {
            groups[group].margin.damaged += 1;
            missing.extend(groups[group].table.as_ref().map(|table| table[index]));
        }
        for &(block, sum) in mismatches {
            self.is_displaced |= sum.is_some_and(|sum| missing.contains(&sum));
            let bytes = block * block_len..descriptor.payload_len.min((block + 1) * block_len);
            self.sound_len -= bytes.end - bytes.start;
            add_loss(&mut self.damaged, descriptor, &bytes);
            match groups[place_of(block).0].margin.to_spare() {
                ..0 => add_loss(&mut self.beyond_repair, descriptor, &bytes),
                0.. => {
                    let run = self.mendable_blocks.pop_if(|run| run.end == block);
                    self.mendable_blocks.push(run.map_or(block, |run| run.start)..block + 1);
                    self.mendable_end = bytes.end;
                }
            }
        }
        let is_mendable = |margin: Margin| margin.damaged > 0 && margin.to_spare() >= 0;
        let mendable = (first_group..).zip(groups).filter(|(_, group)| is_mendable(group.margin));
        self.mendable_groups.extend(mendable.map(|(number, _)| number));
    }
}

/// Adds the plaintext of the segments that `bytes` of the payload touch.
fn add_loss(losses: &mut Vec<Loss>, descriptor: &Descriptor, bytes: &Range<u64>) {
    let size = descriptor.fixed.segment_size;
    let data_len = size.plaintext_len(descriptor.payload_len).unwrap_or_default();
    let mut offset = size.plain_offset(bytes.start / size.sealed() as u64);
    let end = size.plain_offset(bytes.end.div_ceil(size.sealed() as u64)).min(data_len);
    if let Some(last) = losses.pop_if(|last| last.offset + last.len.unwrap_or(0) >= offset) {
        offset = last.offset;
    }
    losses.push(Loss { offset, len: Some(end - offset) });
}
