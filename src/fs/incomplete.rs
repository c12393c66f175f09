//! The name of an output that lacks something, and so must not pass for the whole one or replace it.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::remote::{self, Found};
use crate::report::failure::Failure;
use crate::sys;

/// The first free one of `x.incomplete.tar.aegisx`, `x.incomplete-2.tar.aegisx` and so on, for the
/// archive `x.tar.aegisx`.
pub(crate) fn free_name(archive: &Path) -> PathBuf {
    let (mut stem, extensions) = split(archive);
    let mut number = 1;
    loop {
        let path = numbered(&stem, number, &extensions);
        // The name of its parity must fit too.
        match sys::symlink_metadata(path.with_added_extension("parity")).map_err(|it| it.kind()) {
            Err(ErrorKind::InvalidFilename) if !stem.ends_with("a") => stem.set_file_name("a"),
            Err(_) if sys::symlink_metadata(&path).is_err() => return path,
            _ => number += 1,
        }
    }
}

/// The same on a remote.
pub(crate) fn free_remote_name(archive: &Path) -> Result<PathBuf, Failure> {
    let (stem, extensions) = split(archive);
    let mut number = 1;
    while remote::look_up(&numbered(&stem, number, &extensions))? != Found::Nothing {
        number += 1;
    }
    Ok(numbered(&stem, number, &extensions))
}

fn numbered(stem: &Path, number: u64, extensions: &str) -> PathBuf {
    let mark = if number == 1 { "incomplete".into() } else { format!("incomplete-{number}") };
    stem.with_added_extension(mark + extensions)
}

/// Whether the last part of `other` is one that [`free_name`] gives for `archive`.
pub(crate) fn is_name_for(archive: &Path, other: &Path) -> bool {
    let ((stem, extensions), (other_stem, other_extensions)) = (split(archive), split(other));
    let number = other_stem.extension().and_then(|mark| mark.to_str()?.strip_prefix("incomplete"));
    let is_number = |text: &str| text.strip_prefix('-').is_some_and(|it| it.parse::<u64>().is_ok());
    extensions == other_extensions
        && other_stem.file_stem() == stem.file_name()
        && number.is_some_and(|number| number.is_empty() || is_number(number))
}

/// The path without the extensions that `pack` gives, and those extensions.
fn split(archive: &Path) -> (PathBuf, String) {
    let (mut stem, mut extensions) = (archive.to_owned(), String::new());
    for known in ["aegisx", "zst", "tar"] {
        if stem.extension() == Some(&OsString::from(known)) {
            stem.set_extension("");
            extensions = format!(".{known}{extensions}");
        }
    }
    (stem, extensions)
}
