//! What a run refuses before it writes: folders that overlap, a missing disk, and the wrong secret.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::mirror::Mirror;
use super::survey::{Inputs, Look, Status};
use crate::companion::open_regular;
use crate::file::EncryptedFile;
use crate::fs::identity::{FileMap, Identity};
use crate::io::Source;
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::show;
use crate::select::Tree;
use crate::sys;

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

/// A mount point often hides old files. When its disk is missing, they must not replace the good outputs.
pub(super) fn mark_lost_mount_points(
    mirror: &mut Mirror,
    inputs: &Inputs,
    looks: &mut [Look],
    deletes: bool,
) {
    for folder in inputs.inventory.folders.iter().filter(|folder| !folder.is_mount_point) {
        let (place, owner) =
            (mirror.place(&folder.path), mirror.owners.of(folder.origin, &folder.path));
        if !mirror.record.was_mount_point(place, owner) {
            continue;
        }
        if mirror.sealer.rules.force {
            // `--delete` has its own guard, which `-f` does not lift.
            if !deletes {
                mirror.record.forget_mount_point(place, owner);
            }
            continue;
        }
        for (index, look) in looks.iter_mut().enumerate() {
            if let Status::Changed(change) = &mut look.status
                && change.occupant.is_some()
                && inputs.output(index).is_some_and(|output| output.starts_with(&folder.path))
            {
                change.is_under_lost_mount_point = true;
                mirror.guarded_mount_points.insert(place);
            }
        }
    }
}

/// A mistyped passphrase, or the wrong key file, would split the mirror between two secrets.
/// `are_last_nights` says whether the host's last run here had the same credentials.
pub(super) fn check_secrets(
    mirror: &Mirror,
    inputs: &Inputs,
    looks: &[Look],
    are_last_nights: bool,
) -> Result<()> {
    let (credentials, rules) = (&mirror.sealer.credentials, &mirror.sealer.rules);
    // An output that is up to date was made with these very credentials.
    if rules.is_dry
        || rules.force
        || looks.iter().any(Look::is_up_to_date)
        || !credentials.have_shared_secret()?
    {
        return Ok(());
    }
    let replaced = (0..looks.len())
        .filter(|&index| looks[index].has_own_output())
        .filter_map(|index| inputs.output(index));
    let others = (!are_last_nights).then(|| mirror.own_files()).into_iter().flatten();
    match replaced.chain(others).find_map(|path| try_secrets(mirror, &path)) {
        Some(Err(error)) if FailureKind::of(&error) == FailureKind::WrongKey => {
            let advice = "to encrypt the mirror anew under this secret, add -f once";
            let hint =
                failure::hint(&error).map_or(advice.into(), |hint| format!("{hint}; {advice}"));
            Err(Failure::of(error).hint(hint).into())
        }
        verdict => verdict.unwrap_or(Ok(())),
    }
}

/// Nothing, if the file is too damaged to tell.
fn try_secrets(mirror: &Mirror, path: &Path) -> Option<Result<()>> {
    let stored = open_regular(path).ok()??;
    let mut file = Source::storage(&stored).and_then(EncryptedFile::open).ok()?;
    let (credentials, settings) = (&mirror.sealer.credentials, mirror.sealer.setup.decryptor());
    Some(credentials.check_shared_secrets(&mut file, &settings).with_context(|| show(path)))
}
