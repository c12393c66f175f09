//! Searches a damaged file for its end.

use std::ops::Range;

use memchr::memmem;

use super::ends::{self, LastSegment};
use super::{Payload, Storage, padding};
use crate::error::Result;
use crate::format::{END_MARK_LEN, END_SIGNATURE, EndMark, PREFIX_LEN};

const WINDOW_LEN: u64 = 1 << 20;
/// A search gives up after this many false leads, which keeps it linear on a crafted file.
const MAX_FALSE_LEADS: usize = 64;
/// A tag ends in more zero bytes than this once in 2^64 files.
const MAX_ZEROS_ENDING_TAG: u64 = 8;

/// What is left of a file's end.
pub(super) struct End {
    pub last: Option<LastSegment>,
    /// An end mark for a header of this length, and where the payload ends if it is true.
    pub mark: Option<(EndMark, u64)>,
}

impl End {
    /// Looks back from the end of the file, as far as it must.
    pub fn search(payload: &Payload, storage: &dyn Storage) -> Result<Self> {
        if let Some(last) = LastSegment::by_size(payload, storage)? {
            return Ok(Self { last: Some(last), mark: None });
        }
        let (layout, size) = (payload.layout(), ends::size(storage)?);
        let header_len = layout.header_len as u64;
        // The end cannot come before an authentic full segment.
        let reached_payload = |offset: u64| {
            let index =
                offset.saturating_sub(header_len).div_ceil(layout.segment_size.sealed() as u64);
            Ok(layout.segment_offset(index) < offset + WINDOW_LEN
                && is_in_place(payload, storage, index)?)
        };
        // A payload that ends at `end` and has lost or gained nothing.
        let unshifted = |end: u64| match end.checked_sub(header_len) {
            Some(payload_len) if end <= size => {
                LastSegment::ending_at(payload, storage, end, payload_len)
            }
            _ => Ok(None),
        };
        let mut mark = None;
        // The same, or a payload of the length that the end mark's place states, even if the rest
        // of that mark is gone.
        let mut before_spare = |spare: u64| {
            let mut stated = [0; 8];
            if spare + header_len + 8 <= size {
                storage.fill_at(&mut stated, spare + header_len)?;
            }
            let payload_len = u64::from_le_bytes(stated).min(i64::MAX as u64);
            if spare + layout.trailer_len() as u64 <= size {
                let found = EndMark::parse(&storage.bytes_at(spare + header_len, END_MARK_LEN)?);
                mark = mark.or(found.map(|found| (found, spare)));
            }
            match LastSegment::ending_at(payload, storage, spare, payload_len)? {
                None => unshifted(header_len + payload_len)?
                    .map_or_else(|| unshifted(spare), |last| Ok(Some(last))),
                last => Ok(last),
            }
        };

        // The last 8 bytes of an end mark are known, and stand H + 8 bytes after the spare's start.
        let signature = [&(header_len as u32).to_le_bytes()[..], END_SIGNATURE].concat();
        let by_mark = |found| before_spare(found - 8 - header_len);
        let mut last =
            find_last_match(storage, header_len + 8..size, &signature, by_mark, reached_payload)?;
        if last.is_none() {
            last = find_last_match(
                storage,
                1..size,
                payload.header.prefix(),
                before_spare,
                reached_payload,
            )?;
        }
        if last.is_none() {
            // The file may stop, or turn to zeros, within the spare's first bytes or the tag's last.
            let content_end = content_end(storage)?;
            let ends =
                content_end.saturating_sub(PREFIX_LEN as u64)..content_end + MAX_ZEROS_ENDING_TAG;
            last = ends.map(unshifted).find_map(Result::transpose).transpose()?;
        }
        Ok(Self { last, mark })
    }
}

/// Whether anything at the start or the end of the file was sealed under this header.
pub(crate) fn is_own_header(payload: &Payload, storage: &dyn Storage) -> Result<bool> {
    Ok(is_in_place(payload, storage, 0)?
        || is_in_place(payload, storage, 1)?
        || End::search(payload, storage)?.last.is_some())
}

/// Whether full segment `index` is authentic, and where the header puts it.
fn is_in_place(payload: &Payload, storage: &dyn Storage, index: u64) -> Result<bool> {
    let (start, len) = (payload.layout().segment_offset(index), payload.segment_size().sealed());
    Ok(start + len as u64 <= ends::size(storage)?
        && payload.try_open(index, &storage.bytes_at(start, len)?)?.is_some())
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
pub(super) fn find_last_match<T>(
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
pub(super) fn content_end(storage: &dyn Storage) -> Result<u64> {
    for window in windows_back(0..ends::size(storage)?) {
        let bytes = storage.bytes_at(window.start, (window.end - window.start) as usize)?;
        let zeros = padding::trailing_zeros(&[&bytes]);
        if zeros < bytes.len() {
            return Ok(window.end - zeros as u64);
        }
    }
    Ok(0)
}
