//! Encrypts the inputs that have changed, and remembers them.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::mirror::Mirror;
use super::on_disk::header_at;
use super::output::{OutputCheck, StoredAs};
use super::survey::{Change, Inputs, Look, name_in_state};
use crate::convert::{MirrorOutput, Sealing, Written, encrypt_file};
use crate::fs::identity::Identity;
use crate::fs::output::shared_output;
use crate::keys;
use crate::mirror_record::{Claim, FileTag, Ownership, Place};
use crate::report::failure::Failure;
use crate::select::naming::has_extension;
use crate::select::{Job, Origin, Plan, VANISHED};
use crate::state::{Entry, Fingerprints, InputPrint};
use crate::sys;

/// A job takes far more memory than a name, so a large night is planned in parts.
const JOBS_AT_ONCE: usize = 32 << 10;
/// A run that is killed loses the memory of at most this much work.
const SAVE_EVERY: Duration = Duration::from_secs(30);

/// The file ids of one night's outputs. They are known before the outputs exist, so that the record
/// can claim exactly those files, and a run that is killed leaves nothing that is nobody's.
pub(super) struct FileIds([u8; 32]);

impl FileIds {
    pub fn draw() -> Result<Self> {
        Ok(Self(keys::random()?))
    }

    fn of(&self, index: usize) -> [u8; 16] {
        blake3::keyed_hash(&self.0, &index.to_le_bytes()).as_bytes().as_chunks().0[0]
    }
}

/// Why an input that has changed may not be stored, if it may not.
fn refusal(change: &Change, mirror: &Mirror) -> Option<Failure> {
    let is_strangers = change.occupant.as_ref().is_some_and(|it| it.ownership != Ownership::Own);
    if change.is_shared {
        Some(shared_output())
    } else if change.is_under_lost_mount_point {
        Some(
            Failure::new(
                "not replaced, because a folder above its input is no longer a mount point",
            )
            .hint("is a disk not mounted? If its files have moved for good, add -f once"),
        )
    } else if is_strangers && !mirror.sealer.rules.force {
        let moved = mirror
            .top
            .map_or("", |_| "; if the source has moved to another path or host, add --adopt");
        Some(
            Failure::new("already exists, and this mirror did not write it")
                .hint(format!("move it away, or use -f to replace it{moved}")),
        )
    } else {
        None
    }
}

/// Claims tonight's folders and outputs in the record. The file that an output is to replace stays
/// claimed too, since the run may fail before it does.
pub(super) fn claim_outputs(mirror: &mut Mirror, inputs: &Inputs, looks: &[Look], ids: &FileIds) {
    if mirror.top.is_none() {
        return;
    }
    let mut claims = Vec::new();
    for (index, look) in looks.iter().enumerate() {
        let (Some(change), Some(place), Some((path, origin))) =
            (look.change(), look.place, inputs.file(index))
        else {
            continue;
        };
        let is_free = !change.is_taken || mirror.sealer.rules.force;
        if change.input_time.is_some() && is_free && refusal(change, mirror).is_none() {
            let owner = mirror.owners.of(origin, path);
            let old = change.occupant.as_ref().filter(|it| it.ownership == Ownership::Own);
            claims.extend(old.and_then(|old| Some(Claim::file(place, owner, old.tag?, old.time))));
            claims.push(Claim::file(place, owner, FileTag::of(ids.of(index)), change.input_time));
        }
    }
    mirror.record.claim_files(claims);
    let folders = inputs.inventory.folders.iter();
    let folders: Vec<(Place, _, _)> = folders
        .map(|it| {
            (mirror.place(&it.path), mirror.owners.of(it.origin, &it.path), it.is_mount_point)
        })
        .collect();
    mirror.record.claim_folders(folders.into_iter());
}

/// Stores the inputs with these `indices`, and returns the indices of those that it has. A dry run
/// prints them instead.
pub(super) fn store(
    mirror: &mut Mirror,
    inputs: &Inputs,
    looks: &[Look],
    indices: &[usize],
    ids: &FileIds,
) -> Result<Vec<usize>> {
    let (sealer, prints) = (mirror.sealer, mirror.fingerprints());
    let check = OutputCheck::new(mirror, &prints)?;
    let bystanders =
        if indices.is_empty() { Vec::new() } else { inputs_named_like_outputs(inputs) };
    let mut stored = Vec::new();
    for part in indices.chunks(JOBS_AT_ONCE) {
        let plan = Plan::new(
            part.iter().map(|&index| job(index, mirror, inputs, looks)).collect(),
            Vec::new(),
        );
        let mut sealing = sealer.begin(&plan);
        sealing.conversion.outputs.protect(&bystanders, "an input");
        if sealer.rules.is_dry {
            sealing.conversion.print_plan()?;
            stored.extend(
                part.iter().zip(&plan.jobs).filter(|it| it.1.obstacle.is_none()).map(|it| *it.0),
            );
            continue;
        }
        mirror.reporter.add_work(plan.total_size().unwrap_or(0));
        let indices = plan
            .jobs
            .iter()
            .zip(part)
            .filter_map(|(job, &index)| Some((job.path.as_deref()?, index)));
        let progress = Progress {
            mirror,
            read: HashMap::new(),
            entries: Vec::new(),
            stored,
            saved: Instant::now(),
        };
        let part = Part {
            inputs,
            ids,
            prints: &prints,
            check: &check,
            indices: indices.collect(),
            progress: progress.into(),
        };
        let result = sealing
            .conversion
            .write_all(|job, threads| part.write(&sealing, job, threads), |job| part.remember(job));
        let mut progress = part.progress.into_inner().unwrap_or_else(PoisonError::into_inner);
        progress.save();
        result?;
        stored = progress.stored;
    }
    Ok(stored)
}

