//! Writes the archive of one night of a backup. Unlike any other, it is kept even if it is incomplete.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

use super::baseline::Baseline;
use super::links::HardLinks;
use super::log::{Log, Remark};
use super::plan::NightPlan;
use super::roots::{Destination, Trees};
use super::run::{Filled, fill};
use super::source::{Known, OpenEntry};
use super::tonight::{PackedNight, Tonight};
use super::walk::Walk;
use crate::archive::member::{Kind, shown};
use crate::convert::{Sealer, Written, blame};
use crate::fs::output::{Content, Target};
use crate::remote::is_remote;
use crate::report::Reporter;
use crate::select::{Job, Plan};
use crate::signature::MirrorPath;
use crate::sys::{self, FileId};

/// Where the archive of a night goes.
pub(crate) struct NightPaths<'a> {
    /// The folder of the backup.
    pub destination: &'a Path,
    pub archive: PathBuf,
    /// The name that it gets instead if the night is incomplete. An upload cannot change its name, so
    /// on a remote this is an empty file, which is there before the archive has its end.
    pub if_incomplete: PathBuf,
}

/// Returns nothing if no archive was stored. That has been reported then.
pub(crate) fn pack_night(
    plan: &NightPlan,
    baseline: &Arc<Baseline>,
    paths: &NightPaths,
    sealer: &Sealer,
) -> Result<Option<PackedNight>> {
    let target = |path: &Path| match is_remote(path) {
        true => Target::Remote { path: path.to_owned(), is_unique: true },
        false => Target::Derived(path.to_owned()),
    };
    let archive = target(&paths.archive);
    let single_job = Plan::single(Job::without_file(archive.name(), archive));
    let sealing = sealer.begin(&single_job);
    let (packed, committed) = (Mutex::new(None), Mutex::new(None));
    let swap = |cell: &Mutex<Option<PackedNight>>, night| {
        std::mem::replace(&mut *cell.lock().unwrap_or_else(PoisonError::into_inner), night)
    };
    let write = |job: &Job, threads| {
        let mut new = sealing.stage(job, None)?;
        let trees = trees_of(plan, paths.destination);
        let Filled { sink, digest, night, .. } =
            fill(sealer, job, &trees, Some(Arc::clone(baseline)), &mut new, threads)?;
        let night = night.context("no night was packed")?;
        if !night.counts.is_complete && is_remote(&paths.archive) {
            let outputs = &sealing.conversion.outputs;
            outputs.commit(outputs.open(&target(&paths.if_incomplete), Content::Text)?)?;
        }
        sink.release().map_err(|error| blame(job, error))?;
        if !night.counts.is_complete {
            new.rename(&paths.if_incomplete);
        }
        // With their names in their signatures, nights cannot change places unnoticed.
        let is_renamed = !night.counts.is_complete && !is_remote(&paths.archive);
        let name = if is_renamed { &paths.if_incomplete } else { &paths.archive }.file_name();
        new.mirror_path = name.map(|name| MirrorPath::new(baseline.night.backup, name.as_ref()));
        swap(&packed, Some(night));
        Ok(Some(Written::new(None, new.finish(digest, threads)?)))
    };
    sealer.setup.reporter.begin_progress("backing up", None, false);
    sealing.conversion.write_all(write, |_| _ = swap(&committed, swap(&packed, None)))?;
    Ok(swap(&committed, None))
}

/// The dry run: prints the names that the archive would hold, and reports what the night would lack.
pub(crate) fn print_changes(
    plan: &NightPlan,
    baseline: &Arc<Baseline>,
    destination: &Path,
    reporter: &Reporter,
) -> Result<PackedNight> {
    let known = Known { baseline: Some(Arc::clone(baseline)), ..Known::default() };
    let (mut links, mut log) = (HardLinks::default(), Log::new(reporter));
    let mut tonight = Tonight::new(Arc::clone(baseline), &plan.trees);
    for entry in Walk::new(&trees_of(plan, destination)) {
        let mut source = match OpenEntry::open(&entry, &known) {
            Ok(source) => source,
            Err(remark) => {
                log.remark(&entry.path, remark);
                continue;
            }
        };
        if !links.link(&mut source, Some(baseline)) {
            links.remember(&source);
        }
        log.unchanged(&entry.path, source.is_content);
        tonight.add(&source.member, &entry.path, source.is_content, source.earlier);
        if source.earlier.is_none() {
            let slash = if source.member.kind == Kind::Folder { "/" } else { "" };
            reporter.print(format_args!("store {}{slash}\n", shown(&source.member.name)))?;
        }
    }
    for (path, why) in tonight.lost_disks() {
        log.remark(&path, Remark::LostDisk(why));
    }
    tonight.conclude(log.totals);
    Ok(tonight.packed)
}

/// The destination may have been made only just now.
fn trees_of(plan: &NightPlan, path: &Path) -> Trees {
    let id = sys::metadata(path).ok().as_ref().and_then(FileId::of);
    let destination =
        id.map(|id| Destination { path: path.to_owned(), id, stranger: plan.stranger.clone() });
    Trees { destination, ..plan.trees.clone() }
}
