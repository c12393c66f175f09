//! Finds the spare header and the last segment in a file that can be read anywhere.

use std::ops::Range;

use memchr::memmem;

use super::padding::{self, COUNT_LEN};
use super::payload::{Payload, Plaintext};
use super::{Storage, tail};
use crate::error::{Error, Result};
use crate::format::{END_MARK_LEN, END_SIGNATURE, EndMark, Header, MAGIC, PREFIX_LEN, TAG_LEN};

const WINDOW_LEN: u64 = 1 << 20;
/// A search gives up after this many false leads, which keeps it linear on a crafted file.
const MAX_FALSE_LEADS: usize = 64;

/// The last segment of a file, authenticated.
pub(super) struct LastSegment {
    pub index: u64,
    /// Where it lies. After a gap or an insertion, that is not where its index would put it.
    pub offset: u64,
    pub plaintext: Plaintext,
}

impl LastSegment {
    /// Tries the last segment of a payload of `payload_len` bytes that ends at `end`.
    pub fn ending_at(
        payload: &Payload,
        storage: &dyn Storage,
        end: u64,
        payload_len: u64,
    ) -> Result<Option<Self>> {
        let sealed = payload.segment_size().sealed() as u64;
        let (index, len) = (payload_len / sealed, payload_len % sealed);
        let Some(offset) = end.checked_sub(len) else {
            return Ok(None);
        };
        let plaintext = payload.try_open(index, &storage.bytes_at(offset, len as usize)?)?;
        Ok(plaintext.map(|plaintext| Self { index, offset, plaintext }))
    }

    /// Tries the place where a whole file of this size has it.
    pub fn by_size(payload: &Payload, storage: &dyn Storage) -> Result<Option<Self>> {
        let layout = payload.layout();
        match layout.payload_len(size(storage)?) {
            Some(len) => Self::ending_at(payload, storage, layout.header_len as u64 + len, len),
            None => Ok(None),
        }
    }

