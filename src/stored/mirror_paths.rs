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

/// For each mirror, the folders that the files of a run have shown to be the tops of its copies.
#[derive(Default)]
pub(super) struct MirrorTops(Mutex<HashMap<u64, Vec<PathBuf>>>);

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
        let message = format!("wrong path: it was signed as {} in a mirror", show(signed.as_str()));
        let hint = "if you have moved it yourself, put it under that path again, or pipe it in and name its signature with --signature";
        Err(Failure::of_kind(FailureKind::Signature, message).hint(hint).into())
    }

    /// A file that was moved from `x` to `sub/x` still has a path that ends in `x`, but it would
    /// have `sub` be the top. The record shows the real one. Whoever moved the file may have removed
    /// that too, and then the other files of the run show it.
    fn may_be_top(&self, top: &Path, path: &Path, mirror: u64) -> bool {
        let recorded =
            path.ancestors().skip(1).find(|folder| Record::id_at(folder) == Some(mirror));
        if recorded.is_some_and(|recorded| recorded != top) {
            return false;
        }
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all.entry(mirror).or_default();
        let is_apart = |other: &PathBuf| !top.starts_with(other) && !other.starts_with(top);
        if known.iter().all(is_apart) {
            known.push(top.to_owned());
        }
        known.iter().any(|other| other == top)
    }
}

fn has_signed_names(path: &Path, top: &Path, signed: &MirrorPath) -> bool {
    let found = MirrorPath::new(signed.mirror(), path.strip_prefix(top).unwrap_or(path));
    // On a file system that ignores case, the source's `Docs` and `docs` are one folder.
    let is_alike = folded(found.as_str().as_ref()) == folded(signed.as_str().as_ref());
    found == *signed || is_alike && are_one(path, &top.join(signed.as_str()))
}
