//! Tells whether two names are one file.
//!
//! Equal inode numbers say yes, but unequal ones don't say no: FUSE and network file systems give
//! each spelling of a name its own. So names that are alike are looked up in their folder's listing.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::paths::{folded, folder_of, followed};
use crate::sys::{self, FileId, Metadata};

#[derive(Clone, Default)]
pub(crate) struct Identity {
    id: Option<FileId>,
    /// Only a regular file or a folder has its path kept.
    path: Option<PathBuf>,
}

impl Identity {
    pub fn at(path: &Path, metadata: &Metadata) -> Self {
        let is_stored = metadata.is_file() || metadata.is_dir();
        Self { id: FileId::of(metadata), path: is_stored.then(|| path.to_owned()) }
    }

    pub fn id(&self) -> Option<FileId> {
        self.id.clone()
    }

    /// The identity of an open file, whose name the system may still know.
    pub fn of(file: &File) -> io::Result<Self> {
        let metadata = sys::metadata_of(file)?;
        Ok(match sys::path_of(file) {
            Some(path) => Self::at(&path, &metadata),
            None => Self { id: FileId::of(&metadata), path: None },
        })
    }
}

/// Makes paths absolute and free of symlinks. It remembers each folder, so that a file costs one
/// system call however deep it lies.
#[derive(Default)]
struct Resolver {
    folders: Mutex<HashMap<PathBuf, PathBuf>>,
}

impl Resolver {
    fn full_path(&self, path: &Path) -> Option<PathBuf> {
        match path.file_name() {
            // Windows resolves a whole path in one call, and also expands short names.
            Some(name) if cfg!(unix) && sys::read_link(path).is_err() => {
                Some(self.full_folder(folder_of(path))?.join(name))
            }
            _ => fs::canonicalize(path).or_else(|_| std::path::absolute(followed(path))).ok(),
        }
    }

    fn full_folder(&self, folder: &Path) -> Option<PathBuf> {
        let folders = || self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = folders().get(folder) {
            return Some(known.clone());
        }
        let full = self.full_path(folder)?;
        folders().insert(folder.to_owned(), full.clone());
        Some(full)
    }
}

/// Files with a label each, to be found again under any name.
pub(crate) struct FileMap<T> {
    by_id: HashMap<FileId, T>,
    by_folded_path: HashMap<Vec<String>, Vec<(PathBuf, T)>>,
    /// The last part of each of those paths, which spares most outputs a look at their folder.
    folded_names: HashSet<String>,
    resolver: Resolver,
}

impl<T> Default for FileMap<T> {
    fn default() -> Self {
        Self {
            by_id: HashMap::new(),
            by_folded_path: HashMap::new(),
            folded_names: HashSet::new(),
            resolver: Resolver::default(),
        }
    }
}

impl<T: Copy> FileMap<T> {
    pub fn insert(&mut self, file: &Identity, label: T) {
        self.by_id.extend(file.id.clone().map(|id| (id, label)));
        if let Some(path) = file.path.as_deref().and_then(|path| self.resolver.full_path(path)) {
            let folded = folded_path(&path);
            self.folded_names.extend(folded.last().cloned());
            self.by_folded_path.entry(folded).or_default().push((path, label));
        }
    }

    pub fn get(&self, file: &Identity) -> Option<T> {
        if let Some(label) = file.id.as_ref().and_then(|id| self.by_id.get(id)) {
            return Some(*label);
        }
        let path = self.resolver.full_path(file.path.as_ref()?)?;
        let alike = self.by_folded_path.get(&folded_path(&path))?;
        alike.iter().rfind(|(other, _)| are_one(&path, other)).map(|(_, label)| *label)
    }

    /// The label of the file at `path`, if that is its name in some spelling. Any other name is
    /// ruled out with no system call.
    pub fn get_by_name(&self, path: &Path) -> Option<T> {
        self.folded_names.get(&folded(path.file_name()?))?;
        self.get(&Identity::at(path, &sys::symlink_metadata(path).ok()?))
    }

    /// The file that writing to `path` might replace unseen. A cloud mount shows two spellings as
    /// two files even if its server keeps one.
    pub fn get_in_cloud(&self, path: &Path) -> Option<T> {
        let name = path.file_name()?;
        if !self.folded_names.contains(&folded(name)) || !sys::is_cloud_mount(folder_of(path)) {
            return None;
        }
        let path = self.resolver.full_folder(folder_of(path))?.join(name);
        self.by_folded_path.get(&folded_path(&path))?.last().map(|(_, label)| *label)
    }
}

fn folded_path(path: &Path) -> Vec<String> {
    path.iter().map(folded).collect()
}

/// Whether two full paths that fold alike lead to one file. They do unless a folder on the way
/// lists both spellings.
pub(crate) fn are_one(a: &Path, b: &Path) -> bool {
    let (Ok(at_a), Ok(at_b)) = (sys::metadata(a), sys::metadata(b)) else { return a == b };
    a.ancestors().zip(b.ancestors()).all(|(a, b)| {
        match (a.parent(), a.file_name(), b.file_name()) {
            (Some(folder), Some(a), Some(b)) if a != b => {
                lists_both(folder, [a, b]).map_or_else(|_| look_alike(&at_a, &at_b), |both| !both)
            }
            _ => true,
        }
    })
}

fn lists_both(folder: &Path, names: [&OsStr; 2]) -> io::Result<bool> {
    let mut listed = [false; 2];
    for entry in fs::read_dir(folder)? {
        let found = entry?.file_name();
        listed = [0, 1].map(|i| listed[i] || names[i] == found);
    }
    Ok(listed == [true; 2])
}

/// Whether `path` still leads to `file`. Both are asked now, since FUSE may renumber a file.
pub(crate) fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let id = |metadata: Metadata| FileId::of(&metadata);
    Ok(id(sys::metadata(path)?) == id(sys::metadata_of(file)?))
}

/// Whether two paths lead to different files that have one inode number. An overlay shows the files of
/// two Btrfs subvolumes so. Ask this before a file is left out for being another.
pub(crate) fn ids_collide(a: &Path, b: &Path) -> bool {
    // The file may change meanwhile, so `a` is looked at both before and after `b`.
    let [Ok(before), Ok(other), Ok(after)] = [a, b, a].map(sys::metadata) else { return false };
    let changes = [&before, &other, &after].map(sys::change_time);
    FileId::of(&before) == FileId::of(&other)
        && (before.created().ok() != other.created().ok() || !changes.is_sorted())
}

/// Whether the size and the time of the last write agree.
pub(crate) fn look_alike(a: &Metadata, b: &Metadata) -> bool {
    a.len() == b.len() && a.modified().ok() == b.modified().ok()
}
