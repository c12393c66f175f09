//! The comparison of tags.

use subtle::{Choice, ConstantTimeEq};

/// Compares two tags in constant time.
pub(crate) fn tags_match<const TAG: usize>(a: &[u8; TAG], b: &[u8; TAG]) -> Choice {
    const { assert!(TAG == 16 || TAG == 32, "a tag has 16 or 32 bytes") };
    let (a, b) = (a.as_chunks().0, b.as_chunks().0);
    let mut difference = 0;
    for (a, b) in a.iter().zip(b) {
        difference |= u64::from_ne_bytes(*a) ^ u64::from_ne_bytes(*b);
    }
    difference.ct_eq(&0)
}
