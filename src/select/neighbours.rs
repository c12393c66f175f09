//! What lies beside encrypted files, and what it means to a command that reads them.

use std::ffi::OsStr;
use std::fs::FileType;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::naming::{has_extension, is_named_for_another_tool};
use crate::companion::{
    Companion, Kind, is_encrypted, is_ours, open_regular, starts_with_header, undo,
};
use crate::format::MAGIC;
use crate::fs::leftovers;
use crate::mirror_record::MIRROR_FOLDER;
use crate::report::failure::Failure;
use crate::sys;

/// The files that desktops leave in any folder that they show.
const METADATA_FILES: [&str; 9] = [
    ".apdisk",
    ".directory",
    ".DS_Store",
    ".localized",
    ".VolumeIcon.icns",
    "desktop.ini",
    "ehthumbs.db",
    "Icon\r",
    "Thumbs.db",
];
/// The NTFS streams that WSL and Samba store as files, under the name of the file that has them.
const METADATA_STREAMS: [&str; 2] = ["Zone.Identifier", "com.dropbox.attrs"];
/// The folders that systems, archivers and network drives keep for themselves.
const METADATA_FOLDERS: [&str; 13] = [
    MIRROR_FOLDER,
    "$RECYCLE.BIN",
    ".@__thumb",
    ".AppleDouble",
    ".DocumentRevisions-V100",
    ".fseventsd",
    ".Spotlight-V100",
    ".TemporaryItems",
    ".Trashes",
    "@eaDir",
    "__MACOSX",
    "lost+found",
    "System Volume Information",
];
const APPLE_DOUBLE_MAGIC: &[u8] = b"\x00\x05\x16\x07";

/// Why a name is no input, and how loudly to say so.
pub(super) enum Skip {
    Because(&'static str),
    /// Data may be left out, which `-q` must not hide.
    WithWarning(&'static str),
    /// It counts as part of another file, or is another system's metadata.
    Silently,
    /// It may hold data that the run was meant for, so leaving it out is a failure.
    Refused(Failure),
    /// It is all that is left of this encrypted file.
    Gone(PathBuf),
}

/// Why something that a walk or a list has come to is no input, if it is none.
pub(super) fn skip_of_walked(path: &Path, kind: FileType, root: Option<&Path>) -> Option<Skip> {
    if kind.is_dir() {
        return skip_of_folder(path);
    }
    skip_of_neighbour(path, kind.is_symlink()).or(match (has_extension(path), kind.is_file()) {
        (true, true) | (false, false) => None,
        (true, false) if kind.is_symlink() => Some(skip_of_symlink(path, root)),
        (true, false) => Some(Skip::WithWarning("a special file")),
        (false, true) if is_named_for_another_tool(path) => Some(Skip::Because(
            "named like a file of age or gpg, which docs/migrating.md moves over",
        )),
        (false, true) if is_encrypted_under_other_name(path) => None,
        (false, true) => Some(Skip::Because("its name does not end in .aegisx")),
    })
}

/// A walk follows no link. That loses nothing if it comes to the link's target anyway.
fn skip_of_symlink(path: &Path, root: Option<&Path>) -> Skip {
    let resolved = root.and_then(|root| root.canonicalize().ok()).zip(path.canonicalize().ok());
    match resolved {
        Some((root, target)) if !target.starts_with(&root) => Skip::Refused(
            Failure::new("is a symlink that leads out of the folder, and was not followed")
                .hint("name it as an argument too, and leave it out of the folder with --exclude"),
        ),
        _ => Skip::WithWarning("a symlink"),
    }
}

/// As `-o db.enc` makes one. Armor does not count, since a protected key file is armor too, and nor
/// does what a killed run has left under a hidden name.
fn is_encrypted_under_other_name(path: &Path) -> bool {
    let is_leftover = path.file_name().is_some_and(leftovers::is_temporary);
    !is_leftover && start_of(path).is_some_and(|start| start.starts_with(MAGIC))
}

/// The same for an argument, which a shell's `v/*` may have matched. `is_argument` is nothing if
/// there is no other. A companion is skipped only if its file is an argument too.
pub(super) fn skip_of_argument(
    path: &Path,
    is_argument: Option<impl Fn(&Path) -> bool>,
) -> Option<Skip> {
    if path.is_dir() {
        return is_argument.and_then(|_| skip_of_folder(path));
    }
    match skip_of_neighbour(path, path.is_symlink())? {
        gone @ Skip::Gone(_) => Some(gone),
        skip => {
            let is_argument = is_argument?;
            let file = Kind::by_name(path).map(|(_, file)| file).filter(|file| file.exists());
            let is_meant = file.is_some_and(|file| !is_argument(&file));
            (!is_meant && !starts_with_header(path)).then_some(skip)
        }
    }
}

fn skip_of_neighbour(path: &Path, is_symlink: bool) -> Option<Skip> {
    if is_metadata_file(path) || undo::is_at(path) || Companion::lies_with_its_file(path) {
        return Some(Skip::Silently);
    }
    if has_extension(path) {
        return (is_symlink && is_absent(path)).then(|| Skip::Gone(path.to_owned()));
    }
    let (kind, file) = Kind::by_name(path).filter(|(_, file)| has_extension(file))?;
    if !is_absent(&file) && !file.is_dir() {
        return Some(Skip::Because("it is damaged, or does not belong to the file of its name"));
    }
    Some(match is_ours(kind, path) {
        Some(true) => Skip::Gone(file),
        Some(false) => Skip::Because("it is another program's signature"),
        None => Skip::WithWarning(
            "the file that it is named after is gone, but it is not one that aegisx can read",
        ),
    })
}

fn is_absent(path: &Path) -> bool {
    sys::metadata(path)
        .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// Whether desktops, archivers or network drives give this name to a file or folder of their own.
pub(crate) fn is_metadata_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"._")
        || is_among(name, &METADATA_FILES)
        || is_among(name, &METADATA_FOLDERS)
}

/// A name alone never decides, since a user may have encrypted a file that has such a name.
fn is_metadata_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let bytes = name.as_encoded_bytes();
    if bytes.starts_with(b"._") || path.parent().is_some_and(|it| it.ends_with(".AppleDouble")) {
        return start_of(path).is_some_and(|start| start.starts_with(APPLE_DOUBLE_MAGIC));
    }
    let is_stream = METADATA_STREAMS.iter().any(|stream| bytes.ends_with(stream.as_bytes()));
    (is_stream || is_among(name, &METADATA_FILES)) && !is_encrypted(path).unwrap_or(false)
}

/// Such a folder is walked like any other if it holds anything of ours.
fn skip_of_folder(path: &Path) -> Option<Skip> {
    path.file_name().filter(|name| is_among(name, &METADATA_FOLDERS))?;
    let mut skip = Skip::Silently;
    for entry in WalkDir::new(path) {
        let Ok(entry) = entry else {
            skip = Skip::Because("it is the system's own, and cannot be read");
            continue;
        };
        let found = entry.path();
        let file = Kind::by_name(found).map_or(found.to_owned(), |(_, file)| file);
        if !entry.file_type().is_dir() && has_extension(&file) && !is_metadata_file(found) {
            return None;
        }
    }
    Some(skip)
}

fn is_among(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|known| name.eq_ignore_ascii_case(known))
}

fn start_of(path: &Path) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    open_regular(path).ok()??.take(64).read_to_end(&mut start).ok().map(|_| start)
}
