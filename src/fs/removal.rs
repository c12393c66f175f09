//! `--rm`: removes the file that was read, as it was read, and no other.
//!
//! No system unlinks a name only if it holds a given file. So the file is first renamed aside, where
//! nothing else will replace or open it, and is checked there.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::entry::Entry;
use super::identity::{is_at, look_alike};
use super::staging::rename_new;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys::{self, FileId, KeptByRename, Metadata, cleanup};

/// What an input was like before it was read.
pub(super) struct Removal {
    path: PathBuf,
    before: Metadata,
    kept_by_rename: KeptByRename,
    id: Option<FileId>,
    /// A write through a mapping need not move any of the file's times.
    had_writer: bool,
}

impl Removal {
    pub fn prepare(path: &Path, file: &File) -> Result<Self> {
        let before = sys::metadata_of(file)?;
        let id = FileId::of(&before);
        Ok(Self {
            path: path.to_owned(),
            before,
            kept_by_rename: sys::kept_by_rename(file),
            id,
            had_writer: sys::has_writer(file),
        })
    }

    /// Closes and removes the file. Says whether its data lives on under another name.
    pub fn carry_out(self, file: File) -> Result<bool> {
        let has_other_name = self.check_in_place(&file)?;
        drop(file);
        cleanup::watch();
        cleanup::atomically(|_| {
            // The name is not a hidden one, since SIGKILL can leave the file there.
            let original = Entry::at(&self.path);
            let aside = original.random_sibling("aside")?;
            original.rename_over(&aside).context("not removed")?;
            let removed = self
                .check_aside(aside.name().as_ref())
                .and_then(|()| aside.remove().context("not removed"));
            removed.map_err(|error| self.put_back(&aside, error))
        })?;
        Ok(has_other_name)
    }

    /// Finds all but a last-moment change, so that a file in use is hardly ever moved.
    fn check_in_place(&self, file: &File) -> Result<bool> {
        let is_written = !self.matches(&sys::fresh_metadata(file)?);
        let now = sys::metadata(&self.path).context("not removed")?;
        // Removing a second name, perhaps in this very run, also moves the change time.
        let is_touched = sys::link_count(&self.before) == 1
            && sys::change_time(&now) != sys::change_time(&self.before);
        let is_replaced = !is_at(file, &self.path).context("not removed")? || !self.matches(&now);
        if is_written || is_touched || is_replaced {
            return Err(changed());
        }
        if self.had_writer || sys::has_writer(file) {
            return Err(in_use());
        }
        if sys::is_mount_point(&self.path) {
            return Err(Failure::new("not removed, because it is a mount point").into());
        }
        Ok(self.path.is_symlink() || sys::link_count(&now) > 1)
    }

    fn check_aside(&self, aside: &Path) -> Result<()> {
        // Opening anything but a regular file could block.
        if aside.is_file() && sys::has_writer(&File::open(aside).context("not removed")?) {
            return Err(in_use());
        }
        let now = sys::metadata(aside).context("not removed")?;
        let is_replaced = self.kept_by_rename.id && self.id != FileId::of(&now);
        if is_replaced || !self.matches(&now) { Err(changed()) } else { Ok(()) }
    }

    fn matches(&self, now: &Metadata) -> bool {
        // A new file can get the number of one that is gone, but not its time of birth.
        now.is_file()
            && look_alike(now, &self.before)
            && (!self.kept_by_rename.birth || now.created().ok() == self.before.created().ok())
    }

    fn put_back(&self, aside: &Entry, error: anyhow::Error) -> anyhow::Error {
        match rename_new(aside, &Entry::at(&self.path)) {
            Ok(()) => error,
            Err(_) => {
                Failure::new(format!("{}; it is now {}", Failure::of(error), show(aside.name())))
                    .hint("it could not have its name back, which a newer file may have taken")
                    .into()
            }
        }
    }
}

fn changed() -> anyhow::Error {
    Failure::new("not removed, because it changed while it was being read")
        .hint("the output may lack that change; run again with -f")
        .into()
}

fn in_use() -> anyhow::Error {
    Failure::new("not removed, because another program had it open for writing")
        .hint("the output may lack its changes; run again with -f when that program is done")
        .into()
}
