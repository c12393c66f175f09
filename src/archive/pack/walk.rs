//! Goes through the trees in order of name, and follows what is renamed meanwhile.
//!
//! A name that has vanished may have been renamed, so its folder is listed again, and the new names
//! are packed too. A folder that has been moved to a part of the trees that is already packed makes
//! the archive incomplete. A file that a folder has replaced gets a second look.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::io;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::listing::{Entered, Listed, Listing};
use super::roots::{Destination, Trees};
use crate::archive::member::{MAX_DEPTH, MAX_NAME_LEN, parts};
use crate::archive::open_files;
use crate::fs::identity::ids_collide;
use crate::report::names::show;
use crate::select::{CACHE_TAG, Contents, is_metadata_name};
use crate::state;
use crate::sys::{FileId, FileKind, Folder};

/// Folders are listed again at the end of their root, which keeps the members of the others
/// together. But each stays open until then, so no more than this many wait.
const MAX_WAITING_FOLDERS: usize = 32;

/// Something to pack, which has not been looked at yet.
pub(super) struct Entry {
    pub place: Place,
    /// The path that messages show.
    pub path: PathBuf,
    /// Its name in the archive.
    pub name: Vec<u8>,
    /// Whether it is one of the roots, and was not just found in one.
    pub is_named: bool,
    /// The folder whose listing had it, if it may yet turn out to have vanished.
    pub parent: Option<Arc<Entered>>,
    /// Whether it comes from [`Walk::look_again`], which is done only once for a name.
    pub is_second_look: bool,
}

impl Entry {
    pub fn new(place: Place, path: PathBuf, name: Vec<u8>) -> Self {
        Self { place, path, name, is_named: false, parent: None, is_second_look: false }
    }
}

pub(super) enum Place {
    /// Anything but a folder that could be opened. Only what the listing calls a file is opened
    /// without a look, since opening a device may set it going.
    In {
        folder: Arc<Folder>,
        name: OsString,
        /// What it was when the walk came by. A folder has been reported as unreadable.
        listed: Option<FileKind>,
    },
    Folder(Arc<Folder>),
    /// Says that the folder of the previous entry is not entered.
    OtherFileSystem,
    Unreadable(io::Error),
}

pub(super) struct Walk {
    trees: Trees,
    next_root: usize,
    /// The index of the root that was visited last.
    root: usize,
    /// The folders that the walk is in, with the innermost last.
    levels: Vec<Listing>,
    /// The names of the roots, each with whether it has been packed. One may lie in another.
    packed_roots: HashMap<Vec<u8>, bool>,
    /// Errors and notes, which come out as entries before the walk goes on.
    remarks: VecDeque<Entry>,
    /// The entries whose names a folder has taken.
    to_look_at_again: VecDeque<Entry>,
    /// The folders in which a name has vanished.
    to_list_again: Vec<Arc<Entered>>,
    /// The folders that have vanished, and have not turned up under another name.
    lost_folders: HashMap<FileId, PathBuf>,
}

impl Walk {
    pub fn new(trees: &Trees) -> Self {
        open_files::raise_limit();
        Self {
            trees: trees.clone(),
            next_root: 0,
            root: 0,
            levels: Vec::new(),
            packed_roots: trees.roots.iter().map(|root| (root.name(), false)).collect(),
            remarks: VecDeque::new(),
            to_look_at_again: VecDeque::new(),
            to_list_again: Vec::new(),
            lost_folders: HashMap::new(),
        }
    }

    /// Has the walk look for the new name of an entry that has vanished, even if it has ended.
    pub fn look_for(&mut self, vanished: &Entry) {
        if let Some(parent) = &vanished.parent {
            self.list_again(parent);
        }
    }

    /// Has the walk enter the folder that has replaced an entry, even if it has ended.
    pub fn look_again(&mut self, replaced: Entry) {
        self.look_for(&replaced);
        self.to_look_at_again.push_back(replaced);
    }

    fn next_second_look(&mut self) -> Option<Entry> {
        while self.levels.is_empty() || self.to_look_at_again.len() >= MAX_WAITING_FOLDERS {
            let Entry { place, path, name, parent, .. } = self.to_look_at_again.pop_front()?;
            let entry = match (parent, place) {
                (Some(parent), Place::In { name: own_name, .. }) => {
                    let root = &self.trees.roots[parent.root].path;
                    if self.trees.filter.excludes().cover(root, &path, true) {
                        continue;
                    }
                    let listed = Listed { name: own_name, kind: Some(FileKind::Folder), id: None };
                    self.visit_in(parent, listed, path, name)
                }
                _ => self.visit_root(self.trees.roots.iter().position(|root| root.path == path)?),
            };
            return Some(Entry { is_second_look: true, ..entry });
        }
        None
    }

