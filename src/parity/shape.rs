//! How the blocks of a payload are dealt out to groups.
//!
//! A payload is cut into spans, a span into rows, and a row into one run of blocks for each group.
//! So a long hole is shared among all the groups of its span. Each row starts at another group, so
//! that damage with a period, as from one bad head or one disk of an array, is shared too.

use std::ops::Range;

use super::checksum::checksum;

pub(super) const SECTOR_LEN: usize = 4096;
const MAX_BLOCK_LEN: usize = 32 << 10;
/// The decoder holds this many blocks: a group's data, and its parity rounded up to a power of two.
const MAX_CODE_LEN: usize = 2048;
/// A scrub holds a checksum for each block of a span, data and parity alike.
const MAX_SPAN_CHECKSUMS: usize = 1 << 19;

// The rest are this writer's choices, and not the format's.
const SMALLEST_BLOCK_LEN: usize = 1024;
const LONGEST_SPAN: u64 = 4 << 30;
const MOST_PARITY_BLOCKS: usize = 256;
/// A hole can cost a group one run more than its share, so a run is small beside the parity.
const RUNS_IN_PARITY: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub block_len: usize,
    /// The blocks in a run.
    pub run: usize,
    /// The groups in a span.
    pub groups: usize,
    /// The data blocks in a group.
    pub data: usize,
    /// The parity blocks of a group.
    pub parity: usize,
}

impl Shape {
    /// Spans and groups all get one size, so that the end of a file is as safe as the rest.
    pub fn choose(payload_len: u64, percent: u8) -> Self {
        let share = |data: usize| (data * usize::from(percent)).div_ceil(100);
        let fits = |&data: &usize| {
            share(data) <= MOST_PARITY_BLOCKS
                && data + share(data).next_power_of_two() <= MAX_CODE_LEN
        };
        // A multiple of every run, so that rounding up to one cannot pass it.
        let step = MOST_PARITY_BLOCKS / RUNS_IN_PARITY;
        let most_data = (step..).step_by(step).take_while(fits).last().unwrap_or(step);

        let block_len = (payload_len.div_ceil(MAX_CODE_LEN as u64).next_power_of_two())
            .clamp(SMALLEST_BLOCK_LEN as u64, MAX_BLOCK_LEN as u64);
        let spans = payload_len.div_ceil(LONGEST_SPAN);
        let span_blocks = payload_len.div_ceil(block_len).div_ceil(spans) as usize;
        let groups = span_blocks.div_ceil(most_data);
        let least_data = span_blocks.div_ceil(groups);
        let run = match groups {
            1 => least_data,
            _ => 1 << (share(least_data) / RUNS_IN_PARITY).max(1).ilog2(),
        };
        let (block_len, data) = (block_len as usize, least_data.next_multiple_of(run));
        // Enough for one bad sector in the file and one in the parity, wherever they fall.
        let in_sector = SECTOR_LEN.div_ceil(block_len) + 1;
        let parity = share(data).max(data.min(in_sector) + in_sector);
        Self { block_len, run, groups, data, parity }
    }

    pub fn is_valid(self) -> bool {
        (512..=MAX_BLOCK_LEN).contains(&self.block_len)
            && self.data > 0
            && self.data.is_multiple_of(self.run)
            && self.parity_len() >= SECTOR_LEN
            && self.data + self.parity.next_power_of_two() <= MAX_CODE_LEN
            && (1..=MAX_SPAN_CHECKSUMS / (self.data + self.parity)).contains(&self.groups)
    }

    pub fn span_blocks(self) -> u64 {
        (self.groups * self.data) as u64
    }

    /// The bytes of one group's parity blocks.
    pub fn parity_len(self) -> usize {
        self.parity * self.block_len
    }

    /// The bytes of one group's table: a checksum for each block, and one for the table itself.
    pub fn table_len(self) -> usize {
        (self.data + self.parity + 1) * size_of::<u64>()
    }

    /// The number in the payload of data block `index` of `group`. Groups count on through the spans.
    pub fn block_of(self, group: u64, index: usize) -> u64 {
        let (groups, run) = (self.groups as u64, self.run as u64);
        let row = group / groups * self.rows() + (index / self.run) as u64;
        let place = (group + self.turn(row)) % groups;
        (row * groups + place) * run + (index % self.run) as u64
    }

    /// The inverse of [`Self::block_of`].
    pub fn place_of(self, block: u64) -> (u64, usize) {
        let (groups, run) = (self.groups as u64, self.run as u64);
        let (row, place) = (block / run / groups, block / run % groups);
        let group = row / self.rows() * groups + (place + groups - self.turn(row)) % groups;
        (group, (row % self.rows() * run + block % run) as usize)
    }

    /// Cuts `indices` into pieces of up to `most` blocks that are neighbours in the payload.
    pub fn pieces(self, indices: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
        let piece = move |start: usize| {
            let end = (start + 1).next_multiple_of(self.run).min(start + most).min(indices.end);
            (start < end).then_some(start..end)
        };
        std::iter::successors(piece(indices.start), move |last| piece(last.end))
    }

    fn rows(self) -> u64 {
        (self.data / self.run) as u64
    }

    /// By how many groups the start of `row` is shifted.
    fn turn(self, row: u64) -> u64 {
        checksum(&row.to_le_bytes()) % self.groups as u64
    }
}