    /// The length of the data, unless the file is padded and part of z is lost.
    pub fn data_len(&self, payload: &Payload, storage: &dyn Storage) -> Result<Option<u64>> {
        let size = payload.segment_size();
        let last = self.plaintext.bytes();
        let plaintext_len = size.plain_offset(self.index) + last.len() as u64;
        if !payload.header.fixed.padded {
            return Ok(Some(plaintext_len));
        }
        let count = match (last.last_chunk(), self.index.checked_sub(1)) {
            (Some(&count), _) => count,
            (None, None) => return Err(Error::DamagedPadding),
            (None, Some(index)) => {
                let sealed = self
                    .offset
                    .checked_sub(size.sealed() as u64)
                    .map(|offset| storage.bytes_at(offset, size.sealed()));
                let Some(previous) =
                    payload.try_open(index, &sealed.transpose()?.unwrap_or_default())?
                else {
                    return Ok(None);
                };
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

/// The authentic length of the data, if the end of the file is in its place.
pub(super) fn data_len(payload: &Payload, storage: &dyn Storage) -> Result<Option<u64>> {
    LastSegment::by_size(payload, storage)?.map_or(Ok(None), |last| last.data_len(payload, storage))
}

/// Why [`LastSegment::by_size`] found nothing.
pub(super) fn explain_bad_end(payload: &Payload, storage: &dyn Storage) -> Error {
    let explain = || {
        let (layout, size) = (payload.layout(), size(storage)?);
        let index = layout.payload_len(size).unwrap_or(0) / layout.segment_size.sealed() as u64;
        let offset = layout.segment_offset(index).min(size);
        let bytes = storage.bytes_at(offset, (size - offset) as usize)?;
        tail::open(payload, index, &bytes, &mut |_, _| Ok(())).and(Err(Error::DamagedPadding))
    };
    explain().unwrap_or_else(|error: Error| error)
}

pub(super) fn size(storage: &dyn Storage) -> Result<u64> {
    storage.size().map_err(Error::reading)
}

/// The header at `offset`.
pub(super) fn header_at(storage: &dyn Storage, offset: u64) -> Result<Header> {
    let available = size(storage)?.saturating_sub(offset);
    let read = |len: usize| storage.bytes_at(offset, available.min(len as u64) as usize);
    Header::parse(&read(Header::declared_len(&read(PREFIX_LEN)?)?)?)
}

/// The spare header, if it is sound and stands where a whole file has it.
pub(crate) fn spare_header(storage: &dyn Storage) -> Result<Option<Header>> {
    let size = size(storage)?;
    let Some(mark_offset) = size.checked_sub(END_MARK_LEN as u64) else {
        return Ok(None);
    };
    let mark = EndMark::parse(&storage.bytes_at(mark_offset, END_MARK_LEN)?);
    match mark.and_then(|mark| mark_offset.checked_sub(mark.header_len as u64)) {
        Some(offset) => sound(header_at(storage, offset)),
        None => Ok(None),
    }
}

/// The distinct header copies whose checksums hold, the first header first. With `search`, the
/// spare is found wherever it lies, if it is needed.
pub(crate) fn header_copies(storage: &dyn Storage, search: bool) -> Result<Vec<Header>> {
    let first = header_at(storage, 0);
    let mut spare = spare_header(storage)?;
    match first {
        Ok(first) => {
            let spare = spare.filter(|spare| *spare != first && spare.prefix() == first.prefix());
            Ok([first].into_iter().chain(spare).collect())
        }
        Err(error) if error.is_damage() => {
            if spare.is_none() && search {
                spare = find_last_match(
                    storage,
                    1..size(storage)?,
                    MAGIC,
                    |offset| sound(header_at(storage, offset)),
                    |_| Ok(false),
                )?;
            }
            Ok(vec![spare.ok_or(error)?])
        }
        Err(error) => Err(error),
    }
}

fn sound(header: Result<Header>) -> Result<Option<Header>> {
    match header {
        Err(error) if error.is_damage() || matches!(error, Error::Unsupported(_)) => Ok(None),
        header => header.map(Some),
    }
}

/// What is left of a file's end.
#[derive(Default)]
pub(super) struct End {
    pub last: Option<LastSegment>,
    /// An end mark for a header of this length, and where the payload ends if it is true.
    pub mark: Option<(EndMark, u64)>,
}

impl End {
    /// Looks back from the end of a damaged file, as far as it must.
    pub fn search(payload: &Payload, storage: &dyn Storage) -> Result<Self> {
        if let Some(last) = LastSegment::by_size(payload, storage)? {
            return Ok(Self { last: Some(last), mark: None });
        }
        let (layout, size) = (payload.layout(), size(storage)?);
        let header_len = layout.header_len as u64;
        let sealed = layout.segment_size.sealed();
        let mut end = Self::default();
        // The end cannot come before an authentic full segment.
        let reached_payload = |offset: u64| {
            let index = offset.saturating_sub(header_len).div_ceil(sealed as u64);
            let start = layout.segment_offset(index);
            let fits = start < offset + WINDOW_LEN && start + sealed as u64 <= size;
            Ok(fits && payload.try_open(index, &storage.bytes_at(start, sealed)?)?.is_some())
        };

        let signature = [&(header_len as u32).to_le_bytes()[..], END_SIGNATURE].concat();
        let by_mark = |found: u64| {
            let mark_offset = found - 8;
            let Some(mark) = EndMark::parse(&storage.bytes_at(mark_offset, END_MARK_LEN)?) else {
                return Ok(None);
            };
            end.mark.get_or_insert((mark, mark_offset - header_len));
            LastSegment::ending_at(payload, storage, mark_offset - header_len, mark.payload_len)
        };
        end.last =
            find_last_match(storage, header_len + 8..size, &signature, by_mark, reached_payload)?;

        let ending_at = |offset: u64| match offset.checked_sub(header_len) {
            Some(payload_len) if offset <= size => {
                LastSegment::ending_at(payload, storage, offset, payload_len)
            }
            _ => Ok(None),
        };
        if end.last.is_none() {
            end.last = find_last_match(
                storage,
                header_len..size,
                payload.header.prefix(),
                ending_at,
                reached_payload,
            )?;
        }
        if end.last.is_none() {
            // The file may stop, or turn to zeros, within the spare's first bytes or the tag's last.
            let content_end = content_end(storage)?;
            for offset in
                content_end.saturating_sub(PREFIX_LEN as u64)..content_end + TAG_LEN as u64 / 4
            {
                end.last = ending_at(offset)?;
                if end.last.is_some() {
                    break;
                }
            }
        }
        Ok(end)
    }
}

/// Windows of `range`, the last one first.
fn windows_back(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let window = move |end: u64| {
        (end > range.start).then(|| end.saturating_sub(WINDOW_LEN).max(range.start)..end)
    };
    std::iter::successors(window(range.end), move |previous| window(previous.start))
}

/// Offers each place in `range` where `needle` stands to `accept`, from the last one back, until
/// one is accepted or `far_enough` says so of the offset reached.
fn find_last_match<T>(
    storage: &dyn Storage,
    range: Range<u64>,
    needle: &[u8],
    mut accept: impl FnMut(u64) -> Result<Option<T>>,
    far_enough: impl Fn(u64) -> Result<bool>,
) -> Result<Option<T>> {
    let mut leads = 0;
    for window in windows_back(range.clone()) {
        let end = range.end.min(window.end + needle.len() as u64 - 1);
        let bytes = storage.bytes_at(window.start, (end - window.start) as usize)?;
        // The forward search is the one with vector code.
        let offsets: Vec<_> = memmem::find_iter(&bytes, needle).collect();
        for offset in offsets.into_iter().rev() {
            leads += 1;
            match accept(window.start + offset as u64)? {
                None if leads < MAX_FALSE_LEADS => {}
                found => return Ok(found),
            }
        }
        if far_enough(window.start)? {
            break;
        }
    }
    Ok(None)
}

/// The offset after the last byte that is not zero.
fn content_end(storage: &dyn Storage) -> Result<u64> {
    for window in windows_back(0..size(storage)?) {
        let bytes = storage.bytes_at(window.start, (window.end - window.start) as usize)?;
        let zeros = padding::trailing_zeros(&[&bytes]);
        if zeros < bytes.len() {
            return Ok(window.end - zeros as u64);
        }
    }
    Ok(0)
}
