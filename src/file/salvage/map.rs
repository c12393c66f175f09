//! Where the authentic segments lie in an input, and the gaps between them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::Result;
use crate::format::{SegmentSize, TAG_LEN};
use crate::io::{Buffer, Storage, StorageExt};
use crate::payload::{Payload, Plaintext, last_segment_in};

/// How far bytes have moved: their offset in the original file, less their offset in the input.
/// It fixes both the number and the place of each segment.
pub(super) type Shift = i128;

/// More than it takes to recognise a header or armor that follows a last segment.
const LOOKAHEAD: usize = 64;

/// Consecutive authentic segments.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub indices: Range<u64>,
    pub offset: u64,
    /// For one segment that was cut in two: the length of its head, and the offset of the rest.
    pub seam: Option<(usize, u64)>,
}

impl Piece {
    pub fn offset_of(&self, index: u64, size: SegmentSize) -> u64 {
        self.offset + (index - self.indices.start) * size.sealed() as u64
    }
}

/// Bytes that no segment has claimed, and the shifts of their neighbours.
#[derive(Clone, Debug)]
pub(super) struct Gap {
    pub range: Range<u64>,
    pub before: Shift,
    pub after: Option<Shift>,
}

pub(super) struct Map<'a> {
    pub payload: &'a Payload,
    pub storage: &'a dyn Storage,
    pub progress: &'a mut dyn FnMut(u64),
    pub pieces: Vec<Piece>,
    /// The last segment and its number. It is in `pieces` too.
    pub last: Option<(u64, Plaintext)>,
    /// The gaps, by the offset at which each starts.
    pub gaps: BTreeMap<u64, Gap>,
    /// The numbers of the segments in `pieces`, as the start and the end of each run.
    found: BTreeMap<u64, u64>,
    found_count: u64,
    scratch: Buffer,
}

impl<'a> Map<'a> {
    pub fn new(
        payload: &'a Payload,
        storage: &'a dyn Storage,
        progress: &'a mut dyn FnMut(u64),
    ) -> Result<Self> {
        let mut scratch = Buffer::default();
        scratch.grow(payload.segment_size().sealed())?;
        let gaps = [(0, Gap { range: 0..storage.end()?, before: 0, after: None })].into();
        Ok(Self {
            payload,
            storage,
            progress,
            pieces: Vec::new(),
            last: None,
            gaps,
            found: BTreeMap::new(),
            found_count: 0,
            scratch,
        })
    }

    pub fn full_len(&self) -> u64 {
        self.scratch.len() as u64
    }

    pub fn plain_len(&self, index: u64) -> usize {
        match &self.last {
            Some((last, plaintext)) if *last == index => plaintext.bytes().len(),
            _ => self.payload.segment_size().plain(),
        }
    }

    pub fn sealed_len(&self, index: u64) -> usize {
        self.plain_len(index) + TAG_LEN
    }

    /// Where segment `index` lay in the original file.
    pub fn home(&self, index: u64) -> Shift {
        self.payload.layout().segment_offset(index).into()
    }

    pub fn shift_of(&self, piece: &Piece) -> Shift {
        self.home(piece.indices.start) - Shift::from(piece.offset)
    }

    /// The number and the offset of the first segment from `offset` on, if bytes moved by `shift`.
    pub fn slot(&self, offset: u64, shift: Shift) -> Option<(u64, u64)> {
        let in_payload = (Shift::from(offset) + shift - self.home(0)).max(0);
        let index = u64::try_from(in_payload).ok()?.div_ceil(self.full_len());
        let is_possible = self.last.as_ref().is_none_or(|&(last, _)| index <= last);
        Some((index, u64::try_from(self.home(index) - shift).ok()?)).filter(|_| is_possible)
    }

    pub fn gap_at(&self, offset: u64) -> Option<&Gap> {
        let (_, gap) = self.gaps.range(..=offset).next_back()?;
        gap.range.contains(&offset).then_some(gap)
    }

    /// Takes `range`, which may be empty, out of the gaps. Its two ends have these shifts.
    pub fn claim(&mut self, range: Range<u64>, start: Option<Shift>, end: Shift) {
        let gaps = self.gaps.range(..range.end).rev().map(|(_, gap)| gap);
        let touched: Vec<_> = gaps.take_while(|gap| gap.range.end > range.start).cloned().collect();
        for gap in touched {
            self.gaps.remove(&gap.range.start);
            let left = Gap { range: gap.range.start..range.start, after: start, ..gap };
            let right = Gap { range: range.end..gap.range.end, before: end, ..gap };
            let parts = [left, right].into_iter().filter(|part| !part.range.is_empty());
            self.gaps.extend(parts.map(|part| (part.range.start, part)));
        }
    }

