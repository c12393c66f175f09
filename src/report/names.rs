//! How names and sizes appear in messages.

use std::ffi::OsStr;
use std::fmt::Write;

use crate::keys::SecretKey;

/// A name that is safe to print: it cannot steer the terminal, and it is no pasted key.
pub(crate) fn show(name: impl AsRef<OsStr>) -> String {
    show_bytes(name.as_ref().as_encoded_bytes())
}

pub(crate) fn show_bytes(name: &[u8]) -> String {
    let mut shown = String::new();
    for chunk in name.utf8_chunks() {
        for character in chunk.valid().chars() {
            if steers_terminal(character) {
                shown.extend(character.escape_default());
            } else {
                shown.push(character);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(shown, "\\x{byte:02x}");
        }
    }
    if SecretKey::appears_in(&shown) { HIDDEN_KEY.into() } else { shown }
}

/// Whether it is a control character, or breaks or reorders a line.
pub(crate) fn steers_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) const HIDDEN_KEY: &str = "(a secret key, not shown)";

/// `64 KiB` where the size is a whole number of some unit, and `100 B` otherwise.
pub(crate) fn size(bytes: u64) -> String {
    let unit = (bytes.trailing_zeros() / 10).min(if bytes == 0 { 0 } else { 4 });
    format!("{} {}", bytes >> (10 * unit), ["B", "KiB", "MiB", "GiB", "TiB"][unit as usize])
}

/// `1 file`, `2 files`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
