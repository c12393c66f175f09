//! The paths that were named, and the names that they get in the archive.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::archive::member::{ancestors, parts, shown};
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::select::Filter;
use crate::sys::{self, FileId, FileKind, Folder, Metadata, Status};

/// What to pack.
#[derive(Clone)]
pub(super) struct Trees {
    pub roots: Arc<[Root]>,
    pub filter: Filter,
    pub destination: Option<Destination>,
}

/// The folder of the backup that the trees go to, which is never packed.
#[derive(Clone)]
pub(super) struct Destination {
    pub path: PathBuf,
    pub id: FileId,
    /// Something in it that is no part of the backup, and so would be missed.
    pub stranger: Option<OsString>,
}

impl Trees {
    /// A length that the archive is unlikely to exceed: the space that is in use where the first
    /// few roots lie.
    pub fn most_len(&self) -> u64 {
        let used = self.roots.iter().take(64).filter_map(|root| {
            Some((sys::device_of(&root.metadata().ok()?), sys::used_space(&root.path)?))
        });
        used.collect::<HashMap<_, _>>().into_values().fold(0, u64::saturating_add)
    }
}

#[derive(Clone)]
pub(super) struct Root {
    pub path: PathBuf,
    /// Whether a symlink here stands for what it leads to.
    pub follows: bool,
}

impl Root {
    /// Its name in the archive.
    pub fn name(&self) -> Vec<u8> {
        member_name(&self.path)
    }

    pub fn is_folder(&self) -> bool {
        self.metadata().is_ok_and(|metadata| metadata.is_dir())
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        if self.follows { sys::metadata(&self.path) } else { sys::symlink_metadata(&self.path) }
    }
}

/// As in tar, a member's name is its path without a leading `/`, and without everything up to its
/// last `..`.
pub(super) fn member_name(path: &Path) -> Vec<u8> {
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(name.as_encoded_bytes()),
            Component::ParentDir => names.clear(),
            _ => {}
        }
    }
    names.join(&b'/')
}

/// Refuses two roots that would give one name to different files.
pub(super) fn refuse_clashes(roots: &[Root]) -> Result<()> {
    let mut by_name = HashMap::new();
    for (number, root) in roots.iter().enumerate() {
        by_name.entry(root.name()).or_insert(number);
    }
    for (number, root) in roots.iter().enumerate() {
        let name = root.name();
        let others = ancestors(&name).filter_map(|above| Some((above, *by_name.get(above)?)));
        for (above, other) in others.filter(|&(_, other)| other != number) {
            let (other, rest) = (&roots[other], &name[above.len()..]);
            if status(&root.path).is_ok_and(|own| holds_other_file(other, rest, &own)) {
                let (a, b) = (show(&other.path), show(&root.path));
                let clash = format!("{a} and {b} would both lay claim to {}", shown(&name));
                return Err(Failure::usage(clash).hint("pack them apart").into());
            }
        }
    }
    Ok(())
}

/// Whether the walk of `root` finds another file than `own` at the path `rest`, or something that is
/// no folder on the way there.
fn holds_other_file(root: &Root, rest: &[u8], own: &Status) -> bool {
    let mut path = root.path.clone();
    for name in parts(rest) {
        match (status(&path), sys::name_from(name)) {
            (Ok(found), _) if found.kind != FileKind::Folder => return true,
            (Ok(_), Ok(name)) => path.push(name),
            _ => return false,
        }
    }
    status(&path).is_ok_and(|found| found.id != own.id)
}

fn status(path: &Path) -> io::Result<Status> {
    Folder::default().status(path.as_os_str())
}
