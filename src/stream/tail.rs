//! The end of a file as a streaming reader meets it: the last segment and the trailer, or an
//! explanation of what is there instead.

use super::payload::{Payload, Plaintext};
use crate::error::{Error, Result};
use crate::format::{EndMark, PREFIX_LEN, TAG_LEN};

/// Whether the header and its spare agree. They differ after an interrupted `rekey`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Copies {
    Same,
    Different,
}

/// Opens `tail`, the input from segment `index` to its end. Each authentic segment goes to
/// `release`, with whether it is the last.
pub(super) fn open(
    payload: &Payload,
    mut index: u64,
    mut tail: &[u8],
    release: &mut dyn FnMut(&[u8], bool) -> Result<()>,
) -> Result<Copies> {
    let sealed_len = payload.segment_size().sealed();
    let trailer_len = payload.layout().trailer_len();
    loop {
        let expected = tail.len().checked_sub(trailer_len);
        if let Some(last) = find_last(payload, index, tail, expected)? {
            release(last.bytes(), true)?;
            return check_trailer(payload, index, last.bytes().len() + TAG_LEN, tail);
        }
        // In a file that was cut, what was held back for the trailer may be more segments.
        let full = tail.get(..sealed_len).map(|sealed| payload.try_open(index, sealed));
        let Some(segment) = full.transpose()?.flatten() else {
            return Err(explain_missing_last(payload, index, tail));
        };
        release(segment.bytes(), false)?;
        (index, tail) = (index + 1, &tail[sealed_len..]);
    }
}

/// For `sealed`, which more than a trailer's worth of bytes follow and which is not full segment
/// `index`: the last segment, if extra bytes after the file made it look full. Else it is damaged.
pub(super) fn early_last(payload: &Payload, index: u64, sealed: &[u8]) -> Result<Plaintext> {
    find_last(payload, index, sealed, None)?.ok_or_else(|| payload.damaged(index))
}

/// The last segment, if `bytes` start with it. It may end at `expected`, where the spare header
/// begins, or where the bytes end with a part of that beginning.
pub(super) fn find_last(
    payload: &Payload,
    index: u64,
    bytes: &[u8],
    expected: Option<usize>,
) -> Result<Option<Plaintext>> {
    let prefix = payload.header.prefix();
    let spare = std::iter::once_with(|| memchr::memmem::find(bytes, prefix)).flatten();
    let cut_spare = (bytes.len().saturating_sub(PREFIX_LEN - 1)..=bytes.len())
        .filter(|&end| prefix.starts_with(&bytes[end..]));
    for end in expected.into_iter().chain(spare).chain(cut_spare) {
        if end < payload.segment_size().sealed()
            && let Some(last) = payload.try_open(index, &bytes[..end])?
        {
            return Ok(Some(last));
        }
    }
    Ok(None)
}

fn check_trailer(payload: &Payload, index: u64, last_len: usize, tail: &[u8]) -> Result<Copies> {
    let trailer = &tail[last_len..];
    let layout = payload.layout();
    if trailer.len() < layout.trailer_len() {
        return Err(Error::Truncated(missing(
            (layout.trailer_len() - trailer.len()) as u64,
            "from its end",
        )));
    }
    let (spare, rest) = trailer.split_at(layout.header_len);
    let copies = if spare == payload.header.bytes() {
        Copies::Same
    } else {
        payload.header_copy(spare).ok_or(Error::DamagedTrailer("spare header"))?;
        Copies::Different
    };
    let mark = true_mark(payload, index, last_len).to_bytes();
    match rest.strip_prefix(&mark) {
        Some([]) => Ok(copies),
        Some(_) => Err(Error::TrailingBytes),
        None => Err(Error::DamagedTrailer("end mark")),
    }
}

fn explain_missing_last(payload: &Payload, index: u64, tail: &[u8]) -> Error {
    let layout = payload.layout();
    let file_len = layout.segment_offset(index) + tail.len() as u64;
    match EndMark::parse(tail).filter(|mark| mark.header_len == layout.header_len) {
        Some(mark) if mark.file_len() > file_len => {
            Error::Truncated(missing(mark.file_len() - file_len, "before its end mark"))
        }
        Some(_) => payload.damaged(index),
        // The spare is there, so the file got this far.
        None if memchr::memmem::find(tail, payload.header.prefix()).is_some() => {
            payload.damaged(index)
        }
        None if tail.ends_with(&[0; 64]) => {
            Error::Truncated("the file ends in zeros, which replace or follow its end".into())
        }
        None => Error::Truncated(format!(
            "the file stops after {file_len} bytes, with no last segment or end mark"
        )),
    }
}

fn true_mark(payload: &Payload, last_index: u64, last_len: usize) -> EndMark {
    let layout = payload.layout();
    let payload_len =
        layout.segment_offset(last_index) - layout.header_len as u64 + last_len as u64;
    EndMark { payload_len, header_len: layout.header_len }
}

fn missing(count: u64, place: &str) -> String {
    format!("the file lacks {count} byte{} {place}", if count == 1 { "" } else { "s" })
}
