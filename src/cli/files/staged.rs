//! A regular output, which gets its name only when it is complete.
//!
//! That takes three steps: [`Staged::settle`], [`Staged::take_name`] and [`sync_name`].

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use aegisx::{Error, Result, Sink};
use anyhow::Context;
use zeroize::Zeroizing;

use super::paths::folder_of;
use super::renames::{Temporary, replace_with_unnamed};
use crate::cli::failure::Failure;
use crate::cli::sys::{self, Access};

/// Writes start and end on multiples of this, which lets the kernel cache them in large pages.
const WRITE_ALIGN: usize = 64 << 10;
/// A smaller file gains nothing from having its blocks allocated ahead.
const RESERVE_FROM: u64 = 4 << 20;

/// How sure it must be that an output survives a power cut.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Durability {
    Cached,
    SyncedIfPossible,
    Synced,
}

pub(crate) struct Staged {
    /// It is dropped first, since Windows cannot remove an open file.
    pub file: File,
    pub path: PathBuf,
    /// Only where the system or the file system has no unnamed files.
    temporary: Option<Temporary>,
    written: u64,
    /// The bytes after the last aligned offset.
    carry: Zeroizing<Vec<u8>>,
    /// Whether the file may be longer than what was written.
    is_reserved: bool,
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
        let (file, temporary) = match sys::create_unnamed(folder_of(path), access) {
            Some(file) => (file, None),
            None => {
                Temporary::create_beside(path, access).map(|(name, file)| (file, Some(name)))?
            }
        };
        Ok(Self {
            file,
            path: path.to_owned(),
            temporary,
            written: 0,
            carry: Zeroizing::default(),
            is_reserved: false,
        })
    }

    /// Hands the finished data to the file system, and collects any error that it held back.
    pub fn settle(&self, durability: Durability) -> anyhow::Result<()> {
        match durability {
            Durability::Cached => Ok(()),
            Durability::SyncedIfPossible => sys::sync_if_possible(&self.file),
            Durability::Synced => sys::sync(&self.file),
        }
        .context("could not be synced")?;
        Ok(sys::check_close(&self.file)?)
    }

    /// Closes the file and gives it its name, which must be free unless `replace` is set. Neither
    /// Windows nor SMB can replace a file that is open, so the caller must have closed the old one.
    pub fn take_name(self, replace: bool) -> anyhow::Result<()> {
        match self.temporary {
            Some(temporary) => {
                drop(self.file);
                temporary.rename(&self.path, replace)
            }
            None if replace => replace_with_unnamed(self.file, &self.path),
            None => Ok(sys::link_unnamed(&self.file, &self.path)?),
        }
    }

    /// Writes the carry and the first `len` bytes of `pieces`, and keeps the rest as the carry.
    fn write(&mut self, pieces: &[&[u8]], len: usize) -> Result<()> {
        let mut left = len;
        let splits = pieces.iter().map(|piece| {
            let taken = left.min(piece.len());
            left -= taken;
            piece.split_at(taken)
        });
        let (heads, tails): (Vec<_>, Vec<_>) = splits.unzip();
        let due = [&[&self.carry[..]], &heads[..]].concat();
        match self.file.put(&due) {
            // A command that was started meanwhile closed its copy, and rclone took that for the end.
            Err(_) if self.written == 0 && sys::is_cloud_mount(folder_of(&self.path)) => {
                let (name, file) =
                    Temporary::create_beside(&self.path, Access::Owner).map_err(Error::Write)?;
                (self.file, self.temporary) = (file, Some(name));
                self.file.put(&due)?;
            }
            result => result?,
        }
        self.written += (self.carry.len() + len) as u64;
        self.carry.clear();
        tails.into_iter().for_each(|tail| self.hold(tail));
        Ok(())
    }

    fn hold(&mut self, bytes: &[u8]) {
        let len = self.carry.len() + bytes.len();
        // Growing in place would free a copy without wiping it.
        if len > self.carry.capacity() {
            let mut larger = Zeroizing::new(Vec::with_capacity(len.next_power_of_two()));
            larger.extend_from_slice(&self.carry);
            self.carry = larger;
        }
        self.carry.extend_from_slice(bytes);
    }
}

impl Sink for Staged {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        let start = self.written + self.carry.len() as u64;
        let end = start + pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        match (end - end % WRITE_ALIGN as u64).checked_sub(start) {
            Some(len) if len > 0 => self.write(pieces, len as usize),
            _ => {
                pieces.iter().for_each(|piece| self.hold(piece));
                Ok(())
            }
        }
    }

    fn put_zeros(&mut self, count: u64) -> Result<()> {
        if count >= WRITE_ALIGN as u64 {
            self.write(&[], 0)?;
            let end = self.written + count;
            // A cloud mount that streams its uploads has no holes, and refuses this.
            if self.is_reserved || self.file.set_len(end).is_ok() {
                self.written = self.file.seek(SeekFrom::Start(end)).map_err(Error::Write)?;
                return Ok(());
            }
        }
        let zeros = vec![0; count.min(WRITE_ALIGN as u64) as usize];
        (0..count).step_by(WRITE_ALIGN).try_for_each(|done| {
            self.put(&[&zeros[..(count - done).min(WRITE_ALIGN as u64) as usize]])
        })
    }

    fn reserve(&mut self, len: u64) {
        self.is_reserved |= len >= RESERVE_FROM && sys::reserve(&self.file, len);
    }

    fn finish(&mut self) -> Result<()> {
        self.write(&[], 0)?;
        if self.is_reserved {
            self.file.set_len(self.written).map_err(Error::Write)?;
        }
        Ok(())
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
