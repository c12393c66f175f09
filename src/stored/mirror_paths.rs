//! Checks that a signed file of a mirror lies where its signature says.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use crate::fs::identity::are_one;
use crate::fs::paths::{absolute_as_typed, folded};
use crate::mirror_record::Record;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::show;
use crate::signature::MirrorPath;

/// The folders that the files of a run have shown to be tops of mirrors, each with that mirror's id.
#[derive(Default)]
pub(super) struct MirrorTops(Mutex<HashMap<PathBuf, u64>>);

impl MirrorTops {
    /// Fails unless the file at `path` lies at `signed` in some copy of its mirror. No symlink is
    /// followed, since a link from one file of the mirror to another would pass.
    pub fn check(&self, path: &Path, signed: &MirrorPath) -> Result<()> {
        let path = absolute_as_typed(path)?;
        let top = path.ancestors().nth(signed.as_str().split('/').count());
        if top.is_some_and(|top| {
            has_signed_names(&path, top, signed) && self.may_be_top(top, &path, signed.mirror())
        }) {
            return Ok(());
        }
        let message = format!(
            "wrong path: it was signed as {} in its mirror or backup",
            show(signed.as_str())
        );
        let hint = "if you have moved it yourself, put it under that path again, or pipe it in and name its signature with --signature";
        Err(Failure::of_kind(FailureKind::Signature, message).hint(hint).into())
    }

    /// A file that was moved from `x` to `sub/x` still has a path that ends in `x`, but it would
    /// have `sub` be the top, and one from another mirror has another id. The record shows both.
    /// Whoever moved the file may have removed
    /// that too, and then the other files of the run show it.
    fn may_be_top(&self, top: &Path, path: &Path, mirror: u64) -> bool {
        let is_its_top = |folder: &&Path| Record::id_at(folder) == Some(mirror);
        match path.ancestors().skip(1).find(is_its_top) {
            Some(recorded) if recorded != top => return false,
            None if Record::id_at(top).is_some() => return false,
            _ => {}
        }
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = |(other, other_mirror): (&PathBuf, &u64)| match other == top {
            true => *other_mirror == mirror,
            false => *other_mirror != mirror || !top.starts_with(other) && !other.starts_with(top),
        };
        let is_fit = known.iter().all(fits);
        if is_fit {
            known.insert(top.to_owned(), mirror);
        }
        is_fit
    }
}

fn has_signed_names(path: &Path, top: &Path, signed: &MirrorPath) -> bool {
    let found = MirrorPath::new(signed.mirror(), path.strip_prefix(top).unwrap_or(path));
    // On a file system that ignores case, the source's `Docs` and `docs` are one folder.
    let is_alike = folded(found.as_str().as_ref()) == folded(signed.as_str().as_ref());
    found == *signed || is_alike && are_one(path, &top.join(signed.as_str()))
}
