//! Lists the files under a folder for `--recursive`, and says what it leaves out.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use crate::cli::sys::FileId;
use crate::cli::terminal::console::Console;
use crate::cli::terminal::names::show;

/// Beyond this many, only `--verbose` names each skipped file.
const MAX_NAMED_SKIPS: usize = 20;

pub(crate) enum Entry {
    File(PathBuf, Metadata),
    Folder(PathBuf),
    Unreadable(PathBuf, io::Error),
}

pub(crate) struct Walker<'a> {
    console: &'a Console,
    output_folder: Option<FileId>,
    /// Why a regular file of this name is no input, if it is none.
    skip_reason: &'a dyn Fn(&Path) -> Option<&'static str>,
    skipped: usize,
}

impl<'a> Walker<'a> {
    pub fn new(
        console: &'a Console,
        output_folder: Option<FileId>,
        skip_reason: &'a dyn Fn(&Path) -> Option<&'static str>,
    ) -> Self {
        Self { console, output_folder, skip_reason, skipped: 0 }
    }

    /// Everything under `root`, in order of name. One folder is open at a time.
    pub fn walk(&mut self, root: &Path) -> Vec<Entry> {
        let mut entries = Vec::new();
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            let listing = fs::read_dir(&folder)
                .and_then(|listing| listing.map(|entry| Ok(entry?.path())).collect());
            let mut paths: Vec<PathBuf> = match listing {
                Ok(paths) => paths,
                Err(error) => {
                    entries.push(Entry::Unreadable(folder, error));
                    continue;
                }
            };
            paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
            entries.push(Entry::Folder(folder));
            let first_new = folders.len();
            for path in paths {
                match fs::symlink_metadata(&path) {
                    Err(error) => entries.push(Entry::Unreadable(path, error)),
                    Ok(metadata) => match self.reason_to_skip(&path, &metadata) {
                        Some(reason) => self.skip(&path, reason),
                        None if metadata.is_dir() => folders.push(path),
                        None => entries.push(Entry::File(path, metadata)),
                    },
                }
            }
            folders[first_new..].reverse();
        }
        entries
    }

    pub fn finish(self) {
        if self.skipped > MAX_NAMED_SKIPS && !self.console.is_verbose() {
            self.console.note(format_args!(
                "skipped {} more; -v names them all",
                self.skipped - MAX_NAMED_SKIPS
            ));
        }
    }

    fn reason_to_skip(&self, path: &Path, metadata: &Metadata) -> Option<&'static str> {
        if metadata.is_symlink() {
            Some("a symlink")
        } else if metadata.is_dir() {
            (self.output_folder.is_some() && FileId::of(metadata, Some(path)) == self.output_folder)
                .then_some("the output folder")
        } else if metadata.is_file() {
            (self.skip_reason)(path)
        } else {
            Some("a special file")
        }
    }

    fn skip(&mut self, path: &Path, reason: &str) {
        self.skipped += 1;
        if self.skipped <= MAX_NAMED_SKIPS || self.console.is_verbose() {
            self.console.note(format_args!("{}: skipped: {reason}", show(path)));
        }
    }
}
