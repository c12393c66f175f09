//! Recovers every segment of a damaged file that still authenticates.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use super::buffer::Buffer;
use super::ends;
use super::search::{End, content_end};
use super::trim::Trim;
use super::{Payload, Sink, Storage};
use crate::error::{Error, Result};
use crate::format::TAG_LEN;
use crate::sys;

const SECTOR_LEN: u64 = 4096;

/// A range of plaintext that no authentic segment covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Loss {
    pub offset: u64,
    /// Unknown if the end of the file is gone. At the end it rests on the end mark, a mere hint.
    pub len: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Salvaged {
    pub lost: Vec<Loss>,
    /// The file is padded and z is lost, so the output may end in padding.
    pub padding_kept: bool,
    /// Where the file ends, if more than zeros follow it.
    pub ignored_from: Option<u64>,
}

/// Puts each authentic segment from `first` on at its own offset, with zeros in the holes between.
///
/// A segment is looked for in two places: counting on from the header, and counting back from the
/// end. They differ when bytes were dropped or inserted. Time is linear in the size of the file.
pub(crate) fn salvage(
    payload: &Payload,
    storage: &dyn Storage,
    first: u64,
    sink: &mut dyn Sink,
    progress: &mut dyn FnMut(u64),
) -> Result<Salvaged> {
    let (layout, size) = (payload.layout(), payload.segment_size());
    let sealed = size.sealed() as u64;
    let End { last, mark } = End::search(payload, storage)?;
    let data_len = match last.as_ref().map(|last| last.data_len(payload, storage)) {
        None | Some(Err(Error::DamagedPadding)) => None,
        Some(len) => len?,
    };
    // The last segment's number and offset, proven or hinted at.
    let anchor = match (&last, mark) {
        (Some(last), _) => Some((last.index, last.offset)),
        (None, Some((mark, end))) => end
            .checked_sub(mark.payload_len % sealed)
            .map(|offset| (mark.payload_len / sealed, offset)),
        (None, None) => None,
    };
    let fitting = ends::size(storage)?.saturating_sub(layout.header_len as u64) / sealed;
    let from_start = first..last.as_ref().map_or(fitting, |last| last.index.min(fitting));
    let from_end =
        anchor.map_or(0..0, |(index, offset)| index.saturating_sub(offset / sealed)..index);

    let start = size.plain_offset(first);
    let data_end = data_len.unwrap_or(u64::MAX);
    let mut output = Recovered {
        trim: Trim::new(start, 0..data_end, false),
        sink,
        end: start,
        data_end,
        lost: Vec::new(),
    };
    let mut buffer = Buffer::default();
    buffer.grow(size.sealed())?;
    for index in
        from_start.clone().chain(from_end.start.max(from_start.end).max(first)..from_end.end)
    {
        let ahead = from_start.contains(&index).then(|| layout.segment_offset(index));
        let behind = anchor
            .filter(|_| from_end.contains(&index))
            .map(|(last, offset)| offset - (last - index) * sealed);
        for offset in ahead.into_iter().chain(behind.filter(|_| behind != ahead)) {
            storage.fill_at(&mut buffer, offset)?;
            if let Some(plaintext) = payload.cipher.open(index, &mut buffer) {
                output.put(size.plain_offset(index), plaintext)?;
                break;
            }
        }
        progress(size.plain() as u64);
    }

    let file_end = last.as_ref().map(|last| {
        last.offset + (last.plaintext.bytes().len() + TAG_LEN + layout.trailer_len()) as u64
    });
    let ignored_from = match file_end {
        Some(end) if end < ends::size(storage)? && end < content_end(storage)? => Some(end),
        _ => None,
    };
    match last.filter(|last| last.index >= first) {
        Some(last) => output.put(size.plain_offset(last.index), last.plaintext.bytes())?,
        None => {
            let hinted_len = mark.and_then(|(mark, _)| size.plaintext_len(mark.payload_len));
            output.lose_end(hinted_len);
        }
    }
    output.sink.finish()?;
    Ok(Salvaged {
        lost: output.lost,
        ignored_from,
        padding_kept: payload.header.fixed.padded && data_len.is_none(),
    })
}

struct Recovered<'a> {
    trim: Trim,
    sink: &'a mut dyn Sink,
    /// The offset after the last authentic byte.
    end: u64,
    /// Where the padding starts. A hole in it loses nothing.
    data_end: u64,
    lost: Vec<Loss>,
}

impl Recovered<'_> {
    fn put(&mut self, offset: u64, plaintext: &[u8]) -> Result<()> {
        let hole = offset.min(self.data_end).saturating_sub(self.end);
        if hole > 0 {
            self.lost.push(Loss { offset: self.end, len: Some(hole) });
        }
        self.trim.put_zeros(offset - self.end, self.sink)?;
        self.end = offset + plaintext.len() as u64;
        self.trim.put(&[plaintext], self.sink)
    }

    /// The output stops here: no tag vouches for how much more there was.
    fn lose_end(&mut self, hinted_len: Option<u64>) {
        self.lost.push(Loss {
            offset: self.end,
            len: hinted_len.and_then(|len| len.checked_sub(self.end)),
        });
    }
}

/// Reads unreadable sectors as zeros, which makes them damage like any other.
pub(crate) struct Tolerant<'a> {
    storage: &'a (dyn Storage + Sync),
    met_bad_sector: AtomicBool,
}

impl<'a> Tolerant<'a> {
    pub fn new(storage: &'a (dyn Storage + Sync)) -> Self {
        Self { storage, met_bad_sector: AtomicBool::new(false) }
    }

    pub fn met_bad_sector(&self) -> bool {
        self.met_bad_sector.load(Ordering::Relaxed)
    }
}

impl Storage for Tolerant<'_> {
    fn size(&self) -> io::Result<u64> {
        self.storage.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.storage.read_at(buffer, offset) {
            Err(error) if sys::is_media_error(&error) => {}
            result => return result,
        }
        let in_sector = (SECTOR_LEN - offset % SECTOR_LEN).min(self.size()?.saturating_sub(offset));
        let len = buffer.len().min(in_sector as usize);
        match self.storage.read_at(&mut buffer[..len], offset) {
            Err(error) if sys::is_media_error(&error) => {
                self.met_bad_sector.store(true, Ordering::Relaxed);
                buffer[..len].fill(0);
                Ok(len)
            }
            result => result,
        }
    }
}
