//! Lists and removes remote files.

use std::path::Path;

use serde::Deserialize;

use super::name::file_name;
use super::rclone::{Rclone, failure};
use crate::report::failure::Failure;

/// One line of a listing.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Listed {
    /// From the folder that was listed, with slashes.
    pub path: String,
    size: i64,
    pub is_dir: bool,
}

impl Listed {
    pub fn size(&self) -> u64 {
        self.size.max(0) as u64
    }
}

/// What has a name on a remote.
#[derive(PartialEq, Eq)]
pub(crate) enum Found {
    /// An empty folder looks the same, since a bucket has no such thing.
    Nothing,
    File(u64),
    Folder,
}

/// What lies in a folder, down to `depth`. It is empty only if the server has said so, or has said
/// that there is no such folder. Any other failure is an error.
pub(crate) fn list(folder: &Path, depth: u8) -> Result<Vec<Listed>, Failure> {
    // On S3, a time and a type each cost a request for every file.
    let depth = format!("--max-depth={depth}");
    let words = ["lsjson", "--recursive", &depth, "--no-modtime", "--no-mimetype"];
    let Some(json) = Rclone::new(&words, &[folder]).impatient().output()? else {
        return Ok(Vec::new());
    };
    serde_json::from_slice(&json)
        .map_err(|error| failure(folder, &format!("rclone's listing cannot be read: {error}")))
}

/// `rclone lsjson --stat` would call anything that is missing from a bucket a folder, so this lists
/// the path. rclone lists a file as if it were alone in its folder.
pub(crate) fn look_up(path: &Path) -> Result<Found, Failure> {
    Ok(match &list(path, 1)?[..] {
        [] => Found::Nothing,
        [file] if !file.is_dir && file.path == file_name(path) => Found::File(file.size()),
        _ => Found::Folder,
    })
}

pub(crate) fn remove(file: &Path) -> Result<(), Failure> {
    Rclone::new(&["deletefile"], &[file]).impatient().run()
}

pub(crate) fn remove_empty_folder(folder: &Path) -> Result<(), Failure> {
    Rclone::new(&["rmdir"], &[folder]).impatient().run()
}
