//! Makes a parity file.

use super::blocks::{Blocks, find_fill};
use super::checksum::checksum;
use super::code::Encoder;
use super::descriptor::Descriptor;
use super::shape::Shape;
use super::{Parity, table};
use crate::error::{Error, Result};
use crate::file::{Completeness, EncryptedFile};
use crate::format::Header;
use crate::io::{SharedStorage, Sink, Source, Storage, StorageExt, zeroed};
use crate::work;

impl Parity<'_> {
    /// Writes `percent` of parity for the encrypted `file`, on up to `threads` threads, and finishes
    /// `sink`. `progress` is told how many bytes of the file are done so far.
    ///
    /// Parity preserves the file as it is now. With no key, only wiped stretches and the framing can
    /// be seen to be wrong, so [verify](crate::UnlockedFile::verify) it first where that is possible.
    ///
    /// # Errors
    ///
    /// Those of `file` and `sink`, and [damage](Error::is_damage). [`Error::InvalidSettings`] for
    /// armor, or unless `percent` is 1 to 100.
    pub fn write(
        file: &(dyn Storage + Sync),
        percent: u8,
        threads: usize,
        sink: &mut dyn Sink,
        progress: impl FnMut(u64),
    ) -> Result<()> {
        if !(1..=100).contains(&percent) {
            return Err(Error::InvalidSettings("parity is from 1 to 100 percent"));
        }
        let (header, payload_len) = whole_frame(file)?;
        let descriptor = Descriptor {
            percent,
            shape: Shape::choose(payload_len, percent),
            fixed: header.fixed,
            payload_len,
            header_len: header.len(),
        };
        write(file, &header, &descriptor, threads, sink, progress)
    }
}

/// The header and the payload's length, if both headers and the end mark are sound.
fn whole_frame(file: &SharedStorage) -> Result<(Header, u64)> {
    let mut opened = EncryptedFile::open(Source::storage(file)?)?;
    if opened.is_armored() {
        return Err(Error::InvalidSettings("an armored file gets no parity"));
    }
    let (header, size) = (opened.header().clone(), file.end()?);
    let len = match (opened.inspect()?.completeness, header.layout().payload_len(size)) {
        (Completeness::Whole, Some(len)) => len,
        (Completeness::ExtraBytes(_), _) => return Err(Error::TrailingBytes),
        _ => {
            return Err(Error::Truncated(
                "the file does not have the size that an end mark states".into(),
            ));
        }
    };
    match Header::parse(&file.bytes_at(header.len() as u64 + len, header.len())?) {
        Ok(spare) if spare == header => Ok((header, len)),
        Ok(spare) if spare.prefix() == header.prefix() => Err(Error::HeadersDiffer),
        _ => Err(Error::DamagedTrailer("spare header")),
    }
}

pub(super) fn write(
    file: &SharedStorage,
    header: &Header,
    descriptor: &Descriptor,
    threads: usize,
    sink: &mut dyn Sink,
    mut progress: impl FnMut(u64),
) -> Result<()> {
    if !descriptor.is_valid() {
        return Err(Error::OverLimit("a file with parity holds at most 2^61 bytes"));
    }
    let payload = Blocks {
        storage: file,
        size: file.end()?,
        start: header.len() as u64,
        len: descriptor.payload_len,
        block_len: descriptor.shape.block_len,
    };
    sink.reserve(descriptor.file_len());
    sink.put(&[&descriptor.to_bytes(), header.bytes()])?;
    let mut done = payload.size - payload.len;
    work::in_order(
        descriptor.group_count(),
        threads,
        || Encoder::new(descriptor.shape, file),
        |encoder, group| Record::of(group, &payload, descriptor, encoder),
        |Record { table, parity, covered }| {
            done += covered;
            sink.put(&[&table, &parity, &table]).map(|()| progress(done))
        },
    )?;
    sink.put(&[header.bytes(), &descriptor.to_bytes()])?;
    sink.finish()
}

struct Record {
    table: Vec<u8>,
    parity: Vec<u8>,
    /// The bytes of the payload in this group.
    covered: u64,
}

impl Record {
    /// Each block is read once, so the checksums and the parity agree whatever the file does.
    fn of(
        group: u64,
        payload: &Blocks,
        descriptor: &Descriptor,
        encoder: &mut Encoder,
    ) -> Result<Self> {
        let shape @ Shape { block_len, .. } = descriptor.shape;
        let (mut sums, mut covered) = (Vec::new(), 0);
        let encoded = encoder.encode(|first, batch| {
            let count = batch.len() / block_len;
            for piece in shape.pieces(first..first + count, count) {
                let blocks =
                    &mut batch[(piece.start - first) * block_len..][..piece.len() * block_len];
                let number = shape.block_of(group, piece.start);
                let stored = payload.read(number, blocks)?;
                if let Some(within) = find_fill(&blocks[..stored]) {
                    let sealed = descriptor.fixed.segment_size.sealed() as u64;
                    let index = (number * block_len as u64 + within as u64) / sealed;
                    return Err(Error::DamagedSegment {
                        index,
                        offset: payload.start + index * sealed,
                    });
                }
                sums.extend(blocks.chunks(block_len).map(checksum));
                covered += stored as u64;
            }
            Ok(())
        })?;
        sums.extend(encoded.chunks(block_len).map(checksum));
        let mut parity = zeroed(encoded.len())?;
        parity.copy_from_slice(encoded);
        Ok(Self { table: table::to_bytes(descriptor, group, &sums), parity, covered })
    }
}
