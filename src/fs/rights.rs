//! The mode and the group that `--preserve` copies. A copy never lets in anyone whom its original
//! keeps out.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::sys::{self, Metadata};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rights {
    pub mode: u32,
    group: u32,
    /// False if the file system shows one mode for all its files, as exFAT does.
    pub(super) is_real: bool,
}

impl Rights {
    /// Returns None on Windows. The file's ACL is still to be applied, with [`Self::limited_to`].
    pub fn of(metadata: &Metadata) -> Option<Self> {
        Some(Self {
            mode: sys::mode_for_copy(metadata)?,
            group: sys::group_of(metadata)?,
            is_real: true,
        })
    }

    /// Keeps only those rights of the group and of others that `allowed` has too.
    pub fn limited_to(self, allowed: u32) -> Self {
        Self { mode: self.mode & (allowed | !0o077), ..self }
    }

    pub(super) fn with_real_mode(self, is_real: bool) -> Self {
        Self { is_real, ..self }
    }

    /// Lets in nobody, other than the owner, whom `other` keeps out.
    pub(super) fn within(self, other: Self) -> Self {
        let is_same_group = self.group == other.group;
        self.limited_to(if is_same_group {
            other.mode
        } else {
            sys::mode_in_other_group(other.mode)
        })
    }

    /// Adds the rights that `mode` gives the owner.
    pub fn with_owner(self, mode: u32) -> Self {
        Self { mode: self.mode | mode & 0o700, ..self }
    }

    /// The rights for a companion whose mode is `own`. Its owner can always read and write it.
    pub fn for_companion(self, own: u32) -> Self {
        Self { mode: own & self.mode | 0o600, ..self }
    }

    /// The mode for `copy`, given the group that it has.
    pub fn mode_for(self, copy: &Metadata) -> u32 {
        match sys::group_of(copy) == Some(self.group) {
            true => self.mode,
            false => sys::mode_in_other_group(self.mode),
        }
    }

    /// Sets the group and the mode, and says whether the file system has kept the mode.
    pub fn give_to(self, file: &File) -> io::Result<bool> {
        // If the group cannot be set, `mode_for` returns a narrower mode.
        let _ = sys::set_group(file, self.group);
        let mode = self.mode_for(&sys::metadata_of(file)?);
        sys::set_mode(file, mode)?;
        Ok(sys::mode_of(&sys::metadata_of(file)?) == Some(mode))
    }

    /// Like [`Self::give_to`], for the file at `path`.
    pub fn give_at(self, path: &Path) -> io::Result<bool> {
        let _ = sys::set_group_at(path, self.group);
        let mode = self.mode_for(&sys::metadata(path)?);
        sys::set_mode_at(path, mode)?;
        Ok(sys::mode_of(&sys::metadata(path)?) == Some(mode))
    }
}
