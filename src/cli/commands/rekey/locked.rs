//! A file that no other rekey can change, and the two ways to change it.

use std::cell::RefCell;
use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::path::PathBuf;

use aegisx::Sink;
use anyhow::{Context, Result};

use crate::cli::commands::damage::with_recovery_hint;
use crate::cli::failure::Failure;
use crate::cli::files::plan::Job;
use crate::cli::files::staged::{Staged, folder_of};
use crate::cli::sys::{self, Access, FileId};

/// An extended attribute that a file carries from a rekey's first write until after its last sync.
/// Without it, repeating a killed `--remove-slot 2` could remove a second slot.
const RECEIPT: &str = "user.aegisx.rekey";
const KEEP_BOTH: &str = "keep both the old and the new credentials, and run the same command again";

pub(super) struct Locked {
    file: File,
    /// With symlinks resolved, so that a rewrite replaces the file and not a link to it.
    path: PathBuf,
    opened: Metadata,
    replacement: RefCell<Option<File>>,
}

impl Locked {
    pub fn open(job: &Job) -> Result<Self> {
        let busy = || {
            Failure::new("another rekey has it locked").hint("try again when that one has finished")
        };
        let path = job
            .path
            .as_ref()
            .filter(|_| job.size.is_some())
            .context("rekey changes only regular files")?;
        let path = fs::canonicalize(path)?;
        let file = OpenOptions::new().read(true).write(true).open(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(busy().into()),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot be locked"),
            Ok(()) => {}
        }
        let locked = Self { opened: file.metadata()?, file, path, replacement: RefCell::default() };
        // The other one may have renamed a new file over this one, and gone, since the open.
        if locked.is_replaced()? { Err(busy().into()) } else { Ok(locked) }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn has_receipt(&self, receipt: &[u8]) -> bool {
        sys::has_attribute(&self.file, RECEIPT, receipt)
    }

    pub fn change_in_place(
        &self,
        receipt: &[u8],
        write: impl FnOnce() -> aegisx::Result<()>,
    ) -> Result<()> {
        self.refuse_if_changed()?;
        sys::set_attribute(&self.file, RECEIPT, Some(receipt));
        write().map_err(|error| Failure::of(error).hint(KEEP_BOTH))?;
        if self.is_replaced()? { Err(changed().into()) } else { Ok(()) }
    }

    /// Replaces the file with what `write` gives.
    pub fn rewrite(
        &self,
        receipt: &[u8],
        write: impl FnOnce(&mut (dyn Sink + Send)) -> aegisx::Result<()>,
    ) -> Result<()> {
        let mut staged = Staged::create(&self.path, Access::Owner)?;
        write(&mut staged).map_err(with_recovery_hint)?;
        sys::set_attribute(&staged.file, RECEIPT, Some(receipt));
        sys::copy_access(&self.opened, &staged.file)?;
        self.replacement.replace(Some(staged.file.try_clone()?));
        let committed = staged.commit(true, true, |_| self.refuse_if_changed());
        committed.map_err(|error| {
            if error.is::<Failure>() { error } else { Failure::of(error).hint(KEEP_BOTH).into() }
        })
    }

    /// Does the syncs that a killed run may have missed.
    pub fn sync(&self) -> Result<()> {
        self.file.sync_all()?;
        Ok(sys::sync_folder(folder_of(&self.path))?)
    }

    /// Ends a rekey that succeeded, and says whether other hard links still have the old file.
    pub fn finish(self) -> bool {
        let replacement = self.replacement.into_inner();
        sys::set_attribute(replacement.as_ref().unwrap_or(&self.file), RECEIPT, None);
        replacement.is_some() && sys::link_count(&self.opened) > 1
    }

    /// The lock binds only other rekeys. A newer backup may have taken the name meanwhile.
    fn refuse_if_changed(&self) -> Result<()> {
        let now = self.file.metadata()?;
        let is_written =
            now.len() != self.opened.len() || now.modified().ok() != self.opened.modified().ok();
        if is_written || self.is_replaced()? { Err(changed().into()) } else { Ok(()) }
    }

    fn is_replaced(&self) -> Result<bool> {
        let id = |metadata| FileId::of(metadata, Some(&self.path));
        Ok(id(&self.opened) != id(&fs::metadata(&self.path)?))
    }
}

fn changed() -> Failure {
    Failure::new(
        "something else changed or replaced it meanwhile, and that version was left as it is",
    )
}
