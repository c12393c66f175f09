//! What the files of a mirror show with no key.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::companion::{either_header, open_regular};
use crate::file::EncryptedFile;
use crate::format::Header;
use crate::io::Source;
use crate::mirror_record::{FileTag, Record};
use crate::select::naming::has_extension;
use crate::sys::{self, Metadata};

/// The header of the encrypted file at `path`, by either of its copies.
pub(super) fn header_at(path: &Path) -> Option<Header> {
    either_header(&open_regular(path).ok()??).ok()
}

pub(super) fn tag_at(path: &Path) -> Option<FileTag> {
    Some(FileTag::of(header_at(path)?.file_id()))
}

/// The length of the plaintext, unless the file hides it or is not whole.
pub(super) fn data_len_at(path: &Path) -> Option<u64> {
    let file = open_regular(path).ok()??;
    Source::storage(&file).and_then(EncryptedFile::open).ok()?.inspect().ok()?.data_len
}

/// What is in the mirror at `top`, but not in another mirror that lies inside it.
pub(super) fn walk_mirror(top: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let is_part = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_type().is_dir() || !Record::path(entry.path()).exists()
    };
    WalkDir::new(top).into_iter().filter_entry(is_part).flatten()
}

pub(super) fn encrypted_files(
    top: &Path,
) -> impl Iterator<Item = (PathBuf, FileTag, Metadata)> + use<> {
    let files =
        walk_mirror(top).filter(|entry| entry.file_type().is_file() && has_extension(entry.path()));
    files.filter_map(|entry| {
        let (tag, metadata) = (tag_at(entry.path())?, sys::symlink_metadata(entry.path()).ok()?);
        Some((entry.into_path(), tag, metadata))
    })
}
