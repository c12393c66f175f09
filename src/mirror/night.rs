//! One run of `encrypt --update`.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Once;

use anyhow::Result;

use super::prune::Pruning;
use super::update::{Current, LOOKS_AT_ONCE, Update, may_be_one};
use crate::companion::{Kind, is_encrypted};
use crate::convert::{Sealer, Step, encrypt_file};
use crate::fs::identity::folded_hash;
use crate::fs::output::{Target, shared_output};
use crate::fs::paths::{descriptor_behind, folder_of, followed};
use crate::report::Reporter;
use crate::report::names::{count, show};
use crate::select::naming::output_name;
use crate::select::{Direction, Found, Inventory, Job, Plan, Purpose, Request, Selection, jobs};
use crate::sys;

pub(crate) struct MirrorOptions {
    pub deletes: bool,
    /// `-j`, if it is given.
    pub most_threads: Option<usize>,
}

pub(crate) fn update(
    sealer: &Sealer,
    selection: &Selection,
    options: &MirrorOptions,
) -> Result<()> {
    let reporter = &sealer.setup.reporter;
    let is_walked = selection.is_recursive || selection.has_list();
    let request = Request {
        selection,
        naming: &sealer.naming(),
        purpose: Purpose::Update,
        skipped_companions: if is_walked { &Kind::ALL } else { &[] },
        reporter,
    };
    let Inventory { inputs, folders, trees } = Inventory::gather(request)?;
    sealer.companions.named.check_file_count(inputs.len())?;
    let pruning = (options.deletes)
        .then(|| Pruning::new(trees, selection.excludes(), sealer.shape.is_compressed))
        .transpose()?;
    let signer = sealer.companions.signer.as_ref().map(|it| it.signer()).transpose()?;
    let update = Update { sealer, signer };
    let threads = options.most_threads.unwrap_or(sealer.setup.threads.max(LOOKS_AT_ONCE));
    let looks = jobs::map(&inputs, threads, |found| current(found, &update, options.deletes));
    let (mut jobs, mut skipped) = (Vec::new(), Vec::with_capacity(inputs.len()));
    for (found, current) in inputs.into_iter().zip(looks) {
        match current {
            Some(current) => skipped.push(current),
            None => jobs.push(found.into_job(&request)),
        }
    }
    let plan = Plan::new(refuse_outputs_that_are_one(jobs, &mut skipped, reporter), folders);
    let mut sealing = sealer.begin(&plan);
    if !plan.jobs.is_empty() {
        sealing.conversion.outputs.protect(skipped.iter().map(|it| &it.input), "an input");
    }
    let is_dry = sealer.rules.is_dry;
    let tend_the_rest = || {
        pass_on_modes(&skipped, is_dry, reporter)?;
        if !skipped.is_empty() {
            let files = count(skipped.len() as u64, "file");
            reporter.note(format_args!(
                "{files} up to date; a skipped file keeps the credentials that it had"
            ));
        }
        let Some(pruning) = &pruning else { return Ok(()) };
        if !reporter.failures().is_empty() {
            reporter.warn("nothing is deleted after a failure");
            return Ok(());
        }
        let current = skipped.iter().map(|current| current.output.as_path());
        let kept: HashSet<_> =
            plan.jobs.iter().filter_map(Job::derived_output).chain(current).collect();
        pruning.run(&kept, (&plan.folders, &sealing.conversion.outputs), is_dry, reporter)
    };
    if is_dry {
        return sealing.conversion.print_plan().and_then(|()| tend_the_rest());
    }
    let folders = sealing.conversion.make_folders();
    outwait_coarse_times(&plan);
    reporter.begin_progress("encrypting", plan.total_size(), false);
    let written =
        sealing.conversion.write_all(|job, threads| encrypt_file(&sealing, job, threads), |_| {});
    let result = written.and_then(|()| tend_the_rest());
    folders.finish();
    result
}

