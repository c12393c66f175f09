//! A name in a folder, which is what staging and committing work on.
//!
//! Most commands are given paths. `unpack` instead holds each folder open, so that no symlink can
//! lead it elsewhere. [`Entry`] stands for both, and so both share one way to commit a file.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use twox_hash::XxHash3_64;

use super::paths::folded;
use crate::sys::Folder;

#[derive(Clone)]
pub(crate) struct Entry {
    folder: Arc<Folder>,
    /// One name, or a whole path if `folder` is the current folder.
    name: PathBuf,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.folder, &other.folder) && self.name == other.name
    }
}

impl Entry {
    pub fn at(path: &Path) -> Self {
        static CURRENT_FOLDER: LazyLock<Arc<Folder>> = LazyLock::new(Arc::default);
        Self::within(Arc::clone(&CURRENT_FOLDER), path.as_os_str())
    }

    pub fn within(folder: Arc<Folder>, name: &OsStr) -> Self {
        Self { folder, name: name.into() }
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    pub fn name(&self) -> &OsStr {
        self.name.as_os_str()
    }

    /// Another name in the same folder.
    pub fn sibling(&self, name: &str) -> Self {
        Self { folder: Arc::clone(&self.folder), name: self.name.with_file_name(name) }
    }

    /// A visible name beside this one that nothing else has. It is short, since this one may be
    /// as long as names can be.
    pub fn random_sibling(&self, extension: &str) -> io::Result<Self> {
        let tag = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        Ok(self.sibling(&format!("aegisx-{tag:016x}.{extension}")))
    }

    /// A hidden name beside this one, which every run derives from it, however it is spelled.
    /// Runs of different releases must agree on it too, so the hash function is a fixed one.
    pub fn agreed_sibling(&self, extension: &str) -> Self {
        let hash =
            XxHash3_64::oneshot(folded(self.name.file_name().unwrap_or_default()).as_bytes());
        self.sibling(&format!(".aegisx-{hash:016x}.{extension}"))
    }

    /// Whether anything has this name, even a symlink that leads nowhere.
    pub fn exists(&self) -> io::Result<bool> {
        match self.folder.status(self.name()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            status => status.map(|_| true),
        }
    }

    pub fn remove(&self) -> io::Result<()> {
        self.folder.remove(self.name())
    }

    /// Renames the file to a sibling, and replaces any file that has that name.
    pub fn rename_over(&self, to: &Self) -> io::Result<()> {
        self.folder.rename(self.name(), to.name())
    }
}
