//! Finds the spare header and the last segment in a file that can be read anywhere.

use super::padding::{self, COUNT_LEN};
use super::payload::{Payload, Plaintext};
use super::search::find_last_match;
use super::{Storage, tail};
use crate::error::{Error, Result};
use crate::format::{END_MARK_LEN, EndMark, Header, MAGIC, PREFIX_LEN};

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
/// spare is found wherever it lies, if it is needed, and need not match the first header.
pub(crate) fn header_copies(storage: &dyn Storage, search: bool) -> Result<Vec<Header>> {
    let first = header_at(storage, 0);
    let mut spare = spare_header(storage)?;
    match first {
        Ok(first) => {
            let spare = spare
                .filter(|spare| *spare != first && (search || spare.prefix() == first.prefix()));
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
