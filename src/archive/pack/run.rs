//! Writes the archive of a plan, and decides whether it may pass for a backup.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::baseline::Baseline;
use super::log::{Log, Remark, Totals};
use super::own_files::OwnFiles;
use super::packer::Packer;
use super::plan::PackPlan;
use super::roots::Trees;
use super::source::{Known, OpenEntry};
use super::tonight::PackedNight;
use super::walk::Walk;
use crate::archive::member::{Kind, shown};
use crate::companion::NamedCompanions;
use crate::convert::{Sealer, Sealing, Written, blame};
use crate::fs::incomplete;
use crate::fs::output::{HeldEnd, Output, Target};
use crate::io::Source;
use crate::payload::Digest;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::{count, show};
use crate::select::{Job, Plan};
use crate::stored::NewStoredFile;
use crate::zstd::Compressor;

pub(crate) fn pack(plan: &PackPlan, sealer: &Sealer) -> Result<()> {
    let single_job = Plan::single(plan.job());
    let sealing = sealer.begin(&single_job);
    sealing.conversion.run(|job, threads| write(&sealing, job, plan, threads))
}

/// The dry run: prints the names that the archive would list, and reports what it would lack.
pub(crate) fn print_names(plan: &PackPlan, reporter: &Reporter) -> Result<()> {
    let mut known = Known::default();
    if let Target::Named(path) | Target::Derived(path) = &plan.target {
        known.own_files.add_earlier_outputs(&NamedCompanions::default(), path);
    }
    let mut has_content = false;
    for entry in Walk::new(&plan.trees) {
        match OpenEntry::open(&entry, &known) {
            Ok(OpenEntry { member, is_content, .. }) => {
                has_content = has_content || is_content.holds_for(&entry.path);
                let slash = if member.kind == Kind::Folder { "/" } else { "" };
                reporter.print(format_args!("{}{slash}\n", shown(&member.name)))?;
            }
            Err(Remark::Unreadable(error)) => {
                reporter.error(&anyhow!(error).context(show(&entry.path)));
            }
            Err(remark @ Remark::NotEntered) => Log::new(reporter).remark(&entry.path, remark),
            Err(_) => {}
        }
    }
    ensure!(has_content, "found no file to pack");
    Ok(())
}

fn write(sealing: &Sealing, job: &Job, plan: &PackPlan, threads: usize) -> Result<Written> {
    let sealer = sealing.sealer;
    let mut new = sealing.stage(job, None)?;
    let replaces_data = new.output.replaces_data();
    if plan.has_empty_pipe && replaces_data {
        let failure = Failure::new("not replaced, because the list of names is empty")
            .hint("did the command that feeds it fail? An empty file may serve as the list");
        return Err(failure).context(job.target.name());
    }
    let Filled { sink, digest, totals, .. } =
        fill(sealer, job, &plan.trees, None, &mut new, threads)?;
    let Totals { has_content, missing, changed } = totals;
    if !has_content {
        let outcome = if replaces_data { "the old archive stays" } else { "no archive was made" };
        return Err(Failure::new(format!("found no file to pack, so {outcome}"))
            .hint("is its disk mounted, and does --exclude leave anything?")
            .into());
    }
    if missing > 0 {
        sink.withhold().map_err(|error| blame(job, error))?;
        if let Target::Remote { path, .. } = &job.target {
            drop(new);
            return upload_incomplete(sealing, path, plan, missing, threads);
        }
        return keep_incomplete(new, missing, threads).with_context(|| job.target.name());
    }
    sink.release().map_err(|error| blame(job, error))?;
    let mut written = Written::new(None, new.finish(digest, threads)?);
    if changed > 0 {
        let (name, files) = (job.target.name(), count(changed, "file"));
        written.verdict = Err(anyhow!("{name}: written, but {files} kept changing"));
    }
    Ok(written)
}

/// An archive that has been written, but for its end.
pub(super) struct Filled<'a> {
    /// A pipe or a remote gets the end only once the caller knows what to make of the archive.
    pub sink: HeldEnd<'a>,
    pub digest: Option<Digest>,
    pub totals: Totals,
    pub night: Option<PackedNight>,
}

/// Packs `trees` into the output of `new`.
pub(super) fn fill<'a>(
    sealer: &Sealer,
    job: &Job,
    trees: &Trees,
    baseline: Option<Arc<Baseline>>,
    new: &'a mut NewStoredFile,
    threads: usize,
) -> Result<Filled<'a>> {
    if let Output::Remote(upload) = &mut new.output {
        upload.allow_for(trees.most_len());
    }
    let file = sealer.new_file(threads)?;
    let own_files = OwnFiles::of_outputs(&sealer.companions.named, new.outputs());
    let mut tar =
        Packer::new(trees, Known { own_files, baseline }, threads, &sealer.setup.reporter)?;
    let mut sink = new.output.holding_end(false);
    let digest = match sealer.shape.is_compressed {
        true => {
            let compressor = Compressor::new(&mut tar, threads).with_level(sealer.level);
            sealer.seal(file, Source::reader(compressor), &mut sink, drop)
        }
        false => sealer.seal(file, Source::reader(&mut tar), &mut sink, drop),
    };
    let digest = digest.map_err(|error| blame(job, error))?;
    let (totals, night) = tar.finish();
    Ok(Filled { sink, digest, totals, night })
}

/// An upload cannot change its name halfway, so the archive is packed once more.
fn upload_incomplete(
    sealing: &Sealing,
    archive: &Path,
    plan: &PackPlan,
    missing: u64,
    threads: usize,
) -> Result<Written> {
    let path = incomplete::free_remote_name(archive)?;
    let job = Job { target: Target::Remote { path: path.clone(), is_unique: false }, ..plan.job() };
    let mut new = sealing.stage(&job, None)?.into_incomplete(path.clone())?;
    let filled = fill(sealing.sealer, &job, &plan.trees, None, &mut new, threads)?;
    filled.sink.release().map_err(|error| blame(&job, error))?;
    let verdict = Err(kept_as(&path, missing).into());
    Ok(Written { input: None, set: new.finish(None, threads)?, verdict })
}

fn kept_as(path: &Path, missing: u64) -> Failure {
    let (files, path) = (count(missing, "file"), show(path));
    Failure::new(format!(
        "{files} could not be read, so the archive is incomplete, and is kept as {path}"
    ))
    .hint("to do without a path, leave it out with --exclude")
}

/// An archive that lacks files gets a name that says so, and no signature.
fn keep_incomplete(new: NewStoredFile, missing: u64, threads: usize) -> Result<Written> {
    let lack = format!("{} could not be read", count(missing, "file"));
    let Some(staged) = new.output.staged() else {
        return Err(Failure::new(format!("{lack}, so the archive is left unfinished"))
            .hint("`aegisx decrypt --salvage` gets all that it holds")
            .into());
    };
    let path = incomplete::free_name(&staged.path);
    let verdict = kept_as(&path, missing);
    let set = new.into_incomplete(path)?.finish(None, threads)?;
    Ok(Written { input: None, set, verdict: Err(verdict.into()) })
}