fn current(found: &Found, update: &Update, deletes: bool) -> Option<Current> {
    let (Found::File { path, .. }, Some(stem)) = (found, found.stem()) else { return None };
    let Sealer { shape, rules, .. } = update.sealer;
    let derived = |zstd| output_name(stem, Direction::Encrypt, zstd).ok();
    let output = match rules.destination.target() {
        Target::Named(named) if descriptor_behind(&named).is_none() => followed(&named),
        Target::Stdout { asked: false } => derived(shape.is_compressed)?,
        _ => return None,
    };
    // `x.zst.aegisx` may hold `x` or `x.zst`, and only a size tells which. With none to go by, the
    // output under the other name is deleted only beside one that this run has written.
    let is_in_doubt = match stem.extension().is_some_and(|extension| extension == "zst") {
        true => shape.is_padded && !shape.is_compressed,
        false => shape.is_compressed,
    };
    if deletes && is_in_doubt && is_encrypted(&derived(!shape.is_compressed)?).ok()? {
        return None;
    }
    update.current(path, output)
}

/// Two inputs with one output would take turns at it from night to night, or both pass for stored.
/// On some file systems `a` and `A` are such a pair.
fn refuse_outputs_that_are_one(
    jobs: Vec<Job>,
    skipped: &mut Vec<Current>,
    reporter: &Reporter,
) -> Vec<Job> {
    let paths =
        jobs.iter().map(Job::derived_output).chain(skipped.iter().map(|it| Some(&*it.output)));
    let mut outputs: Vec<_> = paths
        .enumerate()
        .filter_map(|(index, path)| Some((folded_hash(path?), index, path?)))
        .collect();
    outputs.sort_unstable_by_key(|&(hash, index, _)| (hash, index));
    let mut shared = Vec::new();
    for alike in outputs.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
        let mut distinct: Vec<(usize, &Path)> = Vec::new();
        for &(_, index, path) in alike {
            match distinct.iter().find(|(_, other)| may_be_one(path, other)) {
                Some(&(other, _)) => shared.extend([index, other]),
                None => distinct.push((index, path)),
            }
        }
        if let [(_, a), (_, b), ..] = distinct[..]
            && sys::is_cloud_mount(folder_of(a))
        {
            let (a, b) = (show(a), show(b));
            reporter
                .warn(format_args!("{a}: this cloud's server may take it and {b} for one file"));
        }
    }
    shared.sort_unstable();
    shared.dedup();
    let planned = jobs.len();
    let judge = |(index, job): (usize, Job)| match shared.contains(&index) {
        true => job.with_output_refused(shared_output()),
        false => job,
    };
    let mut jobs: Vec<_> = jobs.into_iter().enumerate().map(judge).collect();
    for index in shared.iter().rev().filter_map(|index| index.checked_sub(planned)) {
        let name = show(skipped.swap_remove(index).output);
        jobs.push(
            Job::without_file(name, Target::Stdout { asked: false }).refused(shared_output()),
        );
    }
    jobs
}

/// Waits until any further write to an input will show in its time. That is a few seconds at most,
/// and only for an input that has just been written, with a file system that rounds times.
fn outwait_coarse_times(plan: &Plan) {
    let mut newest = HashMap::new();
    for job in &plan.jobs {
        let (Target::Derived(path) | Target::Named(path)) = &job.target else { continue };
        if let Some(stamp) = job.stamp.filter(|stamp| stamp.is_recent()) {
            newest.entry(folder_of(path)).or_insert_with(Vec::new).push(stamp);
        }
    }
    let waits = newest.iter().flat_map(|(folder, all)| all.iter().map(|it| it.doubt_left(folder)));
    std::thread::sleep(waits.max().unwrap_or_default());
}

fn pass_on_modes(skipped: &[Current], is_dry: bool, reporter: &Reporter) -> Result<()> {
    let refusal = Once::new();
    for current @ Current { output, new_rights, .. } in skipped {
        let Some(rights) = *new_rights else { continue };
        if is_dry {
            reporter.print(Step::Chmod(rights.mode, output))?;
            continue;
        }
        match current.pass_on(rights) {
            Ok(true) => reporter.detail(format_args!("{}: mode {:03o}", show(output), rights.mode)),
            // Each of the others would differ too, and cost a request.
            Ok(false) => break,
            // FAT's answer, and also that of another user's file.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => refusal.call_once(|| {
                reporter.warn(format_args!("{}: its mode cannot be changed", show(output)));
            }),
            Err(error) => reporter.error(&anyhow::Error::new(error).context(show(output))),
        }
    }
    Ok(())
}
