//! Sorts the headers and end marks in an input into those of this file and those of other files.

use std::ops::Range;

use super::map::{Map, Shift};
use crate::error::Result;
use crate::file::landmarks::{Landmarks, Mark};
use crate::format::{END_MARK_LEN, EndMark, PREFIX_LEN};
use crate::io::StorageExt;

#[derive(Default)]
pub(super) struct Clues {
    /// Where this file's first header stands. There are several if its start is repeated.
    pub starts: Vec<u64>,
    /// End marks that may be this file's, and whether its spare header stands before each.
    pub marks: Vec<(Mark, bool)>,
    /// For each other file, the range from where it seems to start to where its header was found.
    pub other_files: Vec<Range<u64>>,
    /// Other files that are there from their header to their end mark.
    pub whole_other_files: Vec<Range<u64>>,
}

impl Clues {
    pub fn gather(map: &Map, landmarks: &Landmarks) -> Result<Self> {
        let (header, storage) = (&map.payload.header, map.storage);
        let mut clues = Self::default();
        for &mark in landmarks.marks.iter().filter(|mark| mark.stated.header_len == header.len()) {
            let spare = mark.spare().map(|offset| storage.bytes_at(offset, PREFIX_LEN));
            let spare = spare.transpose()?.unwrap_or_default();
            if !header.disowns(&spare) {
                clues.marks.push((mark, header.resembles(&spare)));
            }
        }
        for &offset in &landmarks.magics {
            let (prefix, mark) =
                (storage.bytes_at(offset, PREFIX_LEN)?, landmarks.mark_after(offset));
            if header.disowns(&prefix) {
                let start = mark.map_or(offset, |mark| mark.origin().max(0) as u64);
                clues.other_files.push(start..offset);
                if let Some(mark) = mark.filter(|mark| mark.origin() >= 0)
                    && storage.bytes_at(start, PREFIX_LEN)? == prefix
                {
                    clues.whole_other_files.push(start..mark.end);
                }
            } else if mark.is_none() && header.resembles(&prefix) {
                clues.note_header(map, offset)?;
            }
        }
        clues.other_files.extend(landmarks.armors.iter().map(|&offset| offset..offset));
        Ok(clues)
    }

    /// Notes a copy of this file's header that has no end mark after it. That is either the first
    /// header, or a spare whose end mark is cut or damaged, so both are tried.
    fn note_header(&mut self, map: &Map, offset: u64) -> Result<()> {
        let header_len = map.payload.header.len();
        let after = map.storage.bytes_at(offset + header_len as u64, END_MARK_LEN)?;
        let payload_len = after.first_chunk().map(|&len| u64::from_le_bytes(len));
        // Ciphertext passes for a payload length this small once in 256 files. A false end mark would
        // cut the first segment in two, so that segment is tried first.
        if let Some(payload_len @ 1..0x0100_0000_0000_0000) = payload_len.filter(|_| offset > 0)
            && !map.opens_at(0, offset + header_len as u64)?
        {
            let end = offset + (header_len + END_MARK_LEN) as u64;
            self.marks.push((Mark { stated: EndMark { payload_len, header_len }, end }, false));
        }
        if self.marks.iter().any(|(mark, _)| mark.end == offset) && !self.starts.is_empty() {
            self.other_files.push(offset..offset);
        }
        self.starts.push(offset);
        Ok(())
    }

    /// The shifts that the landmarks suggest, the likeliest first.
    pub fn shifts(&self) -> Vec<Shift> {
        let by_starts = self.starts.iter().map(|&offset| -Shift::from(offset));
        let by_marks = |with_spare| {
            let marks = self.marks.iter().filter(move |(_, has_spare)| *has_spare == with_spare);
            marks.map(|(mark, _)| -mark.origin())
        };
        let mut shifts = vec![0];
        for shift in by_marks(true).chain(by_starts).chain(by_marks(false)) {
            if !shifts.contains(&shift) {
                shifts.push(shift);
            }
        }
        shifts
    }

    /// An end mark that stands after this file's spare, or just where its segments would end it.
    pub fn own_mark(&self, map: &Map) -> Option<Mark> {
        let is_in_line = |shift| shift == 0 || map.pieces.iter().any(|p| map.shift_of(p) == shift);
        let mut marks = self.marks.iter();
        marks.find(|(mark, has_spare)| *has_spare || is_in_line(-mark.origin())).map(|own| own.0)
    }

    /// The length of the plaintext, by the file's own end mark.
    pub fn stated_len(&self, map: &Map) -> Option<u64> {
        map.payload.segment_size().plaintext_len(self.own_mark(map)?.stated.payload_len)
    }
}
