//! Where in a mirror a signed file belongs.

use std::path::Path;

use unicode_normalization::UnicodeNormalization;

/// A mirror's id, and a path from the top of that mirror. Without it in their signatures, two files
/// of a mirror could swap names unnoticed.
///
/// A [`Verifier`](crate::Verifier) does not know where a file lies, so its caller must check this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MirrorPath {
    mirror: u64,
    path: String,
}

impl MirrorPath {
    /// `path` is relative to the top of the mirror with the id `mirror`.
    pub fn new(mirror: u64, path: &Path) -> Self {
        let names: Vec<_> = path.iter().map(|name| spelled(name.as_encoded_bytes())).collect();
        Self { mirror, path: names.join("/") }
    }

    /// The id of the mirror, which its copies share.
    pub fn mirror(&self) -> u64 {
        self.mirror
    }

    /// The path as one line of text. It may hold characters that reorder text, so escape it before it
    /// is shown.
    pub fn as_str(&self) -> &str {
        &self.path
    }

    pub(super) fn from_lines(mirror: &str, path: &str) -> Option<Self> {
        let mirror = u64::from_str_radix(mirror, 16).ok()?;
        let is_name =
            |name: &str| !matches!(name, "" | "." | "..") && !name.contains(char::is_control);
        path.split('/').all(is_name).then(|| Self { mirror, path: path.to_owned() })
    }
}

/// A copy to or from macOS may change the Unicode form of a name, so the form is fixed here.
fn spelled(name: &[u8]) -> String {
    let escaped =
        |bytes: &[u8]| bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        for character in chunk.valid().nfc() {
            match character.is_control() || character == '\\' {
                true => text += &escaped(character.to_string().as_bytes()),
                false => text.push(character),
            }
        }
        text += &escaped(chunk.invalid());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_line_and_no_two_names_but_unicode_forms_are_spelled_alike() {
        assert_eq!(spelled("Cafe\u{301} 1".as_bytes()), "Caf\u{e9} 1");
        assert_eq!(spelled(b"a\nb\xe0"), r"a\x0ab\xe0");
        assert_eq!(spelled(br"a\x0a"), r"a\x5cx0a");
    }
}
