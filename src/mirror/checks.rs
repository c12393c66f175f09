//! What a run settles before it writes: whose the existing files are, and whether it may go on.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::mirror::Mirror;
use super::output::tag_at;
use super::survey::{Inputs, Look, Occupant, Status};
use crate::companion::open_regular;
use crate::file::EncryptedFile;
use crate::fs::identity::{FileMap, Identity};
use crate::io::Source;
use crate::keys::{self, PassphraseSource};
use crate::mirror_record::{Claim, FileTag, Owner, Ownership};
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::show;
use crate::select::naming::has_extension;
use crate::select::{Origin, Tree};
use crate::sys::{self, Metadata};

/// Refuses folders for which `--delete` could not tell an output from an input.
pub(super) fn check_trees(trees: &[Tree]) -> Result<()> {
    let mirrors: HashSet<_> = trees.iter().flat_map(|tree| &tree.mirror).collect();
    if mirrors.len() < trees.len()
        || trees.len() > 1 && trees.iter().any(|it| it.source.file_name().is_none())
    {
        return Err(Failure::usage("--delete needs each folder to have a name of its own").into());
    }
    let identity = |path: &Path| Some(Identity::at(path, &sys::metadata(path).ok()?));
    let mut swept = FileMap::default();
    mirrors.into_iter().filter_map(|it| identity(it)).for_each(|it| swept.insert(&it, ()));
    for Tree { source, .. } in trees {
        let full = source.canonicalize().or_else(|_| std::path::absolute(source))?;
        if full.ancestors().filter_map(identity).any(|folder| swept.get(&folder).is_some()) {
            let message =
                format!("--delete needs an output folder that does not hold {}", show(source));
            return Err(Failure::usage(message).into());
        }
    }
    Ok(())
}

/// `--adopt`: claims every encrypted file and every folder that lies where this run's outputs go.
pub(super) fn adopt_everything(mirror: &mut Mirror, inputs: &Inputs) {
    let trees = inputs.inventory.trees.iter().zip(0..).filter(|(tree, _)| !tree.is_listed);
    let mut areas: Vec<_> = trees
        .filter_map(|(tree, index)| Some((tree.mirror.as_deref()?, Origin::Walked(index))))
        .collect();
    if areas.is_empty() {
        areas.extend(mirror.top.map(|top| (top, Origin::Named)));
    }
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    for (area, origin) in areas {
        let owner = mirror.owner(origin);
        for entry in WalkDir::new(area).into_iter().flatten().filter(|it| it.file_type().is_dir()) {
            folders.push((mirror.place(entry.path()), owner, false));
        }
        for (path, tag, metadata) in encrypted_files(area) {
            files.push(Claim::file(mirror.place(&path), owner, tag, metadata.modified().ok()));
        }
    }
    mirror.record.claim_files(files);
    mirror.record.adopt_folders(folders);
}

/// A mirror that release 0.1 made has no record. On a source's first night, the files at its outputs'
/// names become its own if they show that they were made from it.
pub(super) fn adopt_unrecorded_outputs(mirror: &Mirror, inputs: &Inputs, looks: &mut [Look]) {
    let mut unrecorded = HashMap::<Owner, Vec<&mut Occupant>>::new();
    for (index, look) in looks.iter_mut().enumerate() {
        if let (Status::Changed(change), Some((_, origin))) = (&mut look.status, inputs.file(index))
            && let Some(occupant) =
                change.occupant.as_mut().filter(|it| it.ownership == Ownership::Unrecorded)
        {
            unrecorded.entry(mirror.owner(origin)).or_default().push(occupant);
        }
    }
    unrecorded.retain(|&owner, occupants| {
        let same_size = occupants.iter().filter(|it| it.has_input_size).count();
        let is_likely =
            occupants.iter().any(|it| it.has_input_time) || 2 * same_size >= occupants.len();
        is_likely && !mirror.record.has_files_of(owner)
    });
    unrecorded.values_mut().flatten().for_each(|occupant| occupant.ownership = Ownership::Own);
}

