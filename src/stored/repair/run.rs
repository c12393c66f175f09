//! Repairs each file of a run.

use std::path::PathBuf;

use anyhow::Result;

use super::assess::Repairer;
use super::undo::UndoFile;
use crate::companion::{Companions, Kind};
use crate::credentials::CredentialOptions;
use crate::fs::identity::Identity;
use crate::fs::output::{OutputOptions, Outputs, Target};
use crate::fs::staged::Durability;
use crate::mirror_record::Mirrors;
use crate::report::failure::Failure;
use crate::select::KeptTimes;
use crate::select::{Job, jobs};
use crate::setup::Setup;
use crate::stored::local::outputs_for;
use crate::stored::run::{StoredFiles, name_file};
use crate::sys;

pub(crate) struct RepairOptions {
    pub files: StoredFiles,
    /// If these give a secret, the tags are checked before anything is written.
    pub credentials: CredentialOptions,
    /// Where the repaired copy of the one file goes. Without it, files are repaired in place.
    pub output: Option<Target>,
    pub force: bool,
    /// Whether the header in the parity file may stand in if both of the file's own are lost.
    pub may_use_saved_header: bool,
    /// The undo file with which to take an earlier repair back, instead of repairing.
    pub undo: Option<PathBuf>,
    pub preserves: bool,
    pub durability: Durability,
}

pub(crate) fn repair(options: RepairOptions, setup: &Setup) -> Result<()> {
    let RepairOptions { ref files, ref output, preserves, durability, .. } = options;
    let reporter = &setup.reporter;
    let plan = files.plan(reporter)?;
    let (unlocker, key_files) = files.optional_unlocker(&options.credentials, setup)?;
    if options.undo.is_some() && unlocker.is_some() {
        return Err(Failure::usage("--undo cannot be used with a credential").into());
    }
    // The only output of a repair in place is the file's own parity, which takes no `-f`.
    let force = options.force || output.is_none();
    let output_options = OutputOptions { force, preserves, durability, ..Default::default() };
    let mut outputs = outputs_for(&plan, output_options, &key_files, reporter);
    for job in plan.jobs.iter().filter(|_| output.is_some()) {
        protect_companions(job.companions(&files.named), options.undo.clone(), &mut outputs);
    }
    let undo = options.undo.as_deref().map(UndoFile::open).transpose()?;
    reporter.begin_progress(
        "repairing",
        plan.total_size(),
        matches!(output, Some(Target::Stdout { .. })),
    );

    let kept_times = KeptTimes::of_files(&plan, preserves, &Mirrors::default());
    let kept_times = if output.is_some() { kept_times } else { kept_times.and_folders(&plan) };
    let may_use_saved_header = options.may_use_saved_header;
    let named = &files.named;
    let repairer =
        Repairer { setup, named, unlocker, outputs, may_use_saved_header, preserves, kept_times };
    // One at a time, because two names of one file would find each other's lock.
    jobs::run_all(&plan.jobs, 1, reporter, |job, _| {
        repair_file(&repairer, job, undo.as_ref(), output.as_ref()).into()
    })
}

fn repair_file(
    repairer: &Repairer,
    job: &Job,
    undo: Option<&UndoFile>,
    output: Option<&Target>,
) -> Result<()> {
    if repairer.preserves {
        job.check_preservable()?;
    }
    let input = job.open_input()?;
    let repaired = match (undo, output) {
        (None, Some(target)) => repairer.repair_into(job, input, target),
        (Some(undo), Some(target)) => repairer.undo_into(job, &input, undo, target),
        (undo, None) => {
            // Windows cannot replace a file that is open.
            drop(input);
            match undo {
                Some(undo) => repairer.undo_in_place(job, undo),
                None => repairer.repair_in_place(job),
            }
        }
    };
    repaired.map_err(|error| name_file(job, error))
}

/// Keeps the copy from replacing a companion of the damaged file.
fn protect_companions(companions: Companions, undo: Option<PathBuf>, outputs: &mut Outputs) {
    for (paths, what) in [
        (companions.places(Kind::Parity), "the parity file"),
        (companions.places(Kind::Signature), "the signature"),
        (companions.undo_files().into_iter().chain(undo).collect(), "an undo file"),
    ] {
        for path in paths {
            let identity = sys::metadata(&path).map(|metadata| Identity::at(&path, &metadata));
            outputs.protect(&identity, what);
        }
    }
}