    fn list_again(&mut self, folder: &Arc<Entered>) {
        let is_waiting = self.to_list_again.iter().any(|other| Arc::ptr_eq(other, folder));
        if !is_waiting && folder.may_be_listed_again() {
            self.to_list_again.push(Arc::clone(folder));
        }
    }

    /// Starts the second listing of a folder, if one is due, and says whether one was.
    fn start_listing_again(&mut self) -> bool {
        if !self.levels.is_empty() && self.to_list_again.len() < MAX_WAITING_FOLDERS {
            return false;
        }
        let next = self.to_list_again.iter().position(|folder| !folder.is_being_listed());
        let Some(folder) = next.map(|index| self.to_list_again.remove(index)) else { return false };
        match Listing::new(Arc::clone(&folder)) {
            Ok(listing) => self.levels.push(listing),
            // The folder has been deleted as well.
            Err(error) if error.kind() == NotFound => {}
            Err(error) => self.add_error(error, &folder.path),
        }
        true
    }

    /// Searches the trees for the folders that have vanished. One that is not in them any more has
    /// been deleted or moved out, and is not missed.
    fn search_for_lost_folders(&mut self) {
        let mut search = Self::new(&self.trees);
        while !self.lost_folders.is_empty()
            && let Some(entry) = search.next_in_trees()
        {
            if let Place::Folder(folder) = &entry.place
                && let Some(old_path) = self.take_if_lost(folder)
            {
                let cause = format!("it was moved to {} before it was read", show(&entry.path));
                self.add_error(io::Error::other(cause), &old_path);
            }
        }
        self.lost_folders.clear();
    }

    /// The path under which `folder` has vanished, if it has.
    fn take_if_lost(&mut self, folder: &Folder) -> Option<PathBuf> {
        if self.lost_folders.is_empty() {
            return None;
        }
        self.lost_folders.remove(&folder.own_status().ok()?.id?)
    }

    fn add_error(&mut self, error: io::Error, path: &Path) {
        self.remarks.push_back(Entry::new(Place::Unreadable(error), path.to_owned(), Vec::new()));
    }

    /// Returns `false` for a root that comes a second time, in the walk of another or by itself.
    fn is_new(&mut self, name: &[u8]) -> bool {
        !self.packed_roots.get_mut(name).is_some_and(|is_packed| std::mem::replace(is_packed, true))
    }

    fn next_in_trees(&mut self) -> Option<Entry> {
        loop {
            if let Some(entry) = self.remarks.pop_front().or_else(|| self.next_second_look()) {
                return Some(entry);
            }
            if self.start_listing_again() {
                continue;
            }
            let entry = if self.levels.is_empty() {
                let (index, name) = (self.next_root, self.trees.roots.get(self.next_root)?.name());
                self.next_root += 1;
                self.is_new(&name).then(|| self.visit_root(index))
            } else {
                self.next_in_folder()
            };
            if entry.is_some() {
                return entry;
            }
        }
    }

    /// Takes one name from the innermost folder. There is no entry if the name is left out, or if
    /// the folder has ended.
    fn next_in_folder(&mut self) -> Option<Entry> {
        let level = self.levels.last_mut()?;
        let parent = Arc::clone(&level.entered);
        let (excludes, root) = (self.trees.filter.excludes(), &self.trees.roots[parent.root].path);
        let mut listed =
            match level.next(|name| excludes.cover(root, &parent.path.join(name), true)) {
                Ok(Some(listed)) => listed,
                Ok(None) => {
                    self.levels.pop();
                    return None;
                }
                Err(error) => {
                    self.add_error(error, &parent.path);
                    return None;
                }
            };
        if parent.is_cache && listed.name != CACHE_TAG {
            return None;
        }
        let path = parent.path.join(&listed.name);
        let slash: &[u8] = if parent.name.is_empty() { b"" } else { b"/" };
        let name = [&parent.name, slash, listed.name.as_encoded_bytes()].concat();
        listed.kind = listed.kind.or_else(|| Some(parent.folder.status(&listed.name).ok()?.kind));
        if excludes.cover(root, &path, listed.kind == Some(FileKind::Folder)) || !self.is_new(&name)
        {
            return None;
        }
        if listed.kind == Some(FileKind::Folder)
            && let Some(Destination { path: destination, id, stranger }) = &self.trees.destination
            && parent.folder.status(&listed.name).is_ok_and(|status| status.id.as_ref() == Some(id))
            && !ids_collide(destination, &path)
        {
            if let Some(stranger) = stranger {
                let why = format!(
                    "it holds {} beside the backup; give --to a folder of its own, or --exclude this one",
                    show(stranger)
                );
                self.add_error(io::Error::other(why), &path);
            }
            return None;
        }
        Some(self.visit_in(parent, listed, path, name))
    }

