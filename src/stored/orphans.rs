//! The companions that a deleted file has left at the name which a new file is about to take.
//!
//! They count as an existing output. They may be the last trace of a file that was lost, so it takes
//! `-f` to remove them. And they must not stay, since old parity can give away old plaintext.

use std::path::Path;

use anyhow::{Context, Result};

use crate::companion::{Companion, Kind, undo};
use crate::fs::output::{Output, Outputs, StaleFile};
use crate::remote::{self, Found, RemoteFile};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys;

/// The files to remove if `output` takes a free name. Without `-f` it fails if there are any.
/// `stays` picks the companions that fit the new file, or that a new companion replaces.
pub(super) fn orphans(
    output: &Output,
    outputs: &Outputs,
    stays: impl Fn(&Companion) -> bool,
) -> Result<Vec<StaleFile>> {
    let Some(path) = output.staged().map(|staged| &staged.path) else { return Ok(Vec::new()) };
    let mut found = companions_beside(path);
    found.retain(|companion| !stays(companion));
    let Some(first) = found.first() else { return Ok(Vec::new()) };
    refuse_unless_forced(first.kind, &first.path, path, outputs)?;
    let undo_files = undo::places(path).0.into_iter().filter(|place| undo::is_at(place));
    let undo_files = undo_files.map(|path| StaleFile { path, noun: None });
    Ok(found.into_iter().map(stale).chain(undo_files).collect())
}

/// The companion of this kind that an earlier file has left beside the remote file `path`.
pub(super) fn remote_orphan(
    kind: Kind,
    path: &Path,
    outputs: &Outputs,
) -> Result<Option<StaleFile>> {
    let place = kind.beside(path);
    let Found::File(size) = remote::look_up(&place)? else { return Ok(None) };
    if kind.fixed_in(&RemoteFile::new(place.clone(), size))?.is_none() {
        return Ok(None);
    }
    refuse_unless_forced(kind, &place, path, outputs)?;
    Ok(Some(StaleFile { path: place, noun: Some(kind.noun()) }))
}

fn refuse_unless_forced(kind: Kind, orphan: &Path, file: &Path, outputs: &Outputs) -> Result<()> {
    if outputs.options().force {
        return Ok(());
    }
    let (noun, file) = (kind.noun(), show(file));
    let failure = Failure::new(format!(
        "already exists: it is the {noun} of an earlier {file}, which is gone"
    ));
    Err(failure.hint("use -f to remove it, or -o to choose another name")).context(show(orphan))
}

/// After `>FILE` the shell has emptied the old file already, and no name is ours to change.
pub(super) fn warn_if_redirected(
    output: &Output,
    stays: impl Fn(&Companion) -> bool,
    reporter: &Reporter,
) {
    let Some(file) = output.file().filter(|_| output.staged().is_none()) else { return };
    let is_file = sys::metadata_of(file).is_ok_and(|metadata| metadata.is_file());
    let Some(path) = is_file.then(|| sys::path_of(file)).flatten() else { return };
    for old in companions_beside(&path).iter().filter(|old| !stays(old)) {
        reporter.warn(format_args!(
            "{}: it is the {} of an earlier file of that name\nhint: remove it; -f -o FILE does that by itself",
            show(&old.path),
            old.kind.noun()
        ));
    }
}

/// The parity file and the signature beside `path`, whichever file they go with.
pub(super) fn companions_beside(path: &Path) -> Vec<Companion> {
    Kind::ALL.into_iter().filter_map(|kind| Companion::at(kind, &kind.beside(path)).ok()?).collect()
}

pub(super) fn stale(companion: Companion) -> StaleFile {
    StaleFile { path: companion.path, noun: Some(companion.kind.noun()) }
}
