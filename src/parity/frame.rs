//! Finds the payload in a damaged file, and what is left of the headers and the end mark around it.

use super::Parity;
use super::blocks::{Blocks, holds};
use crate::error::{Error, Result};
use crate::format::{
    CHECKSUM_LEN, END_MARK_LEN, EndMark, Header, MAX_HEADER_LEN, MIN_HEADER_LEN, PREFIX_LEN,
    checksum, mend,
};
use crate::io::{SharedStorage, Storage, StorageExt, Tolerant, zeroed};

/// How many blocks are tried to tell where the payload of a file with no header starts.
const PROBES: usize = 32;

#[derive(Debug)]
pub(super) struct Frame {
    pub size: u64,
    /// The length of the file's own header. After a rekey, that of the saved header may differ.
    pub payload_start: u64,
    /// Nothing, if both copies of the header are lost.
    pub ends: Option<Ends>,
    /// Whether the first header, the spare header and the end mark are intact.
    pub has_first: bool,
    pub has_spare: bool,
    pub has_mark: bool,
    /// Whether bytes were taken out or put in, so that some of the payload is not at its offset.
    pub is_shifted: bool,
}

/// What belongs before and after the payload.
#[derive(Debug)]
pub(super) struct Ends {
    pub header: Header,
    /// The spare header and the end mark. A spare whose checksum holds stays as it is, even if it
    /// differs from `header`.
    pub trailer: Vec<u8>,
}

impl Ends {
    pub fn of(header: Header, payload_len: u64) -> Self {
        Self { trailer: header.trailer(payload_len), header }
    }

    pub fn spare(&self) -> &[u8] {
        &self.trailer[..self.header.len()]
    }
}

impl Frame {
    pub fn find(file: &SharedStorage, parity: &Parity) -> Result<Self> {
        let (readable, size) = (Tolerant::new(file), file.end()?);
        let payload_len = parity.descriptor.payload_len;
        let last_bytes =
            readable.bytes_at(size.saturating_sub(END_MARK_LEN as u64), END_MARK_LEN)?;
        let last_mark = EndMark::parse(&last_bytes);
        let mark = last_mark.filter(|mark| mark.payload_len == payload_len);
        let lengths = likely_lengths(&readable, size, mark, parity)?;
        let header = match summed_at(&readable, 0)? {
            Some(first) => Some(Header::parse(&first)?),
            None => without_first(&readable, size, last_mark, &lengths, payload_len)?,
        };
        if header.as_ref().is_some_and(|header| header.fixed != parity.descriptor.fixed) {
            return Err(Error::ForeignParity);
        }
        if last_mark.is_some_and(|last| last.file_len() == size && mark.is_none()) {
            return Err(Error::UnusableParity("it states another length than the file does"));
        }
        let mut frame = Self {
            size,
            payload_start: 0,
            ends: None,
            has_first: false,
            has_spare: false,
            has_mark: false,
            is_shifted: false,
        };
        let Some(header) = header else {
            frame.payload_start = best_start(file, size, &lengths, parity)?;
            return Ok(frame);
        };

        let (len, mut ends) = (header.len(), Ends::of(header, payload_len));
        let spare_offset = len as u64 + payload_len;
        if summed_at(&readable, spare_offset)?.is_some() {
            let spare = readable.bytes_at(spare_offset, len)?;
            ends.trailer[..spare.len()].copy_from_slice(&spare);
        }
        frame.payload_start = len as u64;
        frame.has_first = holds(file, 0, ends.header.bytes())?;
        frame.has_spare = holds(file, spare_offset, ends.spare())?;
        frame.has_mark = holds(file, spare_offset + len as u64, &ends.trailer[len..])?;
        let whole_len = spare_offset + ends.trailer.len() as u64;
        frame.is_shifted = !(frame.has_spare || frame.has_mark)
            && (size > whole_len || size < whole_len && mark.is_some());
        frame.ends = Some(ends);
        Ok(frame)
    }
}

/// The header at `offset`, if its checksum holds.
fn summed_at(file: &dyn Storage, offset: u64) -> Result<Option<Vec<u8>>> {
    let Ok(len) = Header::declared_len(&file.bytes_at(offset, PREFIX_LEN)?) else {
        return Ok(None);
    };
    let bytes = file.bytes_at(offset, len)?;
    let split = bytes.split_at_checked(len - CHECKSUM_LEN);
    Ok(split.is_some_and(|(summed, sum)| checksum(summed) == sum).then_some(bytes))
}

/// How long the header may be, going by the end mark, the saved header, the file's size, and what
/// is left of the first header.
fn likely_lengths(
    file: &dyn Storage,
    size: u64,
    mark: Option<EndMark>,
    parity: &Parity,
) -> Result<Vec<usize>> {
    let both = size.checked_sub(parity.descriptor.payload_len + END_MARK_LEN as u64);
    let lengths = [
        mark.map(|mark| mark.header_len),
        Some(parity.descriptor.header_len),
        both.and_then(|both| usize::try_from(both / 2).ok()),
        Header::declared_len(&file.bytes_at(0, PREFIX_LEN)?).ok(),
    ];
    let is_possible = |len: &usize| (MIN_HEADER_LEN..=MAX_HEADER_LEN).contains(len);
    Ok(lengths.into_iter().flatten().filter(is_possible).collect())
}

/// For a file whose first header is damaged: the spare, or else a header that the two damaged
/// copies add up to.
fn without_first(
    file: &dyn Storage,
    size: u64,
    last_mark: Option<EndMark>,
    lengths: &[usize],
    payload_len: u64,
) -> Result<Option<Header>> {
    let by_mark =
        last_mark.and_then(|mark| size.checked_sub((mark.header_len + END_MARK_LEN) as u64));
    for offset in lengths.iter().map(|&len| len as u64 + payload_len).chain(by_mark) {
        if let Some(spare) = summed_at(file, offset)? {
            return Header::parse(&spare).map(Some);
        }
    }
    for &len in lengths {
        let copies = [file.bytes_at(0, len)?, file.bytes_at(len as u64 + payload_len, len)?];
        if copies.iter().all(|copy| copy.len() == len)
            && let Some(header) = mend(&copies).into_iter().find(|header| !header.is_remnant)
        {
            return Ok(Some(header));
        }
    }
    Ok(None)
}

/// Where the payload starts in a file with no header: at whichever of the header's possible
/// `lengths` the most blocks match their checksums.
fn best_start(file: &SharedStorage, size: u64, lengths: &[usize], parity: &Parity) -> Result<u64> {
    let (shape, len) = (parity.descriptor.shape, parity.descriptor.payload_len);
    let (table, mut block) = (parity.table(0)?.unwrap_or_default(), zeroed(shape.block_len)?);
    let mut best = None;
    for start in lengths.iter().map(|&len| len as u64) {
        let payload = Blocks { storage: file, size, start, len, block_len: shape.block_len };
        let mut matches = 0;
        for (index, &sum) in
            table.iter().enumerate().take(shape.data).step_by(shape.data.div_ceil(PROBES))
        {
            matches += u32::from(
                payload.read_summed(shape.block_of(0, index), &mut block)? == [Some(sum)],
            );
        }
        best = best.filter(|&(most, _)| most >= matches).or(Some((matches, start)));
    }
    Ok(best.map_or(parity.descriptor.header_len as u64, |(_, start)| start))
}
