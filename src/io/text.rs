//! Text as editors save it: UTF-8 with or without a byte order mark, or UTF-16 with one.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use zeroize::Zeroizing;

/// Decodes text and drops its byte order mark. The result is wiped when dropped, as it may be a secret.
pub(crate) fn decode(bytes: &[u8]) -> Option<Zeroizing<String>> {
    let utf8 = to_utf8(bytes)?;
    str::from_utf8(&utf8).ok()?;
    String::from_utf8(utf8.into_owned()).ok().map(Zeroizing::new)
}

/// Decodes a file of keys. Keys are ASCII, so a comment that was saved in a legacy encoding does no
/// harm, and a line that is not UTF-8 is read as Windows-1252, which extends Latin-1.
pub(crate) fn decode_keys(bytes: &[u8]) -> Option<Zeroizing<String>> {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    decode(bytes).or_else(|| {
        let body = to_utf8(bytes).filter(|body| !body.iter().any(is_binary))?;
        // No byte becomes more than three, so the text never moves and leaves no copy unwiped.
        let mut text = Zeroizing::new(String::with_capacity(3 * body.len()));
        for line in body.split_inclusive(|&byte| byte == b'\n') {
            match str::from_utf8(line) {
                Ok(line) => text.push_str(line),
                Err(_) => {
                    let decoded = WINDOWS_1252.decode_without_bom_handling(line).0.into_owned();
                    text.push_str(&Zeroizing::new(decoded));
                }
            }
        }
        Some(text)
    })
}

/// Converts UTF-16 to UTF-8, and drops any byte order mark. Only invalid UTF-16 fails. Other bytes
/// are not checked, since a file name need not be UTF-8.
pub(crate) fn to_utf8(bytes: &[u8]) -> Option<Cow<'_, [u8]>> {
    let (encoding, mark_len) = encoding_of(bytes);
    let body = &bytes[mark_len..];
    if encoding == UTF_8 {
        return Some(body.into());
    }
    let text = encoding.decode_without_bom_handling_and_without_replacement(body)?;
    Some(text.into_owned().into_bytes().into())
}

pub(crate) fn is_utf16(bytes: &[u8]) -> bool {
    encoding_of(bytes).0 != UTF_8
}

/// The encoding of the text that begins with `start`, and the length of its byte order mark.
pub(super) fn encoding_of(start: &[u8]) -> (&'static Encoding, usize) {
    Encoding::for_bom(start).unwrap_or((UTF_8, 0))
}
