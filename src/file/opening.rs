//! Opens a header: strictly, from the start of a file, or from whatever is left of its two copies.

use std::cmp::Reverse;
use std::io::Read;

use super::landmarks::{Landmarks, Mark};
use crate::error::{Error, Result};
use crate::format::{
    FIXED_LEN, Header, MAX_HEADER_LEN, MIN_HEADER_LEN, PREFIX_LEN, ZEROS, likely_lengths, mend,
};
use crate::io::armor::Decoded;
use crate::io::{Storage, StorageExt, fill, zeroed};

/// Takes off any armor and reads the header, and not one byte more of a binary file.
pub(crate) fn read_header<R: Read>(input: R) -> Result<(Header, Decoded<R>)> {
    let (prefix, mut input) = Decoded::new(input)?;
    let header = header_from(&prefix, |rest| fill(&mut input, rest))?;
    Ok((header, input))
}

fn header_at(storage: &dyn Storage, offset: u64) -> Result<Header> {
    header_from(&storage.bytes_at(offset, PREFIX_LEN)?, |rest| {
        let start = offset + PREFIX_LEN as u64;
        let len = storage.end()?.saturating_sub(start).min(rest.len() as u64) as usize;
        storage.fill_at(&mut rest[..len], start).map(|()| len)
    })
}

fn header_from(prefix: &[u8], read: impl FnOnce(&mut [u8]) -> Result<usize>) -> Result<Header> {
    let mut bytes = zeroed(Header::declared_len(prefix)?)?;
    bytes[..PREFIX_LEN].copy_from_slice(prefix);
    let len = PREFIX_LEN + read(&mut bytes[PREFIX_LEN..])?;
    Header::parse(&bytes[..len])
}

/// Tells a file whose start is overwritten from one that never was an aegisx file.
pub(super) fn explain_bad_start(error: Error, storage: &dyn Storage) -> Error {
    let ends_with_mark = || Ok::<_, Error>(Mark::ending_at(storage, storage.end()?)?.is_some());
    match error {
        Error::NotAegisx(None | Some(ZEROS)) => match ends_with_mark() {
            Ok(true) => Error::DamagedHeader(
                "the file ends as an aegisx file does, but its first bytes are wrong",
            ),
            Ok(false) => error,
            Err(unreadable) => unreadable,
        },
        _ => error,
    }
}

/// The headers that may be those of the first file in an input, the likeliest first.
pub(super) struct Candidates {
    pub headers: Vec<Header>,
    /// Where the next file starts, if the headers are remnants.
    pub next_file: Option<u64>,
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
                return Ok(Self { headers, next_file: None });
            }
            Err(error) if error.is_damage() => error,
            Err(error) => return Err(error),
        };

        let earliest = sound.first();
        let start = earliest.map(|&(offset, _)| origin_by_spare(offset).unwrap_or(offset.into()));
        let limit = earliest.map_or(u64::MAX, |&(offset, _)| offset);
        let places = damaged_copies(landmarks, limit);
        let remnants = remnants(storage, landmarks, places)?;
        if let Some((_, header)) = earliest {
            let has_landmark = |place| landmarks.magics.contains(&place) || place > 0;
            let mut follows_another = remnants.iter().any(|other| !header.resembles(other.bytes()));
            for place in places.into_iter().flatten() {
                let is_own = header.resembles(&storage.bytes_at(place, PREFIX_LEN)?);
                follows_another = !is_own && (follows_another || has_landmark(place));
                if is_own {
                    break;
                }
            }
            if start <= Some(0) || !follows_another {
                return Ok(Self {
                    headers: with_other_copy(header.clone(), &sound),
                    next_file: None,
                });
            }
        }
        let next_file = start.map(|start| start as u64);
        match (remnants.is_empty(), next_file, places) {
            (true, None, [_, None]) => Err(error),
            (true, ..) => Err(Error::LostHeaders { next_file }),
            (false, ..) => Ok(Self { headers: remnants, next_file }),
        }
    }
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