    fn visit_in(
        &mut self,
        parent: Arc<Entered>,
        listed: Listed,
        path: PathBuf,
        name: Vec<u8>,
    ) -> Entry {
        let place = self.visit(Some(&parent), listed, &path, &name);
        let parent = matches!(place, Place::In { .. }).then_some(parent);
        Entry { parent, ..Entry::new(place, path, name) }
    }

    fn visit_root(&mut self, index: usize) -> Entry {
        self.root = index;
        let root = self.trees.roots[index].clone();
        let name = root.name();
        let real = match root.follows && root.path.is_symlink() {
            true => root.path.canonicalize().unwrap_or_else(|_| root.path.clone()),
            false => root.path.clone(),
        };
        let place = match Folder::default().status(real.as_os_str()) {
            Ok(status) => {
                let listed = Listed { name: real.into(), kind: Some(status.kind), id: None };
                self.visit(None, listed, &root.path, &name)
            }
            Err(error) => Place::Unreadable(error),
        };
        Entry { is_named: true, ..Entry::new(place, root.path, name) }
    }

    /// Enters what is `listed`, if it is a folder. Only a root has no `parent`.
    fn visit(
        &mut self,
        parent: Option<&Arc<Entered>>,
        mut listed: Listed,
        path: &Path,
        name: &[u8],
    ) -> Place {
        if name.len() >= MAX_NAME_LEN || name.len() > MAX_DEPTH && parts(name).count() > MAX_DEPTH {
            return Place::Unreadable(io::Error::other("it is nested too deeply"));
        }
        let folder = parent.map_or_else(Arc::default, |parent| Arc::clone(&parent.folder));
        if listed.kind == Some(FileKind::Folder) {
            let opened = folder.open_folder(&listed.name);
            match opened.and_then(|inner| self.enter(parent, inner, path, name)) {
                Ok(inner) => return Place::Folder(inner),
                // The folder is gone, and something else may have its name.
                Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {
                    listed.kind = None;
                    if let Some(parent) = parent {
                        self.list_again(parent);
                        self.note_lost_folder(listed.id, path);
                    }
                }
                Err(error) => self.add_error(error, path),
            }
        }
        Place::In { folder, name: listed.name, listed: listed.kind }
    }

    fn note_lost_folder(&mut self, id: Option<Box<FileId>>, path: &Path) {
        match id {
            Some(id) => _ = self.lost_folders.insert(*id, path.to_owned()),
            None => {
                self.add_error(io::Error::other("it may have been moved before it was read"), path)
            }
        }
    }

    fn enter(
        &mut self,
        parent: Option<&Arc<Entered>>,
        folder: Folder,
        path: &Path,
        name: &[u8],
    ) -> io::Result<Arc<Folder>> {
        let folder = Arc::new(folder);
        let status = folder.own_status()?;
        let is_mount = parent.is_some_and(|parent| parent.system != status.system);
        let is_named = self.packed_roots.contains_key(name);
        let contents = self.trees.filter.contents_of(path, is_mount && !is_named);
        if contents == Contents::Nothing {
            self.remarks.push_back(Entry::new(Place::OtherFileSystem, path.into(), name.into()));
            return Ok(folder);
        }
        if state::is_state_folder(path, status.id) {
            return Ok(folder);
        }
        self.levels.push(Listing::new(Arc::new(Entered {
            folder: Arc::clone(&folder),
            path: path.to_owned(),
            name: name.to_vec(),
            root: parent.map_or(self.root, |parent| parent.root),
            system: status.system,
            is_cache: contents == Contents::OnlyCacheTag,
            is_metadata: parent.is_some_and(|parent| {
                parent.is_metadata || path.file_name().is_some_and(is_metadata_name)
            }),
            history: Default::default(),
        }))?);
        self.take_if_lost(&folder);
        Ok(folder)
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        let entry = self.next_in_trees();
        if entry.is_none() && !self.lost_folders.is_empty() {
            self.search_for_lost_folders();
            return self.remarks.pop_front();
        }
        entry
    }
}
