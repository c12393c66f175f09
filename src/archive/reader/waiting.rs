//! The members that wait for an earlier archive to be opened.

use std::collections::VecDeque;
use std::ops::Range;

use super::pass::end_of;
use crate::archive::index::{Entry, PageReader, PageWriter};

/// They are kept as a page of the index is, which takes a tenth of the memory.
#[derive(Default)]
pub(super) struct Waiting {
    entries: PageWriter,
    positions: VecDeque<u64>,
    /// The parts of the tar that hold them, in the order in which they are read.
    stretches: VecDeque<Range<u64>>,
}

impl Waiting {
    /// Returns about how much memory it has taken. Members that are less than `max_gap` apart
    /// share a stretch.
    pub fn push(&mut self, mut entry: Entry, position: u64, max_gap: u64) -> usize {
        let (before, end) = (self.entries.bytes.len(), end_of(&entry));
        match self.stretches.back_mut() {
            Some(last)
                if (last.start..last.end.saturating_add(max_gap)).contains(&entry.offset) =>
            {
                last.end = last.end.max(end);
            }
            _ => self.stretches.push_back(entry.offset..end),
        }
        self.positions.push_back(position);
        entry.member.name = entry.normalized_name();
        self.entries.push(entry);
        self.entries.bytes.len() - before + 24
    }

    pub fn into_turn(self) -> Turn {
        let Self { entries, positions, stretches } = self;
        Turn { entries: PageReader::new(entries.bytes), positions, stretches }
    }
}

/// The same members, once their archive's turn has come.
pub(super) struct Turn {
    entries: PageReader,
    positions: VecDeque<u64>,
    stretches: VecDeque<Range<u64>>,
}

impl Turn {
    /// The next member, its position in the index, and where its stretch ends.
    pub fn next(&mut self) -> Option<(Entry, u64, u64)> {
        let entry = self.entries.next()?;
        while self.stretches.pop_front_if(|it| !it.contains(&entry.offset)).is_some() {}
        let end = self.stretches.front().map_or(u64::MAX, |stretch| stretch.end);
        Some((entry, self.positions.pop_front()?, end))
    }
}
