//! Where a path leads. Paths stay relative, since the folders above may be closed to this user.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use crate::sys::{self, FileId};

const MAX_SYMLINKS: usize = 40;

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn are_one_folder(a: &Path, b: &Path) -> bool {
    a == b || a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// Whether both paths may be one name, even if no file has it yet. Some file systems ignore case.
pub(crate) fn are_one_name(a: &Path, b: &Path) -> bool {
    let [a, b] = [a, b].map(followed);
    a.file_name().map(folded) == b.file_name().map(folded)
        && are_one_folder(folder_of(&a), folder_of(&b))
}

/// Returns `a` for `./a`, and an empty path for `.`. Paths compare equal whatever other dots and slashes they have.
pub(crate) fn without_dots(path: &Path) -> &Path {
    path.strip_prefix(".").unwrap_or(path)
}

/// `path` from the root, with no `..` in it. Symlinks after its last `..` stay as they were typed.
pub(crate) fn absolute_as_typed(path: &Path) -> std::io::Result<PathBuf> {
    let full = std::path::absolute(path)?;
    let Some(above) = full.ancestors().find(|it| it.ends_with("..")) else { return Ok(full) };
    Ok(above.canonicalize()?.join(full.strip_prefix(above).unwrap_or(&full)))
}

/// `path`, and then each place to which a symlink there leads.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let next = |path: &PathBuf| Some(folder_of(path).join(sys::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(1 + MAX_SYMLINKS)
}

/// The name that a symlink stands for, whether or not it exists. Any other path is its own.
pub(crate) fn followed(path: &Path) -> PathBuf {
    links(path).last().unwrap_or_default()
}

/// The descriptor of this process that `path` stands for, as /dev/stdout and `<(cmd)` do.
pub(crate) fn descriptor_behind(path: &Path) -> Option<i32> {
    links(path).find_map(|path| sys::descriptor_named(&path))
}

pub(crate) fn is_stdin(path: &Path) -> bool {
    // A regular file has a position of its own under each name, but a pipe's bytes come once.
    let is_same_pipe = || {
        let pipe = sys::metadata(path).ok().filter(sys::is_pipe)?;
        let stdin = sys::metadata_of(&sys::stdin().ok()?).ok()?;
        Some(FileId::of(&pipe)? == FileId::of(&stdin)?)
    };
    path == Path::new("-") || descriptor_behind(path) == Some(0) || is_same_pipe() == Some(true)
}

/// A name without what some file system ignores: case, Unicode form, invisible marks (HFS+), and
/// dots and spaces at the end (FAT, Windows). To fold too much costs only a look at the folder.
///
/// Names on the disk are derived from the result, so it must stay the same between releases.
pub(crate) fn folded(name: &OsStr) -> String {
    folded_bytes(name.as_encoded_bytes())
}

/// Like [`folded`], for a name that an archive holds.
pub(crate) fn folded_bytes(name: &[u8]) -> String {
    if let Some(name) = str::from_utf8(name).ok().filter(|name| name.is_ascii()) {
        return name.trim_end_matches(['.', ' ']).to_ascii_uppercase();
    }
    let mut plain = String::new();
    for chunk in name.utf8_chunks() {
        plain.extend(chunk.valid().nfkd().filter(|&character| !is_invisible(character)));
        // Bytes that are not UTF-8 stay distinct. No name has a NUL, so this collides with none.
        plain.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02x}")));
    }
    plain.trim_end_matches(['.', ' ']).to_lowercase().to_uppercase()
}

fn is_invisible(character: char) -> bool {
    matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fold_to_the_same_text_in_every_release() {
        for (name, expected) in [
            (&b"Read me. "[..], "READ ME"),
            ("Caf\u{e9}\u{200c}".as_bytes(), "CAFE\u{301}"),
            ("stra\u{df}e".as_bytes(), "STRASSE"),
            (b"\xe0\xe1.txt", "\0E0\0E1.TXT"),
            (b"\xe0\xe2.txt", "\0E0\0E2.TXT"),
        ] {
            assert_eq!(folded_bytes(name), expected);
        }
    }
}
