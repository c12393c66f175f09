//! One run of `encrypt --update`, from the names to the last deletion.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::mirror::Mirror;
use super::output::StoredAs;
use super::store::{FileIds, claim_outputs, store};
use super::survey::{Inputs, Look, Status, survey};
use super::{adopt, checks, delete};
use crate::companion::Kind;
use crate::convert::{OutputFolders, Sealer};
use crate::fs::staged::Durability;
use crate::report::names::{count, show};
use crate::select::{Folder, Inventory, Plan, Purpose, Request, Selection, VANISHED};
use crate::sys;

/// By night the inodes have left the cache, so a look mostly waits, however few the cores.
const LOOKS_AT_ONCE: usize = 8;

pub(crate) struct MirrorOptions {
    pub deletes: bool,
    pub max_delete: Option<usize>,
    pub adopts: bool,
    /// `-j`, if it is given.
    pub most_threads: Option<usize>,
}

pub(crate) fn update(
    mut sealer: Sealer,
    selection: &Selection,
    options: &MirrorOptions,
) -> Result<()> {
    (sealer.rules.updates, sealer.rules.preserves) = (true, true);
    if options.deletes {
        // After a rename, the old output goes only once the new one is on the disk.
        sealer.rules.durability = Durability::Synced;
    }
    let is_walked = selection.is_recursive || selection.has_list();
    let request = Request {
        selection,
        naming: &sealer.naming(),
        purpose: Purpose::Update,
        skipped_companions: if is_walked { &Kind::ALL } else { &[] },
        reporter: &sealer.setup.reporter,
    };
    request.check()?;
    let mut mirror = Mirror::open(&sealer, selection)?;
    let inputs = Inputs { inventory: Inventory::gather(request)?, request };
    sealer.companions.named.check_file_count(inputs.inventory.inputs.len())?;
    let (looks, has_new_credentials) = plan(&mut mirror, &inputs, options)?;
    carry_out(&mut mirror, &inputs, &looks, options)?;
    if has_new_credentials && !sealer.rules.is_dry {
        warn_of_old_credentials(&mirror, &looks);
    }
    Ok(())
}

/// Decides what to do about each input, and says whether the credentials are new. It fails,
/// with nothing changed, if the run must not go on.
fn plan(
    mirror: &mut Mirror,
    inputs: &Inputs,
    options: &MirrorOptions,
) -> Result<(Vec<Look>, bool)> {
    let Sealer { credentials, kdf_cost, rules, setup, .. } = mirror.sealer;
    if options.deletes {
        checks::check_trees(&inputs.inventory.trees)?;
    }
    mirror.identify_sources(&inputs.inventory);
    if options.adopts {
        adopt::adopt_trees(mirror, inputs);
    }
    let last_nights = mirror.state.credentials;
    // A dry run asks for no passphrase, and so takes it to be last night's.
    if !(rules.is_dry && credentials.need_passphrase()) {
        mirror.state.credentials = credentials.fingerprint(&mirror.state.salt, *kdf_cost, setup)?;
    }
    let are_last_nights = mirror.state.credentials == last_nights;
    let threads = options.most_threads.unwrap_or(setup.threads.max(LOOKS_AT_ONCE));
    let mut looks = survey(mirror, inputs, threads)?;
    adopt::adopt_occupants(mirror, inputs, &mut looks, options.adopts);
    let has_outputs = looks.iter().any(Look::has_own_output);
    if !has_outputs {
        checks::refuse_if_vanished(mirror)?;
    }
    checks::check_secrets(mirror, inputs, &looks, are_last_nights)?;
    checks::mark_lost_mount_points(mirror, inputs, &mut looks, options.deletes);
    let is_rewrite = has_outputs && !looks.iter().any(Look::is_up_to_date);
    let has_new_credentials = is_rewrite && mirror.had_state && !are_last_nights;
    if has_new_credentials {
        setup.reporter.note("the credentials have changed, so everything is encrypted anew");
    } else if is_rewrite && !mirror.had_state {
        setup
            .reporter
            .note("this host has no state for the mirror, so everything is encrypted anew");
    }
    Ok((looks, has_new_credentials))
}

/// Whoever could open an output that no input has renewed still can.
fn warn_of_old_credentials(mirror: &Mirror, looks: &[Look]) {
    let renewed: HashSet<_> = looks.iter().filter_map(|look| Some(look.place?.folded)).collect();
    let mut old = mirror.own_files().filter(|path| !renewed.contains(&mirror.place(path).folded));
    if let Some(first) = old.next() {
        mirror.reporter.warn(format_args!(
            "the earlier credentials still open {} that this run has no input for, such as {}\n\
             hint: `aegisx rekey` changes those, and --delete removes the ones whose inputs are gone",
            count(1 + old.count() as u64, "file"),
            show(first)
        ));
    }
}

