//! Opens a header: strictly, from the start of a file, or from whatever is left of its two copies.

use std::cmp::Reverse;

use super::landmarks::{Landmarks, Mark};
use crate::error::{Error, Result};
use crate::format::{
    FIXED_LEN, Header, LINE_ENDS, MAX_HEADER_LEN, MIN_HEADER_LEN, PREFIX_LEN, RANDOM_SAMPLE_LEN,
    TAG_LEN, ZEROS, holds_random, likely_lengths, mend,
};
use crate::io::armor::Decoded;
use crate::io::{Source, Storage, StorageExt, header_at, read_header};

/// Returns the header, the binary form of what follows it, and whether that was armored.
pub(super) fn open_strictly(source: Source) -> Result<(Header, Source, bool)> {
    let stored = source.stored();
    match (read_header(source), stored) {
        (Ok((header, Decoded::Binary(rest))), _) => Ok((header, rest, false)),
        (Ok((header, Decoded::Armored(text))), _) => Ok((header, Source::armor(text), true)),
        (Err(error), Some((storage, _))) => Err(explain_bad_start(error, storage)),
        (Err(error), None) => Err(error),
    }
}

/// Tells a file whose start is overwritten from one that never was an aegisx file.
fn explain_bad_start(error: Error, storage: &dyn Storage) -> Error {
    let is_unexplained = match error {
        Error::NotAegisx(Some(LINE_ENDS)) => return error,
        Error::NotAegisx(None | Some(ZEROS)) => true,
        Error::NotAegisx(_) | Error::EncryptedByOtherTool(_) => false,
        _ => return error,
    };
    let mark = storage.end().and_then(|end| Mark::ending_at(storage, end));
    match (is_unexplained, mark.map(|mark| mark.map(Mark::origin))) {
        // A start that is overwritten or cut off may look like anything.
        (true, Ok(Some(_))) | (_, Ok(Some(..=0))) => Error::DamagedHeader(
            "the file ends as an aegisx file does, but its first bytes are wrong",
        ),
        (true, Err(unreadable)) => unreadable,
        _ => error,
    }
}

/// The headers that may be those of the first file in an input, the likeliest first.
pub(super) struct Candidates {
    pub headers: Vec<Header>,
    pub late_start: Option<LateStart>,
}

/// Where the file of the last candidate seems to start, if something that may be another file comes
/// before it. Only finding this file's own segments in those earlier bytes can show that it is the
/// first file after all.
#[derive(Clone, Copy)]
pub(super) struct LateStart {
    pub offset: u64,
    /// Whether a header or an end mark is left of that other file, and not just ciphertext.
    pub follows_landmark: bool,
}

impl Candidates {
    pub fn find(storage: &dyn Storage, landmarks: &Landmarks) -> Result<Self> {
        let first = header_at(storage, 0);
        let mut sound = Vec::new();
        for &offset in landmarks.magics.iter().filter(|&&offset| offset > 0) {
            match header_at(storage, offset) {
                Err(error) if error.is_damage() || matches!(error, Error::Unsupported(_)) => {}
                header => sound.push((offset, header?)),
            }
        }
        let origin_by_spare = |offset| landmarks.mark_after(offset).map(Mark::origin);
        let error = match first {
            Ok(first) => {
                // The first sector may come from another file, as after an overwrite that was cut
                // short. But a file that starts further on was joined to this one.
                let overwritten =
                    sound.iter().find(|(_, header)| header.prefix() != first.prefix());
                let overwritten = overwritten.filter(|&&(offset, _)| {
                    origin_by_spare(offset).is_some_and(|start| start <= 0)
                });
                let mut headers = with_other_copy(first, &sound);
                headers.extend(overwritten.map(|(_, spare)| spare.clone()));
                return Ok(Self { headers, late_start: None });
            }
            Err(error) if error.is_damage() => error,
            Err(error) => return Err(error),
        };

        let limit = sound.first().map_or(u64::MAX, |&(offset, _)| offset);
        let places = damaged_copies(landmarks, limit);
        let mut headers = remnants(storage, landmarks, places)?;
        let Some((offset, earliest)) = sound.first() else {
            return match (headers.is_empty(), places) {
                (true, [_, None]) => Err(error),
                (true, _) => Err(Error::LostHeaders { next_file: None }),
                (false, _) => Ok(Self { headers, late_start: None }),
            };
        };
        let start = origin_by_spare(*offset).map_or(*offset, |start| start.max(0) as u64);
        let mut is_own = false;
        for place in places.into_iter().flatten() {
            is_own |= earliest.resembles(&storage.bytes_at(place, PREFIX_LEN)?);
        }
        let has_landmark = places[1].is_some() || landmarks.magics.first() == Some(&0);
        // A few bytes inserted in the first header move the start that the spare gives.
        let least =
            if origin_by_spare(*offset).is_some() { MIN_HEADER_LEN + TAG_LEN } else { PREFIX_LEN };
        let follows_landmark =
            !is_own && start >= least as u64 && (has_landmark || !headers.is_empty());
        let is_late = follows_landmark || !is_own && has_ciphertext_before(storage, start)?;
        if !follows_landmark {
            headers.clear();
        }
        headers.extend(with_other_copy(earliest.clone(), &sound));
        Ok(Self {
            headers,
            late_start: is_late.then_some(LateStart { offset: start, follows_landmark }),
        })
    }
}

