//! The marker lines of armor, and what may stand between its symbols.

pub(crate) const BEGIN: &[u8] = b"-----BEGIN AEGISX ENCRYPTED FILE-----";
pub(super) const END: &[u8] = b"-----END AEGISX ENCRYPTED FILE-----";
/// The magic in base64.
pub(super) const FIRST_SYMBOLS: &[u8] = b"iUFFR0lTWA0KGg";

/// White space, quoting, and the bytes of the no-break space that mail indents with.
pub(super) fn is_filler(byte: u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | b' ' | b'>' | 0xc2 | 0xa0)
}
