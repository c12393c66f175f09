//! Tar's blocks of 512 bytes, and the checksum that makes one a header.

use tar::Header;

pub(crate) const BLOCK: usize = 512;
/// The most that the pax records of one member may take.
pub(super) const MAX_PAX_LEN: usize = 4 << 20;
/// The most that a member's extended attributes may take. Its records then stay under
/// [`MAX_PAX_LEN`], even with every byte of the names escaped.
pub(crate) const MAX_XATTRS_WEIGHT: usize = 1 << 20;

/// Whether `bytes` start with a header, or with the end of an empty archive.
pub(crate) fn starts_tar(bytes: &[u8]) -> bool {
    bytes.get(..BLOCK).is_some_and(|block| is_zeros(block) || checksum_holds(block))
}

pub(crate) fn padded(len: u64) -> u64 {
    len.next_multiple_of(BLOCK as u64)
}

pub(super) fn is_zeros(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |any, byte| any | byte) == 0
}

pub(super) fn checksum(block: &[u8], value: impl Fn(u8) -> i32) -> i32 {
    let sum = |bytes: &[u8]| bytes.iter().map(|&byte| value(byte)).sum::<i32>();
    sum(block) - sum(&block[148..156]) + 8 * i32::from(b' ')
}

/// Some old tars added up signed bytes.
pub(super) fn checksum_holds(block: &[u8]) -> bool {
    Header::from_byte_slice(block).cksum().is_ok_and(|stated| {
        stated as i32 == checksum(block, i32::from)
            || stated as i32 == checksum(block, |byte| (byte as i8).into())
    })
}
