//! Finds the last segment, which alone proves where the data ends.

use memchr::memmem;

use super::padding::{self, COUNT_LEN};
use super::{Payload, Plaintext};
use crate::error::{Error, Result};
use crate::format::{MAGIC, PREFIX_LEN};
use crate::io::{Storage, StorageExt, armor, trailing_zeros};

/// A tag ends in more zero bytes than this once in 2^64 files.
const MAX_ZEROS_ENDING_TAG: usize = 8;

/// Opens the start of `bytes` as the last segment, with the number `index`, if it is that.
///
/// Its length is not stored, so several are tried. It may end at `expected`, or where the spare
/// header begins. Or the file may break off within the spare's first bytes, and then stop, turn to
/// zeros or give way to another file.
pub(crate) fn last_segment_in(
    payload: &Payload,
    index: u64,
    bytes: &[u8],
    expected: Option<usize>,
) -> Result<Option<Plaintext>> {
    let prefix = payload.header.prefix();
    let starts = [prefix, MAGIC, armor::BEGIN].into_iter();
    let stops = starts.filter_map(|start| memmem::find(bytes, start)).chain([bytes.len()]);
    let ends = stops.flat_map(|stop| {
        let content = stop - trailing_zeros(&[&bytes[..stop]]);
        let near = content.saturating_sub(PREFIX_LEN)..=stop.min(content + MAX_ZEROS_ENDING_TAG);
        near.rev().filter(move |&end| prefix.starts_with(&bytes[end.min(content)..content]))
    });
    for end in expected.into_iter().chain(ends) {
        if end < payload.segment_size().sealed()
            && let Some(last) = payload.try_open(index, &bytes[..end])?
        {
            return Ok(Some(last));
        }
    }
    Ok(None)
}

/// The authentic end of a payload.
#[derive(Clone, Copy, Debug)]
pub(crate) struct End {
    /// The number of the last segment.
    pub index: u64,
    /// Unknown if the file is padded and part of the count of padding zeros is lost.
    pub data_len: Option<u64>,
    /// Whether the file is just as long as this end makes it.
    pub fits_size: bool,
}

impl End {
    /// Tries only the place where a whole file of this size has its last segment.
    pub fn by_size(payload: &Payload, storage: &dyn Storage) -> Result<Option<Self>> {
        let layout = payload.layout();
        let sealed = layout.segment_size.sealed() as u64;
        let Some(len) = layout.payload_len(storage.end()?) else { return Ok(None) };
        let bytes =
            storage.bytes_at(layout.segment_offset(len / sealed), (len % sealed) as usize)?;
        let last = payload.try_open(len / sealed, &bytes)?;
        last.map(|last| Self::in_place(payload, storage, len / sealed, &last, true)).transpose()
    }

    /// Tries that place first, and then searches backwards through any bytes that follow the file.
    pub fn find(payload: &Payload, storage: &dyn Storage) -> Result<Option<Self>> {
        if let Some(end) = Self::by_size(payload, storage)? {
            return Ok(Some(end));
        }
        let layout = payload.layout();
        let sealed = layout.segment_size.sealed();
        let after_header = storage.end()?.saturating_sub(layout.header_len as u64);
        for index in (0..=after_header / sealed as u64).rev() {
            let bytes = storage.bytes_at(layout.segment_offset(index), sealed + PREFIX_LEN)?;
            if let Some(last) = last_segment_in(payload, index, &bytes, None)? {
                return Self::in_place(payload, storage, index, &last, false).map(Some);
            }
            // The end cannot come before the spare header, or before an authentic full segment.
            if memmem::find(&bytes, payload.header.prefix())
                .is_some_and(|spare| spare >= PREFIX_LEN)
                || bytes.len() >= sealed && payload.try_open(index, &bytes[..sealed])?.is_some()
            {
                break;
            }
        }
        Ok(None)
    }

    fn in_place(
        payload: &Payload,
        storage: &dyn Storage,
        index: u64,
        last: &Plaintext,
        fits_size: bool,
    ) -> Result<Self> {
        let data_len = Self::data_len(payload, index, last, |index| {
            let offset = payload.layout().segment_offset(index);
            payload.try_open(index, &storage.bytes_at(offset, payload.segment_size().sealed())?)
        })?;
        Ok(Self { index, data_len, fits_size })
    }

    /// The length of the data, given the last segment. If the count of padding zeros starts in the
    /// segment before the last, `open` is asked for that segment.
    pub fn data_len(
        payload: &Payload,
        index: u64,
        last: &Plaintext,
        open: impl FnOnce(u64) -> Result<Option<Plaintext>>,
    ) -> Result<Option<u64>> {
        let (size, last) = (payload.segment_size(), last.bytes());
        let plaintext_len = size.plain_offset(index) + last.len() as u64;
        if !payload.header.fixed.padded {
            return Ok(Some(plaintext_len));
        }
        let count = match (last.last_chunk(), index.checked_sub(1)) {
            (Some(&count), _) => count,
            (None, None) => return Err(Error::DamagedPadding),
            (None, Some(before)) => {
                let Some(previous) = open(before)? else { return Ok(None) };
                let mut count = [0; COUNT_LEN];
                let (early, late) = count.split_at_mut(COUNT_LEN - last.len());
                early.copy_from_slice(&previous.bytes()[size.plain() - early.len()..]);
                late.copy_from_slice(last);
                count
            }
        };
        padding::data_len(plaintext_len, count).map(Some)
    }
}

/// The error for a file that is `count` bytes too short. `place` says where they are missing.
pub(super) fn missing_bytes(count: u64, place: &str) -> Error {
    let plural = if count == 1 { "" } else { "s" };
    Error::Truncated(format!("the file lacks {count} byte{plural} {place}"))
}
