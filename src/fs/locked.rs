//! A file that no other rekey or repair can change, and the two ways to change it.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::direct::DirectIo;
use super::entry::Entry;
use super::identity::{is_at, look_alike};
use super::name_lock::NameLock;
use super::output::NEW_OWNER;
use super::paths::{folder_of, followed};
use super::staged::{Durability, Staged, sync_name};
use super::stamp::{Preserved, TIME_NOT_KEPT};
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys::{self, Access, Metadata};

/// An extended attribute that rekeys of releases before 0.2.0 could leave on a file. It is an unkeyed
/// hash, with which anyone can test a guess at the recipients, so no change carries it over.
const OLD_RECEIPT: &str = "user.aegisx.rekey";

/// What a command says when it replaces a file.
pub(crate) struct RewriteMessages {
    /// What the file's other hard links still have.
    pub links_keep: &'static str,
    /// The hint if the new file has its name, but that could not be synced.
    pub if_unsynced: &'static str,
}

/// A stored file that is open and locked. It is changed either in place or by a rewrite.
pub(crate) struct LockedFile {
    file: File,
    /// The path with symlinks resolved, so that a rewrite replaces the file and not a link to it.
    path: PathBuf,
    opened: Metadata,
    is_writable: bool,
    /// What `--preserve` puts back after a change.
    stamp: Option<Preserved>,
}

impl LockedFile {
    /// Opens and locks a regular file. With `preserves`, a change keeps its modification time.
    pub fn lock(path: &Path, preserves: bool) -> Result<Self> {
        let path = followed(path);
        let (file, is_writable) = match open_to_change(&path) {
            // Such a mode came from the plaintext, and says nothing about the encrypted file.
            Err(error) if preserves && error.kind() == io::ErrorKind::PermissionDenied => {
                let file = File::open(&path)?;
                let mode = sys::mode_of(&sys::metadata_of(&file)?);
                mode.filter(|mode| mode & 0o200 == 0).map(|_| (file, false)).ok_or(error)?
            }
            opened => opened?,
        };
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(busy().into()),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot be locked"),
            Ok(()) => {}
        }
        let opened = sys::fresh_metadata(&file)?;
        let stamp = Preserved::of(&opened).filter(|_| preserves);
        let locked = Self { stamp, opened, is_writable, file, path };
        // Another run may be renaming a new file over this one, or have done so since the open.
        if NameLock::wait_until_free(&Entry::at(&locked.path)).is_err() || locked.has_changed()? {
            return Err(busy().into());
        }
        Ok(locked)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    pub fn change_in_place(&self, write: impl FnOnce() -> Result<()>) -> Result<()> {
        self.refuse_if_changed()?;
        let _ = sys::remove_xattr(&self.file, OLD_RECEIPT.as_ref());
        let written = write();
        let is_refused = self.stamp.is_some_and(|stamp| !stamp.put_time_on(&self.file));
        written?;
        anyhow::ensure!(!is_refused, "it was changed, but {TIME_NOT_KEPT}");
        if self.is_replaced()? { Err(changed().into()) } else { Ok(()) }
    }

    /// A new file, to be filled and given to [`Self::rewrite`].
    pub fn stage(&self, direct_io: DirectIo) -> Result<Staged> {
        let mut staged = Staged::create(&self.path, Access::Owner)?;
        staged.writer.direct_io = direct_io;
        Ok(staged)
    }

    /// Does the syncs that a killed run may have missed.
    pub fn sync(&self) -> Result<()> {
        sys::sync(&self.file)?;
        Ok(sys::sync_folder(folder_of(&self.path))?)
    }

    /// Puts `staged` in the file's place, and returns what to warn of.
    pub fn rewrite(self, staged: Staged, words: &RewriteMessages) -> Result<Vec<String>> {
        let warnings = self.pass_on_metadata(staged.file(), words)?;
        staged.settle(Durability::Synced)?;
        let path = self.path.clone();
        self.replace_with(staged)?;
        sync_name(&path).map_err(|error| Failure::of(error).hint(words.if_unsynced))?;
        Ok(warnings)
    }

    /// Keeps other runs from committing this file or its companions, and fails if one has replaced
    /// the file already. Hold the result across the renames that belong together, but not across
    /// long work: other runs wait for it, and so does Ctrl-C.
    pub fn lock_name(&self) -> Result<NameLock> {
        let lock = NameLock::take(&Entry::at(&self.path))?;
        self.refuse_if_changed().map(|()| lock)
    }

    /// The old file must be closed before the rename, which ends its lock. The lock on its name
    /// covers that gap.
    fn replace_with(self, staged: Staged) -> Result<()> {
        let _name_lock = self.lock_name()?;
        drop(self);
        staged.take_name(true)
    }

    /// Gives `new` all that the old file has besides its bytes, and says what it could not.
    fn pass_on_metadata(&self, new: &File, words: &RewriteMessages) -> Result<Vec<String>> {
        let mut warnings: Vec<_> = sys::copy_xattrs(&self.file, new)
            .iter()
            .map(|name| format!("it was rewritten without its attribute {}", show(name)))
            .collect();
        let _ = sys::remove_xattr(new, OLD_RECEIPT.as_ref());
        let old = sys::metadata_of(&self.file)?;
        sys::copy_access(&old, &self.path, new)?;
        if self.stamp.is_some_and(|stamp| !stamp.put_time_on(new)) {
            warnings.push(TIME_NOT_KEPT.into());
        }
        if !sys::have_same_owner(&old, &sys::metadata_of(new)?) {
            warnings.push(NEW_OWNER.into());
        }
        if sys::link_count(&old) > 1 {
            warnings.push(format!(
                "it was rewritten, so its other hard links keep {}",
                words.links_keep
            ));
        }
        Ok(warnings)
    }

    /// The lock binds only aegisx. A newer backup may have taken the name meanwhile.
    pub fn refuse_if_changed(&self) -> Result<()> {
        if self.has_changed()? { Err(changed().into()) } else { Ok(()) }
    }

    fn has_changed(&self) -> Result<bool> {
        // On a cloud mount, a new file gets the number of the one whose name it took.
        let now = [sys::fresh_metadata(&self.file)?, sys::metadata(&self.path)?];
        Ok(self.is_replaced()? || !now.iter().all(|now| look_alike(now, &self.opened)))
    }

    fn is_replaced(&self) -> Result<bool> {
        Ok(!is_at(&self.file, &self.path)?)
    }
}

/// Returns the file, and whether it is open for writing too. A cloud mount that streams its uploads
/// lets a file be opened for both, and then refuses to read.
fn open_to_change(path: &Path) -> io::Result<(File, bool)> {
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    match (&file).read(&mut [0]) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            drop(file);
            Ok((File::open(path)?, false))
        }
        _ => Ok((file, true)),
    }
}

pub(crate) fn busy() -> Failure {
    Failure::new("another rekey, repair or protect has it locked, or it is being edited")
        .hint("try again when that one has finished")
}

fn changed() -> Failure {
    Failure::new(
        "something else changed or replaced it meanwhile, and that version was left as it is",
    )
}
