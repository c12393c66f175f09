//! Adds pax records to headers that have been written already, which is how they carry the index.

use tar::Header;

use super::block::{BLOCK, padded};
use super::notes::{CARRIER, INCOMPLETE, INCREMENTAL};
use super::pax;
use super::write::{END, append_header};
use crate::error::Result;
use crate::io::Buffer;

pub(crate) fn push_comment(records: &mut Vec<u8>, comment: &[u8]) {
    pax::push(records, "comment", comment);
}

/// The length of the pax records in `entry`, which starts with what `write_headers` wrote.
pub(crate) fn records_len(entry: &[u8]) -> usize {
    Header::from_byte_slice(&entry[..BLOCK]).entry_size().unwrap_or(0) as usize
}

/// Appends `entry` to `output`, with more `records` after its own.
pub(crate) fn append_with_records(output: &mut Buffer, entry: &[u8], records: &[u8]) -> Result<()> {
    let own_len = records_len(entry);
    let len = own_len + records.len();
    let mut extension = Header::from_byte_slice(&entry[..BLOCK]).clone();
    extension.set_size(len as u64);
    append_header(output, extension, b"")?;
    output.append(&entry[BLOCK..][..own_len])?;
    output.append(records)?;
    output.append(&END[..len.wrapping_neg() % BLOCK])?;
    output.append(&entry[BLOCK + padded(own_len as u64) as usize..])
}

/// The headers of a folder once more, marked as being no member.
pub(crate) fn as_index_carrier(folder: &[u8]) -> Result<Buffer> {
    with_comment(folder, CARRIER)
}

/// The first entry of an incremental archive, marked as such.
pub(crate) fn as_start_of_incremental(entry: &[u8]) -> Result<Buffer> {
    with_comment(entry, INCREMENTAL)
}

/// An entry at the end of a night that lacks files, marked so for readers that have no index.
pub(crate) fn as_end_of_incomplete(entry: &[u8]) -> Result<Buffer> {
    with_comment(entry, INCOMPLETE)
}

fn with_comment(entry: &[u8], comment: &[u8]) -> Result<Buffer> {
    let (mut record, mut longer) = (Vec::new(), Buffer::default());
    push_comment(&mut record, comment);
    append_with_records(&mut longer, entry, &record).map(|()| longer)
}