/// Whether what comes before `end` is long enough for a segment, and some of it may be one.
pub(super) fn has_ciphertext_before(storage: &dyn Storage, end: u64) -> Result<bool> {
    const SAMPLES: u64 = 64;
    const SMALLEST_SEGMENT: u64 = 4096;
    if end < SMALLEST_SEGMENT {
        return Ok(false);
    }
    let latest = end - RANDOM_SAMPLE_LEN as u64;
    for offset in (0..=SAMPLES).map(|sample| latest - latest / SAMPLES * sample) {
        if holds_random(&storage.bytes_at(offset, RANDOM_SAMPLE_LEN)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `header`, and a copy that an interrupted rekey has left different.
fn with_other_copy(header: Header, sound: &[(u64, Header)]) -> Vec<Header> {
    let mut copies = sound.iter().map(|(_, copy)| copy);
    let other = copies.find(|copy| copy.prefix() == header.prefix() && **copy != header).cloned();
    [header].into_iter().chain(other).collect()
}

/// Where the first file's header and spare seem to be, going by the landmarks before `limit`.
fn damaged_copies(landmarks: &Landmarks, limit: u64) -> [Option<u64>; 2] {
    let mut magics = landmarks.magics.iter().copied().filter(|&offset| offset < limit);
    let by_mark = landmarks.marks.first().filter(|mark| mark.end <= limit);
    match (magics.next(), magics.next()) {
        (Some(first), Some(spare)) if first == 0 || by_mark.is_none_or(|mark| mark.end > spare) => {
            [Some(first), Some(spare)]
        }
        (Some(spare @ 1..), _) => [Some(0), Some(spare)],
        _ => [Some(0), by_mark.and_then(|mark| mark.spare())],
    }
}

/// The headers that can be pieced together from the damaged copies at `places`.
fn remnants(
    storage: &dyn Storage,
    landmarks: &Landmarks,
    places: [Option<u64>; 2],
) -> Result<Vec<Header>> {
    let mut lengths: Vec<_> =
        landmarks.marks.iter().take(1).map(|mark| mark.stated.header_len).collect();
    let mut copies = Vec::new();
    for place in places.into_iter().flatten() {
        let bytes = storage.bytes_at(place, MAX_HEADER_LEN)?;
        let declared = bytes.get(FIXED_LEN..).and_then(<[u8]>::first_chunk);
        lengths.extend(declared.map(|&len| u32::from_le_bytes(len) as usize));
        lengths.extend(likely_lengths(&bytes));
        copies.push(bytes);
    }
    // H may be damaged too. It is stated up to three times, and follows from the slots.
    lengths.retain(|len| (MIN_HEADER_LEN..=MAX_HEADER_LEN).contains(len));
    let votes = lengths.clone();
    lengths.sort_by_key(|len| Reverse(votes.iter().filter(|&vote| vote == len).count()));
    lengths.dedup();
    let mut likeliest = Vec::new();
    for len in lengths {
        let cut =
            |copy: &Vec<u8>| copy.iter().copied().chain(std::iter::repeat(0)).take(len).collect();
        let headers = mend(&copies.iter().map(cut).collect::<Vec<_>>());
        if headers.iter().any(|header| !header.is_remnant) {
            return Ok(headers);
        }
        if likeliest.is_empty() {
            likeliest = headers;
        }
    }
    Ok(likeliest)
}
