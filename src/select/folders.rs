//! The folders of a mirrored tree, which are made even if they hold no file.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::fs::output::Outputs;
use crate::fs::paths::folder_of;
use crate::fs::rights::Rights;
use crate::fs::stamp::Stamp;
use crate::report::Reporter;
use crate::report::names::show;
use crate::sys::{self, Metadata};

/// What a folder's owner needs to fill it.
const OPEN_TO_OWNER: u32 = 0o700;

#[derive(Default)]
pub(crate) struct Mirror {
    folders: Vec<Folder>,
    /// Those that keep the mode that they have.
    unlocked: Unlocked,
    /// Whether the folders will hold plaintext.
    is_restore: bool,
}

/// Read-only folders, as `--preserve` leaves them, that their owner may change until this is dropped.
#[derive(Default)]
pub(crate) struct Unlocked(Vec<(PathBuf, u32)>);

impl Unlocked {
    pub(crate) fn add(&mut self, folder: &Path) {
        if let Some(mode) = sys::metadata(folder).ok().as_ref().and_then(sys::mode_of)
            && is_locked(mode)
            && sys::set_mode_at(folder, mode | OPEN_TO_OWNER).is_ok()
        {
            self.0.push((folder.to_owned(), mode));
        }
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        for (folder, mode) in self.0.iter().rev() {
            let _ = sys::set_mode_at(folder, *mode);
        }
    }
}

fn is_locked(mode: u32) -> bool {
    mode & 0o200 == 0
}

struct Folder {
    path: PathBuf,
    /// Once the folder is made, only if it is to get it.
    stamp: Option<Stamp>,
}

/// Which folders get the time and the mode of their sources.
#[derive(Clone, Copy)]
pub(crate) enum Stamped<'a> {
    None,
    New,
    /// `--output-dir` itself may be anyone's, and so gets no new mode.
    AllBelow(&'a Path),
}

impl Mirror {
    pub(crate) fn add(&mut self, path: PathBuf, source: &Path, metadata: &Metadata) {
        let stamp = Stamp::of(metadata).map(|it| it.limited_to(|| sys::allowed_by_acl_at(source)));
        self.folders.push(Folder { path, stamp });
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.folders.iter().map(|folder| folder.path.as_path())
    }

    /// Lets only the owner into the highest folders that a restore into `output_dir` will make.
    pub(crate) fn keep_tops_private(&mut self, output_dir: &Path) {
        self.is_restore = true;
        let all: HashSet<_> = self.paths().map(Path::to_owned).collect();
        let is_new = !output_dir.exists();
        for Folder { path, stamp } in &mut self.folders {
            if path == output_dir || !is_new && !all.contains(folder_of(path)) {
                *stamp = stamp.map(|stamp| stamp.limited_to(|| 0o700));
            }
        }
    }

    /// Makes the folders, before parallel jobs could race to. Returns those that it could not.
    pub(crate) fn make(&mut self, outputs: &Outputs, which: Stamped) -> Vec<(PathBuf, io::Error)> {
        self.folders.sort_by(|a, b| a.path.cmp(&b.path));
        let (mut failures, mut made) = (Vec::new(), Vec::new());
        for Folder { path, stamp } in &mut self.folders {
            let found = sys::symlink_metadata(&path).ok();
            let mode = stamp.and_then(|stamp| stamp.rights).map(|rights| rights.mode);
            let lets_in_the_same = |found: &Metadata| {
                let wanted = stamp.and_then(|stamp| stamp.rights).map(|it| it.mode_for(found));
                let open = |mode: Option<u32>| mode.map(|mode| mode | OPEN_TO_OWNER);
                open(sys::mode_of(found)) == open(wanted)
            };
            let is_alike = found.as_ref().is_some_and(lets_in_the_same);
            stamp.take_if(|_| match (which, &found) {
                (Stamped::None, _) | (Stamped::New, Some(_)) => true,
                (_, None) => false,
                (Stamped::AllBelow(top), Some(found)) => {
                    !found.is_dir() || top == path && !is_alike
                }
            });
            let may_unlock = match which {
                Stamped::None => false,
                Stamped::New => mode.is_some_and(is_locked),
                Stamped::AllBelow(_) => true,
            };
            if may_unlock && stamp.is_none() {
                self.unlocked.add(path);
            }
            if !found.is_some_and(|found| found.is_dir()) {
                match outputs.create_folders(path) {
                    Ok(new) => made.extend(new),
                    Err(error) => {
                        *stamp = None;
                        failures.push((path.clone(), error));
                    }
                }
            }
            // It is private before anything is put in it, and read-only only afterwards.
            if let Some(rights) = stamp.and_then(|stamp| stamp.rights) {
                if self.is_restore {
                    sys::remove_acl_at(path);
                }
                let _ = rights.with_owner(OPEN_TO_OWNER).give_at(path);
            }
        }
        if let Err(error) = outputs.sync_new_folders(&made) {
            failures.push((made.swap_remove(0), io::Error::other(error)));
        }
        failures
    }

    /// Call it after the last change to what the folders hold.
    pub fn stamp(&self, reporter: &Reporter) {
        let mut refused = None;
        for Folder { path, stamp } in self.folders.iter().rev() {
            let Some(stamp) = stamp else { continue };
            let has_all = |now: Metadata| {
                let has_mode = |it: Rights| sys::mode_of(&now) == Some(it.mode_for(&now));
                stamp.is_time_of(&now) && stamp.rights.is_none_or(has_mode)
            };
            let is_stamped = || sys::metadata(path).is_ok_and(has_all);
            if !is_stamped() {
                let _ = sys::open_to_sync(path).map(|folder| stamp.put_time_on(&folder));
                let _ = stamp.rights.map(|rights| rights.give_at(path));
                refused = (!is_stamped()).then_some(path).or(refused);
            }
        }
        if let Some(path) = refused {
            reporter.note(format_args!("{}: could not be given its time and mode", show(path)));
        }
    }
}
