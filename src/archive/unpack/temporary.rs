//! The hidden names that members have on their way into place, and those that a killed run has left.

use std::ffi::{OsStr, OsString};
use std::io;
use std::sync::Arc;

use anyhow::Result;

use crate::fs::leftovers;
use crate::sys::cleanup::{self, Registration};
use crate::sys::{FileKind, Folder};

/// A hidden name, which is removed on a drop or a signal.
pub(super) struct Temporary {
    folder: Arc<Folder>,
    name: OsString,
    registration: Option<Registration>,
}

impl Temporary {
    pub fn make<T>(
        folder: &Arc<Folder>,
        make: impl FnOnce(&OsStr) -> io::Result<T>,
    ) -> Result<(Self, T)> {
        let name = leftovers::temporary_name()?;
        cleanup::watch();
        cleanup::atomically(|pending| {
            let made = make(&name)?;
            let doomed = (Arc::clone(folder), name.clone());
            let registration = Some(pending.on_signal(move || _ = doomed.0.remove(&doomed.1)));
            Ok((Self { folder: Arc::clone(folder), name, registration }, made))
        })
    }

    pub fn rename(mut self, to: &OsStr, replace: bool) -> io::Result<()> {
        let Self { folder, name, .. } = &self;
        match (!replace).then(|| folder.rename_exclusive(name, to)) {
            None => folder.rename(name, to),
            // exFAT and cloud mounts have no such rename, so a last look must do.
            Some(Err(error)) if error.kind() != io::ErrorKind::AlreadyExists => {
                match folder.status(to) {
                    Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
                    Err(_) => folder.rename(name, to),
                }
            }
            Some(renamed) => renamed,
        }?;
        self.registration = None;
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if self.registration.is_some() {
            let _ = self.folder.remove(&self.name);
        }
    }
}

/// Removes what killed runs have left in a folder in which this run has not written yet. It works
/// through the open folder, like all of `unpack`, so that no symlink can lead it elsewhere.
pub(super) fn sweep(folder: &Folder) {
    let is_abandoned = |name: &OsStr| {
        leftovers::may_be_abandoned(name)
            && folder.status(name).is_ok_and(|status| status.kind == FileKind::File)
            && folder.open_file(name).is_ok_and(|file| leftovers::is_abandoned(&file))
    };
    for (name, _) in folder.entries().into_iter().flatten().map_while(Result::ok) {
        if is_abandoned(&name) {
            let _ = folder.remove(&name);
        }
    }
}
