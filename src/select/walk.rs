//! Lists the files under a folder for `--recursive`, and says what it leaves out.

use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use super::filter::{CACHE_TAG, Contents};
use super::neighbours::Skip;
use super::request::Purpose;
use super::scope::Scope;
use crate::fs::name_lock::is_lock_folder;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::{count, show};
use crate::state;
use crate::sys::{self, FileId, Metadata};

/// Beyond this many, only `--verbose` names each skipped file.
const MAX_NAMED_SKIPS: usize = 20;

pub(super) enum Entry {
    File(PathBuf),
    Folder(WalkedFolder),
    Unreadable(PathBuf, io::Error),
    Refused(PathBuf, Failure),
    /// An encrypted file that should be there, and the companion or symlink that shows it.
    Gone {
        file: PathBuf,
        witness: PathBuf,
    },
}

pub(super) struct WalkedFolder {
    pub path: PathBuf,
    pub metadata: Metadata,
    pub is_mount_point: bool,
    /// Whether the walk goes on to all that is in it.
    pub is_entered: bool,
}

impl WalkedFolder {
    pub fn new(path: PathBuf, metadata: Metadata) -> Self {
        Self { path, metadata, is_mount_point: false, is_entered: true }
    }
}

/// Everything under one folder, in order of name, with the files of a folder before its folders.
pub(super) struct Walk<'a> {
    scope: &'a Scope<'a>,
    /// The file system of the top folder.
    system: Option<u64>,
    /// What is yet to be looked at, last first. A folder is listed only when its turn comes.
    pending: Vec<Pending>,
}

enum Pending {
    /// With the file system of the folder that holds it.
    Name(PathBuf, FileType, Option<u64>),
    Top(PathBuf, Box<Metadata>),
}

impl<'a> Walk<'a> {
    pub fn new(root: &Path, metadata: Metadata, scope: &'a Scope<'a>) -> Self {
        Self {
            scope,
            system: sys::device_of(&metadata),
            pending: vec![Pending::Top(root.into(), metadata.into())],
        }
    }

    pub fn next(&mut self, walker: &mut Walker) -> Option<Entry> {
        loop {
            let (folder, outer_system) = match self.pending.pop()? {
                Pending::Top(path, metadata) => {
                    let outer = sys::metadata(path.join("..")).ok();
                    (WalkedFolder::new(path, *metadata), outer.as_ref().and_then(sys::device_of))
                }
                Pending::Name(path, kind, outer) => match walker.admit(path, kind, self.scope) {
                    Some(Entry::Folder(folder)) => (folder, outer),
                    Some(entry) => return Some(entry),
                    None => continue,
                },
            };
            return Some(self.enter(folder, outer_system, walker));
        }
    }

    fn enter(
        &mut self,
        mut folder: WalkedFolder,
        outer_system: Option<u64>,
        walker: &Walker,
    ) -> Entry {
        let (request, system) = (self.scope.request, sys::device_of(&folder.metadata));
        // A bind mount may be of the same file system. Only a mirror has a use for the answer.
        folder.is_mount_point = system != outer_system
            || request.purpose == Purpose::Update && sys::is_mount_point(&folder.path);
        let contents = request.selection.filter.contents_of(&folder.path, system != self.system);
        folder.is_entered = contents == Contents::All;
        if contents == Contents::Nothing {
            walker.reporter.note(format_args!(
                "{}: not entered: it is another file system",
                show(&folder.path)
            ));
            return Entry::Folder(folder);
        }
        let mut names = match list(&folder.path) {
            Ok(names) => names,
            Err(error) => return Entry::Unreadable(folder.path, error),
        };
        if contents == Contents::OnlyCacheTag {
            walker.reporter.detail(format_args!("{}: excluded: it is a cache", show(&folder.path)));
            names.retain(|(path, _)| path.ends_with(CACHE_TAG));
        }
        // Siblings' paths differ only in their names, and are quicker to compare whole.
        names.sort_unstable_by(|a, b| {
            (b.1.is_dir(), b.0.as_os_str()).cmp(&(a.1.is_dir(), a.0.as_os_str()))
        });
        self.pending
            .extend(names.into_iter().map(|(path, kind)| Pending::Name(path, kind, system)));
        Entry::Folder(folder)
    }
}

/// The path and the type of each entry of `folder`, in no order.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.file_type() {
            Ok(kind) => entries.push((entry.path(), kind)),
            // Some file systems have to be asked for the type, by which time the name may be gone.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(entries)
}

/// Decides about each name that a walk or a list comes to, and counts those that it leaves out.
pub(super) struct Walker<'a> {
    reporter: &'a Reporter,
    skipped: usize,
    symlinks: u64,
}

impl<'a> Walker<'a> {
    pub fn new(reporter: &'a Reporter) -> Self {
        Self { reporter, skipped: 0, symlinks: 0 }
    }

    /// Nothing, if what is at `path` is left out.
    pub fn admit(&mut self, path: PathBuf, kind: FileType, scope: &Scope) -> Option<Entry> {
        let skip = if scope.excludes(&path, kind.is_dir()) {
            self.reporter.detail(format_args!("{}: excluded", show(&path)));
            Skip::Silently
        } else if let Some(skip) = scope.skip_reason(&path, kind) {
            skip
        } else if kind.is_symlink() {
            self.symlinks += 1;
            Skip::Because("a symlink")
        } else if kind.is_dir() {
            match sys::symlink_metadata(&path) {
                Ok(it) if scope.is_output_folder(&path, &it) => Skip::Because("the output folder"),
                Ok(it)
                    if state::is_state_folder(&path, FileId::of(&it)) || is_lock_folder(&path) =>
                {
                    Skip::Silently
                }
                Ok(metadata) => return Some(Entry::Folder(WalkedFolder::new(path, metadata))),
                Err(error) => return Some(Entry::Unreadable(path, error)),
            }
        } else if kind.is_file() {
            return Some(Entry::File(path));
        } else {
            Skip::Because("a special file")
        };
        self.leave_out(path, skip, scope)
    }

    /// Says why `path` is no input, or returns the file that it shows to be gone.
    pub fn leave_out(&mut self, path: PathBuf, skip: Skip, scope: &Scope) -> Option<Entry> {
        match skip {
            Skip::Gone(file) if !scope.excludes(&file, false) => {
                return Some(Entry::Gone { file, witness: path });
            }
            Skip::Refused(failure) => return Some(Entry::Refused(path, failure)),
            Skip::Because(reason) => self.skip(&path, reason),
            Skip::WithWarning(reason) => {
                self.reporter.warn(format_args!("{}: skipped: {reason}", show(&path)));
            }
            Skip::Silently | Skip::Gone(_) => {}
        }
        None
    }

    pub fn skip(&mut self, path: &Path, reason: &str) {
        self.skipped += 1;
        if self.skipped <= MAX_NAMED_SKIPS || self.reporter.is_verbose() {
            self.reporter.note(format_args!("{}: skipped: {reason}", show(path)));
        }
    }

    pub fn finish(self, suggests_pack: bool) {
        if self.skipped > MAX_NAMED_SKIPS && !self.reporter.is_verbose() {
            self.reporter.note(format_args!(
                "skipped {} more; -v names them all",
                self.skipped - MAX_NAMED_SKIPS
            ));
        }
        if self.symlinks > 0 {
            let hint = if suggests_pack { ", which only `aegisx pack` keeps" } else { "" };
            self.reporter.warn(format_args!("skipped {}{hint}", count(self.symlinks, "symlink")));
        }
    }
}
