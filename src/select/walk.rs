//! Lists the files under a folder for `--recursive`, and says what it leaves out.

use std::fs::FileType;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::neighbours::Skip;
use super::scope::Scope;
use crate::report::Reporter;
use crate::report::names::{count, show};
use crate::sys::{self, Metadata};

/// Beyond this many, only `--verbose` names each skipped file.
const MAX_NAMED_SKIPS: usize = 20;

pub(super) enum Entry {
    File(PathBuf),
    Folder(PathBuf, Metadata),
    Unreadable(PathBuf, io::Error),
    /// An encrypted file that should be there, and the companion or symlink that shows it.
    Gone {
        file: PathBuf,
        witness: PathBuf,
    },
}

pub(super) struct Walker<'a> {
    reporter: &'a Reporter,
    skipped: usize,
    symlinks: u64,
}

impl<'a> Walker<'a> {
    pub fn new(reporter: &'a Reporter) -> Self {
        Self { reporter, skipped: 0, symlinks: 0 }
    }

    /// Everything under `root`, in order of name, with the files of a folder before its folders.
    pub fn walk(&mut self, root: &Path, metadata: Metadata, scope: &Scope) -> Vec<Entry> {
        // Siblings' paths differ only in their names, and are quicker to compare whole.
        let order = |a: &DirEntry, b: &DirEntry| {
            let [a, b] = [a, b].map(|it| (it.file_type().is_dir(), it.path().as_os_str()));
            a.cmp(&b)
        };
        let mut entries = vec![Entry::Folder(root.to_owned(), metadata)];
        let mut tree = WalkDir::new(root).min_depth(1).sort_by(order).into_iter();
        while let Some(entry) = tree.next() {
            match entry {
                Ok(entry) => {
                    let kind = entry.file_type();
                    let admitted = self.admit(entry.into_path(), kind, scope);
                    if kind.is_dir() && !matches!(admitted, Some(Entry::Folder(..))) {
                        tree.skip_current_dir();
                    }
                    entries.extend(admitted);
                }
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    entries.pop_if(|last| matches!(last, Entry::Folder(it, _) if *it == path));
                    let cause = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
                    entries.push(Entry::Unreadable(path, cause));
                }
            }
        }
        entries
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
                Ok(metadata) => return Some(Entry::Folder(path, metadata)),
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