    /// Notes segments that have authenticated.
    pub fn add(&mut self, piece: Piece) {
        let (Range { start, end }, shift) = (piece.indices.clone(), self.shift_of(&piece));
        let len = (end - 1 - start) * self.full_len() + self.sealed_len(end - 1) as u64;
        let head_len = piece.seam.map_or(len, |(head_len, _)| head_len as u64);
        self.claim(piece.offset..piece.offset + head_len, Some(shift), shift);
        if let Some((_, rest)) = piece.seam {
            let shift = self.home(start) + Shift::from(head_len) - Shift::from(rest);
            self.claim(rest..rest + len - head_len, Some(shift), shift);
        }
        self.note_found(start, end);
        let continues = |other: &Piece| other.seam.is_none() && self.shift_of(other) == shift;
        let continues = piece.seam.is_none() && self.pieces.last().is_some_and(continues);
        match self.pieces.last_mut().filter(|_| continues) {
            Some(other) if other.indices.end == start => other.indices.end = end,
            Some(other) if other.indices.start == end => {
                (other.indices.start, other.offset) = (start, piece.offset);
            }
            _ => self.pieces.push(piece),
        }
    }

    /// Notes segment `index` if `sealed` authenticates as that segment, and says whether it does.
    /// A short segment is the last.
    pub fn try_add(
        &mut self,
        index: u64,
        sealed: &[u8],
        offset: u64,
        seam: Option<(usize, u64)>,
    ) -> Result<bool> {
        if sealed.len() < self.scratch.len() {
            let Some(last) = self.payload.try_open(index, sealed)? else { return Ok(false) };
            self.last = Some((index, last));
        } else {
            self.scratch.copy_from_slice(sealed);
            if self.payload.cipher.open(index, &mut self.scratch).is_none() {
                return Ok(false);
            }
        }
        self.add(Piece { indices: index..index + 1, offset, seam });
        (self.progress)((sealed.len() - TAG_LEN) as u64);
        Ok(true)
    }

    /// Tries the unclaimed bytes at `offset` as segment `index`, full or last.
    pub fn try_at(&mut self, index: u64, offset: u64) -> Result<bool> {
        let Some(room) = self.gap_at(offset).map(|gap| gap.range.end - offset) else {
            return Ok(false);
        };
        let full_len = self.scratch.len();
        let bytes = self.storage.bytes_at(offset, full_len + LOOKAHEAD)?;
        if let Some(full) = bytes.get(..full_len).filter(|_| room >= self.full_len())
            && self.try_add(index, full, offset, None)?
        {
            return Ok(true);
        }
        let before_trailer = room.checked_sub(self.payload.layout().trailer_len() as u64);
        let expected =
            before_trailer.filter(|&len| len < bytes.len() as u64).map(|len| len as usize);
        match last_segment_in(self.payload, index, &bytes, expected)? {
            Some(last) => self.try_add(index, &bytes[..last.bytes().len() + TAG_LEN], offset, None),
            None => Ok(false),
        }
    }

    /// Whether segment `index`, full or last, stands at `offset`. Nothing is noted.
    pub fn opens_at(&self, index: u64, offset: u64) -> Result<bool> {
        let bytes = self.storage.bytes_at(offset, self.scratch.len() + LOOKAHEAD)?;
        let full = &bytes[..bytes.len().min(self.scratch.len())];
        Ok(self.payload.try_open(index, full)?.is_some()
            || last_segment_in(self.payload, index, &bytes, None)?.is_some())
    }

    fn note_found(&mut self, mut start: u64, mut end: u64) {
        while let Some((&first, &after)) = self.found.range(..=end).next_back()
            && after >= start
        {
            self.found.remove(&first);
            self.found_count -= after - first;
            (start, end) = (start.min(first), end.max(after));
        }
        self.found.insert(start, end);
        self.found_count += end - start;
    }

    pub fn has(&self, index: u64) -> bool {
        self.found.range(..=index).next_back().is_some_and(|(_, &end)| index < end)
    }

    /// The first segment of each missing run that follows a found one.
    pub fn missing_starts(&self) -> impl Iterator<Item = u64> {
        self.found.values().copied()
    }

    /// How many segments are missing, if the last one is there to tell.
    pub fn missing_count(&self) -> Option<u64> {
        self.last.as_ref().map(|&(last, _)| (last + 1).saturating_sub(self.found_count))
    }

    pub fn has_piece_before(&self, offset: u64) -> bool {
        self.pieces.iter().any(|piece| piece.offset < offset)
    }

    pub fn is_complete(&self) -> bool {
        self.missing_count() == Some(0)
    }

    pub fn open(&self, index: u64) -> Result<Option<Plaintext>> {
        let piece = self.pieces.iter().find(|piece| piece.indices.contains(&index));
        piece.map_or(Ok(None), |piece| self.open_in(piece, index))
    }

    pub fn open_in(&self, piece: &Piece, index: u64) -> Result<Option<Plaintext>> {
        let (offset, len) =
            (piece.offset_of(index, self.payload.segment_size()), self.sealed_len(index));
        let (head_len, rest) = piece.seam.unwrap_or((len, 0));
        let mut sealed = Buffer::default();
        sealed.grow(len)?;
        self.storage.fill_at(&mut sealed[..head_len], offset)?;
        self.storage.fill_at(&mut sealed[head_len..], rest)?;
        Ok(self.payload.open(index, sealed))
    }
}
