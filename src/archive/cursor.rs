//! Looks up members' names in a tree that is only read. Like `unpack`, it opens each folder from the
//! one above it, and passes through no symlink.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::member::{parts, split};
use crate::sys::{self, FileKind, Folder, Status};

/// What a tree has at the name of a folder.
pub(super) enum Found {
    Folder(Arc<Folder>),
    Nothing,
    /// Something that is no folder has that name, or a name on the way there.
    Obstacle,
}

pub(super) struct Cursor {
    top: PathBuf,
    /// The names at which a symlink is followed after all.
    pub followed: HashSet<Vec<u8>>,
    /// The name of the last open folder.
    name: Vec<u8>,
    /// The open folders from the top on, each with the length of its name.
    levels: Vec<(Arc<Folder>, usize)>,
}

impl Cursor {
    pub fn open(top: &Path) -> io::Result<Self> {
        super::open_files::raise_limit();
        let levels = vec![(Arc::new(Folder::open(top)?), 0)];
        Ok(Self { top: top.to_owned(), followed: HashSet::new(), name: Vec::new(), levels })
    }

    /// Goes to the folder of this normalized name.
    pub fn enter(&mut self, name: &[u8]) -> io::Result<Found> {
        while self.levels.len() > 1
            && !matches!(name.strip_prefix(&self.name[..]), Some([] | [b'/', ..]))
        {
            self.levels.pop();
            self.name.truncate(self.last().1);
        }
        for part in parts(&name[self.name.len()..]) {
            let (above, own_name) = (&self.last().0, sys::name_from(part)?);
            let inner = &name[..self.name.len() + usize::from(!self.name.is_empty()) + part.len()];
            let folder = match above.open_folder(own_name) {
                Ok(folder) => folder,
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Found::Nothing),
                Err(error) => match above.status(own_name)?.kind {
                    FileKind::Folder => return Err(error),
                    FileKind::Symlink if self.followed.contains(inner) => {
                        Folder::open(&path_of(&self.top, inner)?)?
                    }
                    _ => return Ok(Found::Obstacle),
                },
            };
            self.name = inner.to_vec();
            self.levels.push((Arc::new(folder), self.name.len()));
        }
        Ok(Found::Folder(Arc::clone(&self.last().0)))
    }

    /// What has this normalized name, if anything has.
    pub fn status(&mut self, name: &[u8]) -> io::Result<Option<Status>> {
        let (above, own_name) = split(name);
        match self.enter(above)? {
            Found::Folder(top) if name.is_empty() => top.own_status().map(Some),
            Found::Folder(folder) => status_in(&folder, own_name),
            Found::Nothing | Found::Obstacle => Ok(None),
        }
    }

    fn last(&self) -> &(Arc<Folder>, usize) {
        self.levels.last().expect("the top stays open")
    }
}

pub(super) fn status_in(folder: &Folder, name: &[u8]) -> io::Result<Option<Status>> {
    match folder.status(sys::name_from(name)?) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        status => status.map(Some),
    }
}

/// The path of the member `name` under the folder `top`.
pub(super) fn path_of(top: &Path, name: &[u8]) -> io::Result<PathBuf> {
    parts(name).try_fold(top.to_owned(), |path, part| sys::name_from(part).map(|it| path.join(it)))
}