/// If its disk is not mounted, a new mirror would fill the disk beneath.
pub(super) fn refuse_if_vanished(mirror: &Mirror) -> Result<()> {
    match mirror.top {
        Some(top)
            if !mirror.had_record
                && !mirror.sealer.rules.force
                && mirror.hold.knows_destination() =>
        {
            let failure = Failure::new("the mirror that was here has vanished")
                .hint("is its disk mounted? To start a new mirror here, add -f once");
            Err(failure).context(show(top))
        }
        _ => Ok(()),
    }
}

/// A mistyped passphrase, or the wrong key file, would split the mirror between two secrets. Says
/// whether the passphrase counts as a new one, which makes every output out of date.
pub(super) fn check_secrets(mirror: &mut Mirror, inputs: &Inputs, looks: &[Look]) -> Result<bool> {
    let (credentials, rules) = (&mirror.sealer.credentials, &mirror.sealer.rules);
    if rules.is_dry || !credentials.have_shared_secret()? {
        return Ok(false);
    }
    if let Some(passphrase) = credentials.passphrase.as_ref().filter(|_| rules.force) {
        // It may be meant to be a new one, and so is typed twice.
        passphrase.for_new_slot()?;
    }
    // The outputs that are up to date all have one passphrase, so any of them stands for the rest.
    let outputs = |wanted: fn(&Look) -> bool| {
        looks
            .iter()
            .enumerate()
            .filter(move |(_, look)| wanted(look))
            .filter_map(|(index, _)| inputs.output(index))
    };
    let has_current = looks.iter().any(Look::is_up_to_date);
    let samples = outputs(Look::is_up_to_date)
        .chain(outputs(Look::has_own_output))
        .chain(other_own_files(mirror, inputs));
    let verdict = samples.filter_map(|path| try_secrets(mirror, &path)).next();
    let is_same = match verdict {
        Some(Err(error)) if FailureKind::of(&error) != FailureKind::WrongKey => return Err(error),
        Some(Err(error)) if !rules.force => {
            let advice = "to encrypt the whole mirror anew under this secret, add -f once";
            let hint =
                failure::hint(&error).map_or(advice.into(), |hint| format!("{hint}; {advice}"));
            return Err(Failure::of(error).hint(hint).into());
        }
        verdict => has_current && matches!(verdict, Some(Ok(()))),
    };
    let is_new = !is_same && credentials.passphrase.is_some();
    if is_new {
        mirror.state.passphrase_epoch = u64::from_le_bytes(keys::random()?);
    }
    Ok(is_new && has_current)
}

/// Nothing, if the file is too damaged to tell.
fn try_secrets(mirror: &Mirror, path: &Path) -> Option<Result<()>> {
    let stored = open_regular(path).ok()??;
    let mut file = Source::storage(&stored).and_then(EncryptedFile::open).ok()?;
    let settings = mirror.sealer.setup.decryptor();
    Some(
        mirror
            .sealer
            .credentials
            .check_shared_secrets(&mut file, &settings)
            .with_context(|| show(path)),
    )
}

/// For a night whose inputs are all new.
fn other_own_files(mirror: &Mirror, inputs: &Inputs) -> impl Iterator<Item = PathBuf> {
    let origins =
        (0..inputs.inventory.trees.len() as u32).map(Origin::Walked).chain([Origin::Named]);
    let mut owners: Vec<_> = origins.map(|origin| mirror.owner(origin)).collect();
    owners.retain(|&owner| mirror.record.has_files_of(owner));
    let top = mirror.top.filter(|_| !owners.is_empty());
    let is_own = move |path: &Path, tag| {
        owners.iter().any(|&it| mirror.record.has_file(mirror.place(path), it, tag))
    };
    top.into_iter()
        .flat_map(encrypted_files)
        .filter(move |(path, tag, _)| is_own(path, *tag))
        .map(|found| found.0)
}

fn encrypted_files(folder: &Path) -> impl Iterator<Item = (PathBuf, FileTag, Metadata)> {
    let entries = WalkDir::new(folder).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file() && has_extension(entry.path()));
    files.filter_map(|entry| {
        let (tag, metadata) = (tag_at(entry.path())?, sys::symlink_metadata(entry.path()).ok()?);
        Some((entry.into_path(), tag, metadata))
    })
}
