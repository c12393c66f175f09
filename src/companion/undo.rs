//! Where the undo files of an encrypted file lie. Each repair that needs one takes the next number.

use std::path::{Path, PathBuf};

use super::recognise::{fixed_of, open_regular};
use crate::fs::paths::followed;
use crate::parity::Undo;
use crate::sys;

const EXTENSION: &str = "undo";

/// The names that are taken, oldest first, and the next one.
pub(crate) fn places(file: &Path) -> (Vec<PathBuf>, PathBuf) {
    let file = followed(file);
    let (mut taken, mut next) = (Vec::new(), file.with_added_extension(EXTENSION));
    while sys::symlink_metadata(&next).is_ok() {
        taken.push(next);
        next = file.with_added_extension(format!("{EXTENSION}{}", taken.len() + 1));
    }
    (taken, next)
}

/// Those that belong to the encrypted file at `path`, oldest first.
pub(crate) fn own(path: &Path) -> Vec<PathBuf> {
    let (mut taken, _) = places(path);
    if !taken.is_empty() {
        let fixed = open_regular(path).ok().flatten().and_then(|file| fixed_of(&file));
        taken.retain(|place| fixed.is_some() && fixed_at(place) == fixed);
    }
    taken
}

/// Whether `path` has the name and the magic of an undo file.
pub(crate) fn is_at(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.as_encoded_bytes().starts_with(EXTENSION.as_bytes()))
        && fixed_at(path).is_some()
}

fn fixed_at(path: &Path) -> Option<[u8; 32]> {
    Undo::fixed_in(&open_regular(path).ok()??).ok()?
}
