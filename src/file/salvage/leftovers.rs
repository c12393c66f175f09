//! Accounts for the bytes of an input that gave no data.

use std::ops::Range;

use super::clues::Clues;
use super::map::Map;
use super::{Ignored, Leftover};
use crate::error::Result;
use crate::io::StorageExt;
use crate::io::armor::Decoding;

/// All that is neither a segment, nor zeros, nor the framing that the file should have there.
pub(super) fn list(map: &Map, clues: &Clues) -> Result<Vec<Ignored>> {
    let framing = framing(map, clues)?;
    let is_unexplained = |offset: u64, byte| {
        !framing.iter().any(|(start, bytes)| {
            offset.checked_sub(*start).and_then(|i| bytes.get(usize::try_from(i).ok()?))
                == Some(&byte)
        })
    };
    let mut found: Vec<(Range<u64>, Leftover)> = Vec::new();
    for gap in map.gaps.values().map(|gap| &gap.range) {
        let other_files = clues.other_files.iter().filter(|seen| gap.contains(&seen.end));
        let other_file = other_files.map(|seen| seen.start.max(gap.start)).min();
        let before =
            map.storage.trimmed(gap.start..other_file.unwrap_or(gap.end), is_unexplained)?;
        found.extend(before.map(|range| (range, Leftover::Unplaced)));
        found.extend(other_file.map(|start| (start..gap.end, Leftover::OtherFile)));
    }
    found.dedup_by(|(next, kind), (kept, kept_kind)| {
        let joins = kind == kept_kind && kept.end == next.start;
        kept.end = if joins { next.end } else { kept.end };
        joins
    });
    Ok(found.into_iter().map(|(range, kind)| Ignored { range, kind, in_armor: false }).collect())
}

/// Completes a list that was made of the binary form of armor. `lens` are that form's and the input's.
pub(super) fn add_those_of_armor(ignored: &mut Vec<Ignored>, decoding: &Decoding, lens: [u64; 2]) {
    let [binary_len, input_len] = lens;
    for Ignored { range, kind, in_armor } in ignored.iter_mut() {
        // Whoever wants the other file needs its place in the input.
        let end =
            if range.end == binary_len { Some(decoding.end) } else { decoding.start_of(range.end) };
        match decoding.start_of(range.start).zip(end).filter(|_| *kind == Leftover::OtherFile) {
            Some((start, end)) => *range = start..end,
            None => *in_armor = true,
        }
    }
    let as_kind =
        |kind| move |range: &Range<u64>| Ignored { range: range.clone(), kind, in_armor: false };
    ignored.extend(decoding.other_text.iter().map(as_kind(Leftover::Text)));
    ignored.extend(decoding.damaged_lines.iter().map(as_kind(Leftover::Unplaced)));
    ignored.extend(
        (decoding.end < input_len)
            .then(|| as_kind(Leftover::OtherFile)(&(decoding.end..input_len))),
    );
}

/// The places of the header and the trailer, with the bytes that belong there.
fn framing(map: &Map, clues: &Clues) -> Result<Vec<(u64, Vec<u8>)>> {
    let (payload, size) = (map.payload, map.payload.segment_size());
    let own = payload.file_key.header(
        payload.header.fixed,
        &payload.header.slots,
        payload.header.len(),
    )?;
    // After an interrupted rekey the two copies differ, and both are right.
    let header_at = |offset| -> Result<_> {
        Ok(payload.header_copy(&map.storage.bytes_at(offset, own.len())?).unwrap_or(own.clone()))
    };
    let piece_with = |index| map.pieces.iter().find(|piece| piece.indices.contains(&index));

    let before_first = piece_with(0).and_then(|piece| piece.offset.checked_sub(own.len() as u64));
    let mut places = Vec::new();
    for offset in [0].into_iter().chain(clues.starts.first().copied()).chain(before_first) {
        places.push((offset, header_at(offset)?.bytes().to_vec()));
    }
    let after_last = map.last.as_ref().and_then(|&(index, _)| {
        let (piece, len) = (piece_with(index)?, map.sealed_len(index) as u64);
        let end = piece.seam.map_or(piece.offset_of(index, size) + len, |(head_len, rest)| {
            rest + len - head_len as u64
        });
        Some((end, index * map.full_len() + len))
    });
    let by_mark =
        clues.own_mark(map).and_then(|mark| Some((mark.spare()?, mark.stated.payload_len)));
    for (offset, payload_len) in after_last.into_iter().chain(by_mark) {
        places.push((offset, header_at(offset)?.trailer(payload_len)));
    }
    Ok(places)
}
