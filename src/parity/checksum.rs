//! The checksum of a block, which tells a damaged block from a sound one.

pub(super) fn checksum(bytes: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(bytes)
}
