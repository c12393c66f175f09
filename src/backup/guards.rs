//! What a run refuses before it writes: a missing disk, another's backup, the wrong paths and the
//! wrong secret. `-f` overrides each of these.

use std::path::Path;

use anyhow::{Context, Result};

use super::catalog::Catalog;
use super::memory::Memory;
use super::names::Tag;
use crate::archive::NightPlan;
use crate::companion::NamedCompanions;
use crate::convert::Sealer;
use crate::report::failure::{self, Failure, FailureKind};
use crate::state::{Fingerprints, Hold};
use crate::stored::{Opened, StoredFile};

/// If its disk is not mounted, a new backup would fill the disk beneath.
pub(super) fn refuse_if_vanished(catalog: &Catalog, hold: &Hold) -> Result<(), Failure> {
    match catalog.nights.is_empty() && hold.knows_destination() {
        true => Err(Failure::new("the backup that was here has vanished")
            .hint("is its disk mounted? To start a new backup here, add -f once")),
        false => Ok(()),
    }
}

/// Two hosts in one folder would take each other's nights for their own.
pub(super) fn refuse_other_name(catalog: &Catalog, tag: Tag) -> Result<(), Failure> {
    match catalog.nights.last().is_some_and(|night| night.chain.is_none_or(|chain| chain.tag != tag)) {
        true => Err(Failure::new("it holds a backup of another name").hint(
            "give each backup a folder of its own. If this host was renamed, give its old name with --name, or add -f once",
        )),
        false => Ok(()),
    }
}

/// The hashes of the paths of a night, and of the folders above them, as [`Memory`] keeps them.
pub(super) fn hash_paths(plan: &NightPlan, prints: &Fingerprints) -> [Vec<u64>; 2] {
    let (mut paths, mut above) = (Vec::new(), std::collections::BTreeSet::new());
    // A symlink such as `snapshots/latest` leads elsewhere each night, and a folder may be
    // reached through a symlink on one night only. A long list has no need of the second spelling.
    let resolved = plan.paths().take(1000).filter_map(|path| path.canonicalize().ok());
    let spelled = plan.paths().filter_map(|path| std::path::absolute(path).ok());
    for path in spelled.chain(resolved) {
        paths.push(prints.of(&path));
        let is_new = |folder: &&Path| above.insert(prints.of(folder));
        path.ancestors().skip(1).take_while(is_new).for_each(drop);
    }
    paths.sort_unstable();
    paths.dedup();
    [paths, above.into_iter().collect()]
}

/// Retention would in time remove all the nights that have the usual paths.
pub(super) fn refuse_other_paths(
    memory: &Memory,
    [paths, above]: &[Vec<u64>; 2],
) -> Result<(), Failure> {
    let meet = |a: &[u64], b: &[u64]| a.iter().any(|hash| b.binary_search(hash).is_ok());
    let have_something_in_common = meet(paths, &memory.paths)
        || meet(paths, &memory.above_paths)
        || meet(above, &memory.paths);
    match have_something_in_common || memory.paths.is_empty() || paths.is_empty() {
        true => Ok(()),
        false => {
            Err(Failure::new("these paths have nothing in common with those of the last night")
                .hint(
                    "give each set of paths a folder of its own. If they have moved, add -f once",
                ))
        }
    }
}

/// A mistyped passphrase, or the wrong key file, would give nights that nobody can open.
pub(super) fn refuse_other_secret(catalog: &Catalog, sealer: &Sealer) -> Result<()> {
    let Sealer { credentials, setup, .. } = sealer;
    if !credentials.have_shared_secret()? {
        return Ok(());
    }
    for night in catalog.nights.iter().rev() {
        let (opened, named) = (Opened::of(&night.job)?, NamedCompanions::default());
        let stored = StoredFile::new(&night.job, opened.store(), &named, 1, &setup.reporter);
        let checked = stored
            .open()
            .and_then(|mut file| credentials.check_shared_secrets(&mut file, &setup.decryptor()));
        match checked.with_context(|| night.job.name.clone()) {
            Err(error) if failure::is_damage(&error) => {}
            Err(error) if FailureKind::of(&error) == FailureKind::WrongKey => {
                let advice = "to start a new chain under this secret, add -f once";
                let hint =
                    failure::hint(&error).map_or(advice.into(), |hint| format!("{hint}; {advice}"));
                return Err(Failure::of(error).hint(hint).into());
            }
            verdict => return verdict,
        }
    }
    Ok(())
}
