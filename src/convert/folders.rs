//! The folders under `--output-dir`, which are made even if they hold no file.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::rules::OutputRules;
use crate::fs::output::Outputs;
use crate::fs::paths::folder_of;
use crate::fs::stamp::Preserved;
use crate::report::Reporter;
use crate::report::names::show;
use crate::select::{Direction, Folder, WritableFolders};
use crate::sys::{self, Metadata};

/// The output folders of a run, while it fills them.
pub(crate) struct OutputFolders {
    /// Those that get the time and the mode of their sources at the end.
    to_stamp: Vec<(PathBuf, Preserved)>,
    /// Those that keep the mode which they have.
    writable: WritableFolders,
    reporter: Reporter,
}

impl OutputFolders {
    /// Makes the folders before jobs could race to, and reports those that cannot be made.
    pub(super) fn make(
        folders: &[Folder],
        rules: &OutputRules,
        direction: Direction,
        open: &OpenFolders,
        outputs: &Outputs,
        reporter: &Reporter,
    ) -> Self {
        let is_restore = direction == Direction::Decrypt;
        let private = if is_restore { private_tops(folders, rules) } else { HashSet::new() };
        let mut made = Self {
            to_stamp: Vec::new(),
            writable: WritableFolders::default(),
            reporter: reporter.clone(),
        };
        let mut created = Vec::new();
        for folder @ Folder { path, stamp, .. } in folders {
            let existing = sys::symlink_metadata(path).ok();
            let gets_stamp = gets_stamp(folder, existing.as_ref(), rules);
            let was_read_only = stamp
                .and_then(|it| it.rights)
                .is_some_and(|it| WritableFolders::is_read_only(it.mode));
            if !gets_stamp && (rules.updates || rules.preserves && was_read_only) {
                made.writable.add(path);
            }
            if !existing.is_some_and(|it| it.is_dir()) {
                match outputs.create_folders(path) {
                    Ok(new) => created.extend(new),
                    Err(error) => {
                        reporter.error(&anyhow::Error::new(error).context(show(path)));
                        continue;
                    }
                }
            }
            let Some(mut stamp) = stamp.filter(|_| gets_stamp) else { continue };
            stamp = open.limit(path, stamp);
            if private.contains(path.as_path()) {
                stamp = stamp.limited_to(|| 0o700);
            }
            if is_restore {
                sys::remove_acl_at(path);
            }
            // It is private before anything is put in it, and read-only only afterwards.
            if let Some(rights) = stamp.rights {
                let _ = rights.with_owner(WritableFolders::OPEN_TO_OWNER).give_at(path);
            }
            made.to_stamp.push((path.clone(), stamp));
        }
        if let Err(error) = outputs.sync_new_folders(&created) {
            reporter.error(&error);
        }
        made
    }

    /// Sets the times and the modes. Call it after the last change to what the folders hold.
    pub fn finish(self) {
        let mut refused = None;
        for (path, stamp) in self.to_stamp.iter().rev() {
            if !has_stamp(path, stamp) {
                let _ = sys::open_to_sync(path).map(|folder| stamp.put_time_on(&folder));
                let _ = stamp.rights.map(|rights| rights.give_at(path));
                refused = (!has_stamp(path, stamp)).then_some(path).or(refused);
            }
        }
        if let Some(path) = refused {
            self.reporter
                .note(format_args!("{}: could not be given its time and mode", show(path)));
        }
    }
}

/// `--preserve` stamps the folders that it makes. A mirror's folders keep following their sources,
/// except that `--output-dir` itself, which may be anyone's, never lets in other people than it did.
fn gets_stamp(folder: &Folder, existing: Option<&Metadata>, rules: &OutputRules) -> bool {
    let Some(existing) = existing else { return rules.preserves };
    let lets_in_the_same = || {
        let wanted = folder.stamp.and_then(|stamp| stamp.rights).map(|it| it.mode_for(existing));
        let shared = |mode: Option<u32>| mode.map(|mode| mode | WritableFolders::OPEN_TO_OWNER);
        shared(sys::mode_of(existing)) == shared(wanted)
    };
    let is_top = rules.destination.folder() == Some(&folder.path);
    rules.updates && existing.is_dir() && (!is_top || lets_in_the_same())
}

/// For a restore into folders that exist already, and so keep their modes.
///
/// A file that anyone may read is still private in a folder that only its owner may enter. Where the
/// existing folder lets in more people than its source did, what is put in it must keep them out itself.
#[derive(Default)]
pub(super) struct OpenFolders(HashMap<PathBuf, u32>);

impl OpenFolders {
    pub fn find(folders: &[Folder]) -> Self {
        const CLASSES: [u32; 2] = [0o070, 0o007];
        let shut_out =
            |mode: u32| CLASSES.into_iter().filter(|class| mode & class & 0o111 == 0).sum::<u32>();
        let mut open = Self::default();
        for Folder { path, stamp, .. } in folders {
            let existing = sys::metadata(path).ok().as_ref().and_then(sys::mode_of);
            if let Some((existing, source)) = existing.zip(stamp.and_then(|stamp| stamp.rights)) {
                let withheld =
                    (open.withheld_at(path) | shut_out(source.mode)) & !shut_out(existing);
                open.0.extend((withheld != 0).then(|| (path.clone(), withheld)));
            }
        }
        open
    }

    /// `stamp` as it may be given to the file or folder at `path`.
    pub fn limit(&self, path: &Path, stamp: Preserved) -> Preserved {
        stamp.limited_to(|| !self.withheld_at(path))
    }

    fn withheld_at(&self, path: &Path) -> u32 {
        self.0.get(folder_of(path)).copied().unwrap_or(0)
    }
}

/// The highest folders that a restore will make. Nothing authenticates the modes of what is in them,
/// so only their owner gets in.
fn private_tops<'a>(folders: &'a [Folder], rules: &'a OutputRules) -> HashSet<&'a Path> {
    let all: HashSet<_> = folders.iter().map(|folder| folder.path.as_path()).collect();
    match rules.destination.folder() {
        Some(top) if !top.exists() => [top].into(),
        _ => all.iter().copied().filter(|path| !all.contains(folder_of(path))).collect(),
    }
}

fn has_stamp(path: &Path, stamp: &Preserved) -> bool {
    sys::metadata(path).is_ok_and(|now| {
        stamp.is_time_of(&now)
            && stamp.rights.is_none_or(|it| sys::mode_of(&now) == Some(it.mode_for(&now)))
    })
}
