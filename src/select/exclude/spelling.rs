//! How globs and paths are spelled before they are matched.

use std::borrow::Cow;
use std::path::{Component, Path};

use glob::{MatchOptions, Pattern};
use unicode_normalization::UnicodeNormalization;

pub(super) const OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: !cfg!(windows),
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// The shell's `\x` and `[^x]`, as the crate spells them.
pub(super) fn respelled(text: &str) -> Result<String, &'static str> {
    let (mut pattern, mut rest) = (String::new(), text.chars().peekable());
    while let Some(character) = rest.next() {
        match character {
            '\\' => {
                let escaped = rest.next().ok_or("it ends in a backslash")?;
                pattern += &Pattern::escape(&escaped.to_string());
            }
            '[' => {
                pattern.push('[');
                pattern.extend(rest.next_if(|next| matches!(next, '^' | '!')).map(|_| '!'));
                let set = pattern.len();
                // The first character is a member, even if it is a bracket.
                pattern.extend(rest.next());
                pattern.extend(std::iter::from_fn(|| rest.next_if(|&next| next != ']')));
                if pattern[set..].contains("[:") {
                    return Err("classes such as [:digit:] are not supported; write [0-9]");
                }
            }
            _ => pattern.push(character),
        }
    }
    Ok(pattern)
}

/// macOS stores an accent apart from its letter, and keyboards don't.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

pub(super) fn slashed(path: &Path) -> String {
    let names =
        path.components().filter(|it| !matches!(it, Component::RootDir | Component::CurDir));
    names.map(|name| name.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}
