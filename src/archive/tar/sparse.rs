//! The maps of files with holes. GNU tar has had four forms, and all are lists of offsets and lengths.

use std::io::Write;
use std::ops::Range;

use super::errors::{malformed, over_limit};
use super::pax;
use crate::report::failure::Failure;

pub(crate) const MAX_EXTENTS: usize = 1 << 20;

/// The form that starts a member's data: a count and then the list, one number a line.
pub(super) fn map_text(extents: &[Range<u64>], len: u64) -> Vec<u8> {
    // Tar takes the file's length from the last extent.
    let last = extents.last().is_none_or(|last| last.end < len).then_some(len..len);
    let mut text = format!("{}\n", extents.len() + last.iter().len()).into_bytes();
    for extent in extents.iter().chain(&last) {
        let _ = writeln!(text, "{}\n{}", extent.start, extent.end - extent.start);
    }
    text
}

#[derive(Default)]
pub(super) struct Map {
    extents: Vec<Range<u64>>,
    /// An offset whose length is yet to come.
    offset: Option<u64>,
    /// Of the form that starts the data: the line so far, and how many are still to come.
    line: Vec<u8>,
    lines_left: Option<u64>,
}

impl Map {
    /// Takes the next number of the list.
    pub fn push(&mut self, number: u64) -> Result<(), Failure> {
        let Some(start) = self.offset.take() else {
            self.offset = Some(number);
            return Ok(());
        };
        let is_in_order = |_: &u64| self.extents.last().is_none_or(|last| last.end <= start);
        let end = start.checked_add(number).filter(is_in_order).ok_or_else(bad_map)?;
        if self.extents.len() > MAX_EXTENTS {
            return Err(over_limit("a file in a tar has at most 1,048,576 holes"));
        }
        self.extents.push(start..end);
        Ok(())
    }

    /// Takes the next block of [`map_text`], and says whether that was the last.
    pub fn push_text(&mut self, block: &[u8]) -> Result<bool, Failure> {
        for &byte in block {
            if byte != b'\n' {
                self.line.push(byte);
                if self.line.len() > 20 {
                    return Err(bad_map());
                }
                continue;
            }
            let number: u64 = pax::number(&std::mem::take(&mut self.line))?;
            self.lines_left = Some(match self.lines_left {
                None => number.saturating_mul(2),
                Some(left) => self.push(number).map(|()| left - 1)?,
            });
            if self.lines_left == Some(0) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The extents, which must fit in the file and account for all that is stored.
    pub fn finish(self, len: u64, stored_len: u64) -> Result<Vec<Range<u64>>, Failure> {
        let total: u64 = self.extents.iter().map(|extent| extent.end - extent.start).sum();
        let fits = self.extents.last().is_none_or(|last| last.end <= len);
        (fits && total == stored_len && self.offset.is_none())
            .then_some(self.extents)
            .ok_or_else(bad_map)
    }
}

pub(super) fn bad_map() -> Failure {
    malformed("a bad map of holes")
}
