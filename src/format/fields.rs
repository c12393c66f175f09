//! The magic numbers and the sizes that the format fixes, and the reading of a field.

pub(crate) const MAGIC: &[u8; 11] = b"\x89AEGISX\r\n\x1a\n";
pub(crate) const PARITY_MAGIC: &[u8; 11] = b"\x89AGXPAR\r\n\x1a\n";
pub(crate) const VERSION: u8 = 1;
pub(crate) const FIXED_LEN: usize = 32;
/// The fixed part and the length of the header: what the two header copies always share.
pub(crate) const PREFIX_LEN: usize = FIXED_LEN + 4;
pub(crate) const MAC_LEN: usize = 32;
pub(crate) const CHECKSUM_LEN: usize = 16;
pub(crate) const MIN_HEADER_LEN: usize = 167;
pub(crate) const MAX_HEADER_LEN: usize = 1 << 20;
pub(crate) const MAX_SLOTS: usize = 256;
/// Files from this size up get spare room in their header, so that `rekey` need not rewrite them.
pub(crate) const LARGE_FILE: u64 = 16 << 20;

/// The `N` bytes at `offset`. The caller has checked the length.
pub(crate) fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    std::array::from_fn(|i| bytes[offset + i])
}