fn carry_out(
    mirror: &mut Mirror,
    inputs: &Inputs,
    looks: &[Look],
    options: &MirrorOptions,
) -> Result<()> {
    let reporter = mirror.reporter;
    for (index, _) in
        looks.iter().enumerate().filter(|(_, look)| matches!(look.status, Status::Vanished))
    {
        inputs
            .file(index)
            .inspect(|(path, _)| reporter.warn(format_args!("{}: {VANISHED}", show(path))));
    }
    renew_state(mirror, inputs, looks);
    let (first, after_deletion) = Work::split(inputs, looks, options.deletes);
    // The top comes first, since it holds the record. Every other folder is claimed before it is made.
    let (top, below): (Vec<_>, Vec<_>) =
        first.folders.into_iter().partition(|it| mirror.top == Some(&it.path));
    let mut folders = Vec::from_iter(make_folders(mirror, &top));
    let (ids, mut is_stored) =
        (FileIds::draw()?, Vec::from_iter(looks.iter().map(Look::is_up_to_date)));
    claim_outputs(mirror, inputs, looks, &ids);
    // On a full disk nothing can be stored, but deleting may still make room for the next run.
    let may_store = mirror.save_record().inspect_err(|error| reporter.error(error)).is_ok();
    let mut work = || {
        reporter.begin_progress("encrypting", Some(0), false);
        if may_store {
            folders.extend(make_folders(mirror, &below));
            store(mirror, inputs, looks, &first.inputs, &ids)?
                .into_iter()
                .for_each(|index| is_stored[index] = true);
        }
        let up_to_date = looks.iter().filter(|look| look.is_up_to_date()).count();
        if up_to_date > 0 {
            reporter.note(format_args!("{} up to date", count(up_to_date as u64, "file")));
        }
        if options.deletes && mirror.may_delete() {
            // Again, since a path through a folder that has just been made may lead anywhere.
            checks::check_trees(&inputs.inventory.trees)?;
            delete::delete(mirror, inputs, looks, &is_stored, options.max_delete)?;
            // A claim on a file that is gone does no harm, so a failure to drop it is none of the run's.
            let _ = mirror.save_record();
        }
        folders.extend(make_folders(mirror, &after_deletion.folders));
        if may_store {
            store(mirror, inputs, looks, &after_deletion.inputs, &ids).map(drop)
        } else {
            Ok(())
        }
    };
    let result = work();
    folders.into_iter().rev().for_each(OutputFolders::finish);
    result
}

/// Takes in what the survey has learnt, and drops the entries of inputs that have left their tree.
fn renew_state(mirror: &mut Mirror, inputs: &Inputs, looks: &[Look]) {
    let mut is_seen = vec![false; mirror.state.entries.len()];
    let mut refreshed = Vec::new();
    for look in looks {
        match &look.status {
            Status::Current(index) => is_seen[*index as usize] = true,
            Status::Refreshed(entry) => refreshed.push(**entry),
            Status::Vanished | Status::Changed(_) => {}
        }
    }
    let trees = inputs.inventory.trees.iter().zip(0..);
    // Without a record, an entry is all that shows whose an output is, and so it stays.
    let trees = trees.filter(|(tree, _)| !tree.is_listed && mirror.top.is_some());
    let walked: HashSet<_> = trees.map(|(_, index)| mirror.owners.of_tree(index)).collect();
    let (before, mut is_seen) = (is_seen.len(), is_seen.into_iter());
    let entries = &mut mirror.state.entries;
    entries.retain(|entry| {
        is_seen.next() == Some(true) || !walked.contains(&StoredAs::from(entry.stored).owner)
    });
    if entries.len() < before || !refreshed.is_empty() {
        mirror.state.merge(refreshed.into_iter());
        mirror.save_state();
    }
}

fn make_folders(mirror: &Mirror, folders: &[Folder]) -> Option<OutputFolders> {
    let plan = Plan::new(Vec::new(), folders.to_vec());
    (!mirror.sealer.rules.is_dry).then(|| mirror.sealer.begin(&plan).conversion.make_folders())
}

/// Folders to make, and the indices of inputs to store.
#[derive(Default)]
struct Work {
    folders: Vec<Folder>,
    inputs: Vec<usize>,
}

impl Work {
    /// What can be done at once, and what must wait for `--delete`: when `x` gives way to a folder
    /// `x.aegisx`, or the reverse, the old output has the name that the new one needs.
    fn split(inputs: &Inputs, looks: &[Look], deletes: bool) -> (Self, Self) {
        let is_file = |path: &Path| sys::symlink_metadata(path).is_ok_and(|it| it.is_file());
        let folders = inputs.inventory.folders.iter().map(|folder| folder.path.as_path());
        let blocked: HashSet<_> = folders.filter(|path| deletes && is_file(path)).collect();
        let is_blocked =
            |path: &Path| !blocked.is_empty() && path.ancestors().any(|it| blocked.contains(it));
        let (mut first, mut later) = (Self::default(), Self::default());
        (later.folders, first.folders) =
            inputs.inventory.folders.iter().cloned().partition(|it| is_blocked(&it.path));
        for (index, change) in
            looks.iter().enumerate().filter_map(|(index, look)| Some((index, look.change()?)))
        {
            let waits = deletes
                && (change.is_blocked || inputs.output(index).is_some_and(|it| is_blocked(&it)));
            if waits { &mut later } else { &mut first }.inputs.push(index);
        }
        // Only within one part of a night does a commit see that two new names are one file.
        first
            .inputs
            .sort_by_key(|&index| !looks[index].change().is_some_and(|change| change.has_namesake));
        (first, later)
    }
}