fn job(index: usize, mirror: &Mirror, inputs: &Inputs, looks: &[Look]) -> Job {
    let job = inputs.inventory.job(&inputs.inventory.inputs[index], &inputs.request);
    match looks[index].change().and_then(|change| refusal(change, mirror)) {
        Some(refusal) => job.with_output_refused(refusal),
        None => job,
    }
}

/// No output may replace an input, even one that is up to date and so has no job.
fn inputs_named_like_outputs(inputs: &Inputs) -> Vec<Identity> {
    let paths = (0..inputs.inventory.inputs.len()).filter_map(|index| Some(inputs.file(index)?.0));
    let paths = paths.filter(|path| has_extension(path) || has_extension(&path.with_extension("")));
    paths.filter_map(|path| Some(Identity::at(path, &sys::metadata(path).ok()?))).collect()
}

/// One part of a night, while its jobs run.
struct Part<'a, 'm> {
    inputs: &'a Inputs<'a>,
    ids: &'a FileIds,
    prints: &'a Fingerprints,
    check: &'a OutputCheck<'a>,
    /// The index of each job's input in the inventory.
    indices: HashMap<&'a Path, usize>,
    progress: Mutex<Progress<'a, 'm>>,
}

struct Progress<'a, 'm> {
    mirror: &'a mut Mirror<'m>,
    /// What the inputs were like whose outputs are yet to be committed.
    read: HashMap<usize, InputPrint>,
    /// Those that the state does not have yet.
    entries: Vec<Entry>,
    stored: Vec<usize>,
    saved: Instant,
}

impl Progress<'_, '_> {
    fn save(&mut self) {
        self.mirror.state.merge(self.entries.drain(..));
        self.mirror.save_state();
        self.saved = Instant::now();
    }
}

impl<'a, 'm> Part<'a, 'm> {
    fn write(&self, sealing: &Sealing, job: &Job, threads: usize) -> Result<Option<Written>> {
        let Some((index, path, origin)) = self.input_of(job) else {
            return encrypt_file(sealing, job, None, threads).map(Some);
        };
        // If the input cannot be read, encrypting it says why.
        if let Some(Ok(Some(print))) = job.size.map(|_| self.prints.before_reading(path)) {
            self.progress().read.insert(index, print);
        }
        let signed_path = job.derived_output().and_then(|it| self.check.signed_paths.of(it));
        let output = MirrorOutput { file_id: self.ids.of(index), path: signed_path };
        match encrypt_file(sealing, job, Some(&output), threads) {
            Err(_) if self.has_vanished(path, origin) => {
                sealing.sealer.setup.reporter.warn(format_args!("{}: {VANISHED}", job.name));
                Ok(None)
            }
            written => written.map(Some),
        }
    }

    /// A live tree has temporary files. But if the whole tree is gone, its disk may be.
    fn has_vanished(&self, path: &Path, origin: Origin) -> bool {
        let Origin::Walked(tree) = origin else { return false };
        sys::symlink_metadata(path).is_err_and(|error| error.kind() == ErrorKind::NotFound)
            && self.inputs.inventory.trees[tree as usize].source.is_dir()
    }

    /// Call it once the job's output is committed.
    fn remember(&self, job: &Job) {
        let Some((index, source, origin)) = self.input_of(job) else { return };
        let output = self.inputs.output(index).and_then(|path| self.describe(path, index));
        let mut progress = self.progress();
        progress.stored.push(index);
        if let Some((input, (path, stored))) = progress.read.remove(&index).zip(output) {
            let name = name_in_state(progress.mirror, self.prints, &path);
            let stored =
                StoredAs { owner: progress.mirror.owners.of(origin, source), ..stored }.into();
            progress.entries.push(Entry { name, input, stored });
        }
        if progress.saved.elapsed() > SAVE_EVERY {
            progress.save();
        }
    }

    /// Nothing, if another program has replaced the output already.
    fn describe(&self, path: PathBuf, index: usize) -> Option<(PathBuf, StoredAs)> {
        let quick_print = self.check.quick_print(&path, &sys::symlink_metadata(&path).ok()?);
        let header = header_at(&path).filter(|header| header.file_id() == self.ids.of(index))?;
        let quick_print = self.check.with_tag(quick_print, FileTag::of(header.file_id()));
        let slot_count = header.slots().len();
        let header_print = self.check.header_print(&header, slot_count);
        Some((
            path,
            StoredAs { owner: 0, slot_count: slot_count as u32, header_print, quick_print },
        ))
    }

    fn input_of(&self, job: &Job) -> Option<(usize, &Path, Origin)> {
        let index = *self.indices.get(job.path.as_deref()?)?;
        self.inputs.file(index).map(|(path, origin)| (index, path, origin))
    }

    fn progress(&self) -> std::sync::MutexGuard<'_, Progress<'a, 'm>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
