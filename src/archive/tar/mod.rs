//! Members as tar has them. The `tar` crate knows the fields of a header block. What extends those
//! is here, because the crate holds any amount of it in memory, cuts pax values at a newline, and
//! knows no pax files with holes.

mod mark;
mod notes;
mod pax;
mod read;
mod sparse;
#[cfg(test)]
mod tests;
mod write;

use tar::Header;

pub(super) use self::mark::Marker;
pub(crate) use self::read::Members;
pub(super) use self::sparse::MAX_EXTENTS;
pub(super) use self::write::{END, write_headers};
use crate::report::failure::{Failure, FailureKind};

pub(super) const BLOCK: usize = 512;
/// The most that the pax records of one member may take.
const MAX_PAX_LEN: usize = 4 << 20;
/// So that a member's records stay under that, even with every byte of the names escaped.
pub(super) const MAX_XATTRS_WEIGHT: usize = 1 << 20;

/// Whether `bytes` start with a header, or with the end of an empty archive.
pub(super) fn starts_tar(bytes: &[u8]) -> bool {
    bytes.get(..BLOCK).is_some_and(|block| is_zeros(block) || checksum_holds(block))
}

pub(super) fn padded(len: u64) -> u64 {
    len.next_multiple_of(BLOCK as u64)
}

fn is_zeros(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |any, byte| any | byte) == 0
}

fn checksum(block: &[u8], value: impl Fn(u8) -> i32) -> i32 {
    let sum = |bytes: &[u8]| bytes.iter().map(|&byte| value(byte)).sum::<i32>();
    sum(block) - sum(&block[148..156]) + 8 * i32::from(b' ')
}

/// Some old tars added up signed bytes.
fn checksum_holds(block: &[u8]) -> bool {
    Header::from_byte_slice(block).cksum().is_ok_and(|stated| {
        stated as i32 == checksum(block, i32::from)
            || stated as i32 == checksum(block, |byte| (byte as i8).into())
    })
}

pub(super) fn not_a_tar() -> Failure {
    Failure::new("its plaintext is not a tar archive").hint("`aegisx decrypt` gets it as it is")
}

/// The file is authentic, so whatever wrote the tar is at fault.
fn malformed(what: &str) -> Failure {
    Failure::of_kind(FailureKind::Damaged, format!("malformed tar: {what}"))
}

fn over_limit(what: &str) -> Failure {
    Failure::of_kind(FailureKind::Unsupported, format!("over a limit: {what}"))
}
