//! How a new file stays out of sight until it is complete, and how it then gets its name.
//!
//! Every command that writes a file goes through here. On Linux the file has no name at all, and so
//! vanishes however the process ends. Elsewhere it has a hidden, temporary name.

use std::ffi::OsStr;
use std::fs::File;
use std::io;

use anyhow::Result;

use super::entry::Entry;
use super::leftovers;
use super::name_lock::NameLock;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys::Access;
use crate::sys::cleanup::{self, Registration};

/// Where a new file is while it is written. Drop the file first, since Windows cannot remove an open
/// file.
pub(crate) enum Staging {
    Unnamed,
    Named(TemporaryName),
}

impl Staging {
    /// A file with no name in the folder of `target`, if the system and the file system have those.
    pub fn unnamed(target: &Entry, access: Access) -> Option<(File, Self)> {
        Some((target.folder().make_unnamed(target.name(), access)?, Self::Unnamed))
    }

    /// A file with a temporary name beside `target`.
    pub fn named(target: &Entry, access: Access) -> io::Result<(File, Self)> {
        let (mut name, file) =
            TemporaryName::create(target, |name| target.folder().make_file(name, access))?;
        leftovers::mark_in_use(&file);
        name.second_handle = file.try_clone().ok();
        Ok((file, Self::Named(name)))
    }

    pub fn is_named(&self) -> bool {
        matches!(self, Self::Named(_))
    }

    /// Closes `file` and gives it the name `target`. Unless `replace` is set, that name must be
    /// free, or the error is `AlreadyExists`. Neither Windows nor SMB can replace an open file, so
    /// the caller must have closed the old one.
    pub fn publish(self, file: File, target: &Entry, replace: bool) -> Result<()> {
        let link = |name: &OsStr| target.folder().name_unnamed(name, &file);
        match self {
            Self::Named(temporary) => {
                drop(file);
                temporary.rename(target, replace)
            }
            Self::Unnamed if !replace => Ok(link(target.name())?),
            // A link cannot replace, so the file passes through a temporary name.
            Self::Unnamed if NameLock::is_held(target) => replace_by_agreed_name(file, target),
            Self::Unnamed => {
                leftovers::mark_in_use(&file);
                TemporaryName::create(target, link)?.0.rename(target, true)
            }
        }
    }
}

/// The hidden name of an unfinished file, which is removed on a drop or a signal.
pub(crate) struct TemporaryName {
    entry: Entry,
    /// rclone uploads an empty file late, even after its removal, unless it is closed twice.
    second_handle: Option<File>,
    /// None once the file is no longer to be removed.
    registration: Option<Registration>,
}

impl TemporaryName {
    /// Has `make` create a file, a link or a FIFO under a new name beside `target`.
    pub fn create<T>(
        target: &Entry,
        make: impl FnOnce(&OsStr) -> io::Result<T>,
    ) -> io::Result<(Self, T)> {
        let entry = target.sibling(&leftovers::temporary_name()?);
        cleanup::watch();
        cleanup::atomically(|signals| {
            let made = make(entry.name())?;
            let doomed = entry.clone();
            let registration = Some(signals.on_signal(move || _ = doomed.remove()));
            Ok((Self { entry, second_handle: None, registration }, made))
        })
    }

    /// Renames the file to a name that must be free unless `replace` is set.
    pub fn rename(mut self, target: &Entry, replace: bool) -> Result<()> {
        self.second_handle = None;
        cleanup::atomically(|_| {
            if replace {
                self.registration = None;
                return replace_or_keep(&self.entry, target);
            }
            rename_new(&self.entry, target)?;
            self.registration = None;
            Ok(())
        })
    }
}

impl Drop for TemporaryName {
    fn drop(&mut self) {
        self.second_handle = None;
        if self.registration.is_some() {
            let _ = self.entry.remove();
        }
    }
}

/// Replaces `target` with an unnamed file. SIGKILL can strand the file under its temporary name.
/// The holder of the lock on `target` always uses the same name, so that the next one can clear it
/// without listing the folder.
fn replace_by_agreed_name(file: File, target: &Entry) -> Result<()> {
    let agreed = target.agreed_sibling("tmp");
    cleanup::atomically(|_| {
        if target.folder().name_unnamed(agreed.name(), &file).is_ok() {
            drop(file);
            return replace_or_keep(&agreed, target);
        }
        let link = |name: &OsStr| target.folder().name_unnamed(name, &file);
        TemporaryName::create(target, link)?.0.rename(target, true)?;
        let _ = agreed.remove();
        Ok(())
    })
}

/// An SMB client removes the target before it renames, so after a failure `new` may be the only
/// copy. It is therefore kept, under a visible name that no later run removes.
fn replace_or_keep(new: &Entry, target: &Entry) -> Result<()> {
    let Err(error) = new.rename_over(target) else { return Ok(()) };
    let cause = Failure::of(error);
    if !new.exists().unwrap_or(false) {
        return Err(cause.into());
    }
    let visible = new.random_sibling("kept").ok().filter(|name| rename_new(new, name).is_ok());
    let kept = show(visible.as_ref().unwrap_or(new).name());
    Err(Failure::new(format!("could not be replaced ({cause}); the new file is kept as {kept}"))
        .hint("it is complete: rename it, or remove it if the old file is still there")
        .into())
}

/// Renames a file to a sibling unless that exists, by the best means that the file system has.
pub(super) fn rename_new(from: &Entry, to: &Entry) -> io::Result<()> {
    let folder = from.folder();
    let needs_other_means = |error: &io::Error| error.kind() != io::ErrorKind::AlreadyExists;
    match folder.rename_exclusive(from.name(), to.name()) {
        Err(error) if needs_other_means(&error) => {}
        result => return result,
    }
    match folder.make_hard_link(to.name(), folder, from.name()) {
        Err(error) if needs_other_means(&error) => {}
        result => return result.and_then(|()| from.remove()),
    }
    // exFAT and cloud mounts have neither. The lock keeps out other threads and runs of aegisx, and
    // a last look is all that guards against other programs.
    let _lock = NameLock::take(to)?;
    if to.exists()? { Err(io::ErrorKind::AlreadyExists.into()) } else { from.rename_over(to) }
}
