//! Text as editors save it.

use encoding_rs::{Encoding, UTF_8};
use zeroize::Zeroizing;

/// Decodes UTF-8, or UTF-16 after a byte order mark, and drops the mark.
pub(crate) fn decode(bytes: &[u8]) -> Option<Zeroizing<String>> {
    let (encoding, mark_len) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_len..])?;
    Some(Zeroizing::new(text.into_owned()))
}

pub(super) fn is_utf16(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8)
}
