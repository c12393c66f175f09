//! Goes through the trees in order of name, in memory that does not grow with them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::roots::{Root, Trees};
use crate::archive::member::{MAX_DEPTH, MAX_NAME_LEN, parts};
use crate::archive::open_files;
use crate::select::exclude::Excludes;
use crate::sys::{Entries, FileKind, Folder};

/// A folder whose names take more than this is sorted in runs.
const MAX_RUN_WEIGHT: usize = 4 << 20;

/// Something to pack, which has not been looked at yet.
pub(super) struct Entry {
    pub place: Place,
    /// The path that messages show.
    pub path: PathBuf,
    /// Its name in the archive.
    pub name: Vec<u8>,
    /// Whether it is one of the roots, and was not just found in one.
    pub is_named: bool,
}

impl Entry {
    fn new(place: Place, path: PathBuf, name: Vec<u8>) -> Self {
        Self { place, path, name, is_named: false }
    }
}

pub(super) enum Place {
    /// Anything but a folder that could be opened. Only what the listing calls a file is opened
    /// without a look, since opening a device may set it going.
    In {
        folder: Arc<Folder>,
        name: OsString,
        is_file: bool,
    },
    Folder(Arc<Folder>),
    Unreadable(io::Error),
}

/// A folder that the walk is in.
struct Level {
    folder: Arc<Folder>,
    path: PathBuf,
    name: Vec<u8>,
    /// Its file system, if the walk must stay on that.
    system: Option<u64>,
    /// `None` once the whole folder has been listed.
    listing: Option<Entries>,
    /// The names that have been listed and sorted, with the next one last.
    run: Vec<(OsString, Option<FileKind>)>,
}

impl Level {
    fn next(&mut self) -> io::Result<Option<(OsString, Option<FileKind>)>> {
        if self.run.is_empty()
            && let Some(mut listing) = self.listing.take()
        {
            let mut weight = 0;
            while let Some(entry) = listing.next().transpose()? {
                weight += entry.0.len() + 48;
                self.run.push(entry);
                if weight > MAX_RUN_WEIGHT {
                    self.listing = Some(listing);
                    break;
                }
            }
            self.run.sort_unstable_by(|a, b| b.0.cmp(&a.0));
        }
        Ok(self.run.pop())
    }
}

pub(super) struct Walk {
    trees: Trees,
    next_root: usize,
    levels: Vec<Level>,
    /// The names of the roots, each with whether it has been packed. One may lie in another.
    packed_roots: HashMap<Vec<u8>, bool>,
    /// The error that has kept the walk out of the last folder. It follows that folder as an entry.
    obstacle: Option<Entry>,
}

impl Walk {
    pub fn new(trees: &Trees) -> Self {
        open_files::raise_limit();
        Self {
            trees: trees.clone(),
            next_root: 0,
            levels: Vec::new(),
            packed_roots: trees.roots.iter().map(|root| (root.name(), false)).collect(),
            obstacle: None,
        }
    }

    /// Returns `false` for a root that comes a second time, in the walk of another or by itself.
    fn is_new(&mut self, name: &[u8]) -> bool {
        !self.packed_roots.get_mut(name).is_some_and(|is_packed| std::mem::replace(is_packed, true))
    }

    fn root(&mut self, root: Root) -> Entry {
        let (name, current) = (root.name(), Arc::new(Folder::default()));
        let real = match root.follows && root.path.is_symlink() {
            true => root.path.canonicalize().unwrap_or_else(|_| root.path.clone()),
            false => root.path.clone(),
        };
        match current.status(real.as_os_str()) {
            Ok(status) => {
                let entry = self.visit(current, real.into(), Some(status.kind), root.path, name);
                Entry { is_named: true, ..entry }
            }
            Err(error) => Entry::new(Place::Unreadable(error), root.path, name),
        }
    }

    fn visit(
        &mut self,
        folder: Arc<Folder>,
        own_name: OsString,
        kind: Option<FileKind>,
        path: PathBuf,
        name: Vec<u8>,
    ) -> Entry {
        if name.len() >= MAX_NAME_LEN || name.len() > MAX_DEPTH && parts(&name).count() > MAX_DEPTH
        {
            let place = Place::Unreadable(io::Error::other("it is nested too deeply"));
            return Entry::new(place, path, name);
        }
        if kind == Some(FileKind::Folder) {
            match folder.open_folder(&own_name).and_then(|inner| self.enter(inner, &path, &name)) {
                Ok(inner) => return Entry::new(Place::Folder(inner), path, name),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => {
                    let place = Place::Unreadable(error);
                    self.obstacle = Some(Entry::new(place, path.clone(), name.clone()));
                }
            }
        }
        let is_file = kind == Some(FileKind::File);
        Entry::new(Place::In { folder, name: own_name, is_file }, path, name)
    }

    fn enter(&mut self, folder: Folder, path: &Path, name: &[u8]) -> io::Result<Arc<Folder>> {
        let folder = Arc::new(folder);
        let status = self.trees.stays_on_one_system.then(|| folder.own_status()).transpose()?;
        let system = status.map(|status| status.system);
        let is_mount = self.levels.last().is_some_and(|above| above.system != system);
        if is_mount && !self.packed_roots.contains_key(name) {
            return Ok(folder);
        }
        self.levels.push(Level {
            system,
            listing: Some(folder.entries()?),
            folder: Arc::clone(&folder),
            path: path.to_owned(),
            name: name.to_vec(),
            run: Vec::new(),
        });
        Ok(folder)
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        if let Some(obstacle) = self.obstacle.take() {
            return Some(obstacle);
        }
        while let Some(level) = self.levels.last_mut() {
            let (own_name, kind) = match level.next() {
                Ok(Some(entry)) => entry,
                Ok(None) => {
                    self.levels.pop();
                    continue;
                }
                Err(error) => {
                    let (path, name) = (level.path.clone(), level.name.clone());
                    return Some(Entry::new(Place::Unreadable(error), path, name));
                }
            };
            let (folder, path) = (Arc::clone(&level.folder), level.path.join(&own_name));
            let slash: &[u8] = if level.name.is_empty() { b"" } else { b"/" };
            let name = [&level.name, slash, own_name.as_encoded_bytes()].concat();
            let kind = kind.or_else(|| Some(folder.status(&own_name).ok()?.kind));
            let is_folder = kind == Some(FileKind::Folder);
            if !Excludes(&self.trees.excludes).cover(&self.levels[0].path, &path, is_folder)
                && self.is_new(&name)
            {
                return Some(self.visit(folder, own_name, kind, path, name));
            }
        }
        loop {
            let root = self.trees.roots.get(self.next_root)?.clone();
            self.next_root += 1;
            if self.is_new(&root.name()) {
                return Some(self.root(root));
            }
        }
    }
}
