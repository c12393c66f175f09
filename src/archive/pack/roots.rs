//! The paths that were named, and the names that they get in the archive.

use std::collections::HashMap;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::archive::member::{ancestors, parts, shown};
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::select::exclude::Glob;
use crate::sys::{self, FileKind, Folder, Metadata, Status};

/// What to pack.
#[derive(Clone)]
pub(crate) struct Trees {
    pub roots: Arc<[Root]>,
    pub excludes: Vec<Glob>,
    pub stays_on_one_system: bool,
}

#[derive(Clone)]
pub(crate) struct Root {
    pub path: PathBuf,
    /// Whether a symlink here stands for what it leads to.
    pub follows: bool,
}

impl Root {
    /// Its name in the archive. As in tar, that is the path without a leading `/`, and without
    /// everything up to its last `..`.
    pub fn name(&self) -> Vec<u8> {
        let mut names = Vec::new();
        for component in self.path.components() {
            match component {
                Component::Normal(name) => names.push(name.as_encoded_bytes()),
                Component::ParentDir => names.clear(),
                _ => {}
            }
        }
        names.join(&b'/')
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        if self.follows { sys::metadata(&self.path) } else { sys::symlink_metadata(&self.path) }
    }
}

/// Refuses two roots that would give one name to different files.
pub(crate) fn refuse_clashes(roots: &[Root]) -> Result<()> {
    let mut by_name = HashMap::new();
    for (number, root) in roots.iter().enumerate() {
        by_name.entry(root.name()).or_insert(number);
    }
    for (number, root) in roots.iter().enumerate() {
        let name = root.name();
        let others = ancestors(&name).filter_map(|above| Some((above, *by_name.get(above)?)));
        for (above, other) in others.filter(|&(_, other)| other != number) {
            let (other, rest) = (&roots[other], &name[above.len()..]);
            let (Ok(own), Some(found)) = (status(&root.path), in_the_way(other, rest)) else {
                continue;
            };
            if found.is_none_or(|found| found.id != own.id) {
                let (a, b) = (show(&other.path), show(&root.path));
                let clash = format!("{a} and {b} would both lay claim to {}", shown(&name));
                return Err(Failure::usage(clash).hint("pack them apart").into());
            }
        }
    }
    Ok(())
}

/// What the walk of `root` finds at `rest`: a file, or no more than something that is no folder on
/// the way there. Nothing if that name is free.
fn in_the_way(root: &Root, rest: &[u8]) -> Option<Option<Status>> {
    let (mut path, mut found) = (root.path.clone(), status(&root.path).ok()?);
    for name in parts(rest) {
        if found.kind != FileKind::Folder {
            return Some(None);
        }
        path.push(Path::new(sys::name_from(name).ok()?));
        found = status(&path).ok()?;
    }
    Some(Some(found))
}

fn status(path: &Path) -> io::Result<Status> {
    Folder::default().status(path.as_os_str())
}
