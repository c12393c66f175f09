//! A regular output, which gets its name only when it is complete.
//!
//! That takes three steps: [`Staged::settle`], [`Staged::take_name`] and [`sync_name`].

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::direct::DirectIo;
use super::entry::Entry;
use super::leftovers;
use super::name_lock::NameLock;
use super::paths::folder_of;
use super::sparse::{self, Sparse};
use super::staging::Staging;
use super::stamp::Preserved;
use super::writer::FileWriter;
use crate::error::Error;
use crate::io::{Handover, Sink};
use crate::report::failure::Failure;
use crate::sys::{self, Access};

/// How sure it must be that an output survives a power cut.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Durability {
    /// The output is left in the page cache.
    Cached,
    /// The output is synced, unless its file system has no way to sync.
    #[default]
    SyncedIfPossible,
    /// The output fails unless it is synced.
    Synced,
}

pub(crate) struct Staged {
    /// This field is dropped before `staging`, since Windows cannot remove an open file.
    pub writer: FileWriter,
    pub path: PathBuf,
    /// Whether the file should be private, but its file system cannot make it so.
    pub is_exposed: bool,
    staging: Staging,
    /// The time and the rights that the file gets when it is committed.
    pub stamp: Option<Preserved>,
    sparse: Option<Sparse>,
}

impl Staged {
    pub fn create(path: &Path, access: Access) -> anyhow::Result<Self> {
        if sys::is_mount_point(path) {
            return Err(Failure::new(
                "is a mount point (a bind-mounted file), so it cannot be replaced",
            )
            .hint("mount the folder that holds it instead")
            .into());
        }
        let target = Entry::at(path);
        let (file, staging) = match Staging::unnamed(&target, access) {
            Some(unnamed) => unnamed,
            None => {
                leftovers::sweep_once(folder_of(path));
                Staging::named(&target, access)?
            }
        };
        let is_exposed = access == Access::Owner && !sys::make_private(&file);
        let writer = FileWriter::new(file, false);
        Ok(Self { writer, path: path.to_owned(), is_exposed, staging, stamp: None, sparse: None })
    }

    /// Turns the zeros that are written from now on into holes, where they fill a block.
    pub fn make_sparse(&mut self) {
        sys::allow_holes(self.file());
        // Only writes through the cache can step over a block.
        (self.writer.direct_io, self.writer.least_hole) = (DirectIo::Never, sparse::BLOCK as u64);
        self.sparse = Some(Sparse::default());
    }

    /// Has `step` write to this file as it is without [`Self::make_sparse`].
    fn with_sparse(
        &mut self,
        step: impl FnOnce(&mut Sparse, &mut Self) -> crate::error::Result<()>,
    ) -> Option<crate::error::Result<()>> {
        let mut sparse = self.sparse.take()?;
        let result = step(&mut sparse, self);
        self.sparse = Some(sparse);
        Some(result)
    }

    pub fn file(&self) -> &File {
        &self.writer.file
    }

    /// Hands the finished data to the file system, and collects any error that it held back.
    pub fn settle(&self, durability: Durability) -> anyhow::Result<()> {
        match durability {
            Durability::Cached => Ok(()),
            Durability::SyncedIfPossible => sys::sync_if_possible(self.file()),
            Durability::Synced => sys::sync(self.file()),
        }
        .context("could not be synced")?;
        Ok(sys::check_close(self.file())?)
    }

    pub fn has_temporary_name(&self) -> bool {
        self.staging.is_named()
    }

    /// Closes the file and gives it its name, as [`Staging::publish`] does.
    pub fn take_name(self, replace: bool) -> anyhow::Result<()> {
        let target = Entry::at(&self.path);
        let _lock = replace.then(|| NameLock::take(&target)).transpose()?;
        self.staging.publish(self.writer.into_file(), &target, replace)
    }

    /// Writes, and starts anew if the very first write finds that a cloud mount has ended the upload.
    /// rclone does so when a command that was started meanwhile closes its copy of the descriptor.
    fn write(
        &mut self,
        mut step: impl FnMut(&mut FileWriter) -> crate::error::Result<()>,
    ) -> crate::error::Result<()> {
        match step(&mut self.writer) {
            Err(_) if self.writer.is_unwritten() && sys::is_cloud_mount(folder_of(&self.path)) => {
                (self.writer.file, self.staging) =
                    Staging::named(&Entry::at(&self.path), Access::Owner).map_err(Error::Write)?;
                step(&mut self.writer)
            }
            result => result,
        }
    }
}

impl Sink for Staged {
    fn put(&mut self, pieces: &[&[u8]]) -> crate::error::Result<()> {
        self.with_sparse(|sparse, file| pieces.iter().try_for_each(|it| sparse.put(it, file)))
            .unwrap_or_else(|| self.write(|writer| writer.put(pieces)))
    }

    fn hand_over(&mut self, whole: &mut Handover) -> crate::error::Result<()> {
        match self.sparse {
            Some(_) => self.put(&[whole.bytes()]),
            None => self.write(|writer| writer.hand_over(whole)),
        }
    }

    fn put_zeros(&mut self, count: u64) -> crate::error::Result<()> {
        match &mut self.sparse {
            Some(sparse) => sparse.put_zeros(count),
            None => self.write(|writer| writer.put_zeros(count))?,
        }
        Ok(())
    }

    fn reserve(&mut self, len: u64) {
        if self.sparse.is_none() {
            self.writer.reserve(len);
        }
    }

    fn finish(&mut self) -> crate::error::Result<()> {
        self.with_sparse(|sparse, file| sparse.end_run(file)).transpose()?;
        self.write(FileWriter::finish)
    }
}

/// Makes the name that a synced file has just taken as durable as its data.
pub(crate) fn sync_name(path: &Path) -> anyhow::Result<()> {
    // The file goes first: it holds its link count, and on FAT what its new entry points to.
    let synced = match sys::open_to_sync(path) {
        Ok(file) => sys::sync_if_possible(&file),
        // Its mode may shut even its owner out, and a watcher may have moved it on already.
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound
            ) =>
        {
            Ok(())
        }
        Err(error) => Err(error),
    };
    synced
        .and_then(|()| sys::sync_folder(folder_of(path)))
        .context("the new file is in place, but could not be synced")
}
