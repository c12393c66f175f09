//! Temporary names, and renames that lose nothing.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::claim::Claim;
use super::leftovers;
use super::paths::{agreed_sibling, folder_of, random_sibling};
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys::cleanup::{self, Pending, Registration};
use crate::sys::{self, Access};

/// The name of an unfinished file, which is removed on a drop or a signal.
pub(super) struct Temporary {
    path: PathBuf,
    /// rclone uploads an empty file late, even after its removal, unless it is closed twice.
    file: Option<File>,
    registration: Option<Registration>,
}

impl Temporary {
    pub fn create_beside(output: &Path, access: Access) -> io::Result<(Self, File)> {
        leftovers::sweep(folder_of(output));
        let path = temporary_name(output)?;
        cleanup::watch();
        cleanup::atomically(|pending| {
            let file = sys::new_file_options(access).create_new(true).open(&path)?;
            leftovers::hold(&file);
            let copy = file.try_clone().ok();
            let doomed = path.clone();
            let registration = Some(pending.on_signal(move || _ = fs::remove_file(doomed)));
            Ok((Self { path, file: copy, registration }, file))
        })
    }

    /// Renames the file, which must be closed, to a name that is free unless `replace` is set.
    pub fn rename(mut self, to: &Path, replace: bool) -> Result<()> {
        self.file = None;
        cleanup::atomically(|pending| {
            if replace {
                self.keep(pending);
                return fs::rename(&self.path, to).map_err(|error| kept(error, &self.path));
            }
            rename_new(&self.path, to)?;
            self.keep(pending);
            Ok(())
        })
    }

    fn keep(&mut self, pending: &mut Pending) {
        if let Some(registration) = self.registration.take() {
            pending.cancel(registration);
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        self.file = None;
        if self.registration.is_some() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn temporary_name(output: &Path) -> io::Result<PathBuf> {
    Ok(output.with_file_name(leftovers::temporary_name()?))
}

/// Puts a file that has no name in the place of `to`.
///
/// A link cannot replace, so the file passes through a temporary name, where SIGKILL can strand it.
/// That name is the same each time, so that the next run can clear it.
pub(super) fn replace_with_unnamed(file: File, to: &Path) -> Result<()> {
    let (usual, unique) = (agreed_sibling(to, "tmp"), temporary_name(to)?);
    cleanup::atomically(|_| {
        let is_stranded = sys::link_unnamed(&file, &usual).is_err();
        if is_stranded {
            sys::link_unnamed(&file, &unique)?;
        }
        drop(file);
        let renamed = fs::rename(if is_stranded { &unique } else { &usual }, to);
        match renamed {
            Ok(()) if is_stranded => _ = fs::remove_file(&usual),
            Ok(()) => {}
            Err(error) => return Err(kept(error, if is_stranded { &unique } else { &usual })),
        }
        Ok(())
    })
}

/// An SMB client removes the target before it renames, so after a failure `copy` may be all there is.
fn kept(error: io::Error, copy: &Path) -> anyhow::Error {
    let cause = Failure::of(error);
    if !copy.exists() {
        return cause.into();
    }
    // A later run would remove it from a temporary name.
    let visible = random_sibling(copy, "aegisx", "kept").ok();
    let visible = visible.filter(|visible| rename_new(copy, visible).is_ok());
    let copy = visible.as_deref().unwrap_or(copy);
    Failure::new(format!("could not be replaced ({cause}); the new file is kept as {}", show(copy)))
        .hint("it is complete: rename it, or remove it if the old file is still there")
        .into()
}

/// Renames a file unless `to` exists, by the best means that the file system has.
pub(super) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    let needs_other_means = |error: &io::Error| error.kind() != io::ErrorKind::AlreadyExists;
    match sys::rename_exclusive(from, to) {
        Err(error) if needs_other_means(&error) => {}
        result => return result,
    }
    match fs::hard_link(from, to) {
        Err(error) if needs_other_means(&error) => {}
        result => return result.and_then(|()| fs::remove_file(from)),
    }
    // exFAT and cloud mounts have neither. A last look is all that guards against other programs.
    let _claim = Claim::take(to)?;
    match sys::symlink_metadata(to) {
        Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => fs::rename(from, to),
        Err(error) => Err(error),
    }
}
