//! Where the undo files of an encrypted file lie. Each repair that needs one takes the next number.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use super::recognise::{fixed_of, open_regular};
use crate::fs::paths::{folder_of, followed};
use crate::parity::Undo;
use crate::sys;

const EXTENSION: &str = "undo";

/// The places beside `file` that have the name of an undo file, oldest first, and the next free one.
pub(crate) fn places(file: &Path) -> (Vec<PathBuf>, PathBuf) {
    let file = followed(file);
    let place = |number: u32| match number {
        1 => file.with_added_extension(EXTENSION),
        _ => file.with_added_extension(format!("{EXTENSION}{number}")),
    };
    let is_taken = |number: &u32| sys::symlink_metadata(place(*number)).is_ok();
    // Counting up stops where the user has deleted one, and a listing misses those made since.
    let mut numbers = listed_numbers(&file);
    numbers.extend((1..).take_while(is_taken));
    let after = |numbers: &BTreeSet<u32>| numbers.last().map_or(1, |last| last + 1);
    if !numbers.is_empty() {
        numbers.extend((after(&numbers)..).take_while(is_taken));
    }
    (numbers.iter().copied().map(place).collect(), place(after(&numbers)))
}

/// The numbers of the undo files of `file`, from 2 up. Each folder is listed only once in a run.
fn listed_numbers(file: &Path) -> BTreeSet<u32> {
    type Listing = HashMap<OsString, BTreeSet<u32>>;
    static LISTINGS: LazyLock<Mutex<HashMap<PathBuf, Listing>>> = LazyLock::new(Mutex::default);
    let list = |folder: &PathBuf| {
        let mut listing = Listing::new();
        for entry in fs::read_dir(folder).into_iter().flatten().map_while(Result::ok) {
            if let Some((file, number)) = file_and_number(Path::new(&entry.file_name())) {
                listing.entry(file).or_default().insert(number);
            }
        }
        listing
    };
    let mut listings = LISTINGS.lock().unwrap_or_else(PoisonError::into_inner);
    let listing = listings.entry(folder_of(file).to_owned()).or_insert_with_key(list);
    file.file_name().and_then(|name| listing.get(name)).cloned().unwrap_or_default()
}

/// `f` and 2, for `f.undo2`.
fn file_and_number(name: &Path) -> Option<(OsString, u32)> {
    let number: u16 = name.extension()?.to_str()?.strip_prefix(EXTENSION)?.parse().ok()?;
    (number > 1).then_some((name.file_stem()?.to_owned(), number.into()))
}

/// The undo files that belong to the encrypted file at `path`, oldest first.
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
