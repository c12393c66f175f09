//! Finds the holes of a sparse file. Data that is taken for a hole is lost with no sign, so the file
//! system is believed only if it is known to be right. Otherwise the file is read.

use std::fs::File;
use std::io;
use std::ops::Range;

use crate::archive::tar::{BLOCK, MAX_EXTENTS, padded};
use crate::io::{Buffer, Storage};
use crate::sys::{self, Status};

/// Reading finds holes in steps of this length, which is the block size of most file systems.
const PAGE: usize = 4096;
const READ_LEN: usize = 256 << 10;

/// The ranges of `file` that must be stored, unless that is all of it. If the holes cannot be found,
/// they are stored as zeros.
pub(in crate::archive) fn extents_of(file: &File, status: &Status) -> Option<Vec<Range<u64>>> {
    if !status.may_have_holes() {
        return None;
    }
    let extents = by_asking(file, status).or_else(|| by_reading(file, status.len).ok())?;
    (extents.stored_len() < status.len).then_some(extents.ranges)
}

fn by_asking(file: &File, status: &Status) -> Option<Extents> {
    let mut extents = Extents::new(status.len);
    while extents.end() < status.len
        && let Some(data) = sys::next_data(file, extents.end()).ok()?
        && data.start < status.len
    {
        extents.add(data);
    }
    // The answers must also account for the file's blocks, of which a few hold its metadata.
    let metadata_len = (2 * PAGE + 64 * extents.ranges.len()) as u64;
    (status.allocated_len <= extents.stored_len() + metadata_len).then_some(extents)
}

fn by_reading(file: &File, len: u64) -> io::Result<Extents> {
    let (mut extents, mut buffer, mut offset) = (Extents::new(len), Buffer::default(), 0);
    while offset < len {
        let room = buffer.spare((len - offset).min(READ_LEN as u64) as usize)?;
        let count = match file.read_at(room, offset) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            count => count?,
        };
        for page in room[..count].chunks(PAGE) {
            let end = offset + page.len() as u64;
            if page != &[0; PAGE][..page.len()] {
                extents.add(offset..end);
            }
            offset = end;
        }
    }
    Ok(extents)
}

/// The data of a file, in a form that every tar can restore.
struct Extents {
    ranges: Vec<Range<u64>>,
    file_len: u64,
    /// A shorter hole is stored as zeros. This grows to keep the number of ranges within the limit.
    shortest_hole: u64,
}

impl Extents {
    fn new(file_len: u64) -> Self {
        Self { ranges: Vec::new(), file_len, shortest_hole: 1 }
    }

    fn end(&self) -> u64 {
        self.ranges.last().map_or(0, |last| last.end)
    }

    fn stored_len(&self) -> u64 {
        self.ranges.iter().map(|range| range.end - range.start).sum()
    }

    /// Call it with each stretch of data, in order.
    fn add(&mut self, data: Range<u64>) {
        // GNU tar reads each extent from a block of its own.
        let start = (data.start - data.start % BLOCK as u64).max(self.end());
        let end = padded(data.end.max(start + 1)).min(self.file_len);
        match self.ranges.last_mut() {
            Some(last) if start - last.end < self.shortest_hole => last.end = end,
            _ => self.ranges.push(start..end),
        }
        while self.ranges.len() > MAX_EXTENTS / 4 {
            self.shortest_hole *= 2;
            self.ranges.dedup_by(|next, last| {
                (next.start - last.end < self.shortest_hole).then(|| last.end = next.end).is_some()
            });
        }
    }
}
