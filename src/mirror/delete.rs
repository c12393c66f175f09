//! `--delete`: removes the leftovers that the guards let go, and tells of the rest.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::guards::{self, Due, TreeFacts, Verdict};
use super::leftovers::{Findings, Leftover, LeftoverKind, Tonight};
use super::mirror::Mirror;
use super::successors::Successors;
use super::survey::{Inputs, Look};
use crate::convert::Step;
use crate::fs::group;
use crate::fs::paths::folder_of;
use crate::mirror_record::Ownership;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::{count, show};
use crate::select::{Origin, WritableFolders};
use crate::sys::Metadata;

/// Beyond this many, only `--verbose` names each file that is not the mirror's own.
const MAX_NAMED_STRANGERS: usize = 10;

/// `is_stored` says for each input whether the mirror has it as it is now. `limit` is `--max-delete`.
pub(super) fn delete(
    mirror: &mut Mirror,
    inputs: &Inputs,
    looks: &[Look],
    is_stored: &[bool],
    limit: Option<usize>,
) -> Result<()> {
    let trees = 0..inputs.inventory.trees.len() as u32;
    let tonight = Tonight::new(mirror, inputs, looks, is_stored);
    let findings: Vec<_> = trees.clone().map(|tree| tonight.search(tree)).collect();
    let all_due = findings.iter().map(|it| files_of(it).count()).sum();
    let mut successors = Successors::new(looks, is_stored, mirror.sealer.shape.is_compressed);
    let mut removal = Removal {
        reporter: mirror.reporter,
        is_dry: mirror.sealer.rules.is_dry,
        files: 0,
        changed_folders: BTreeSet::new(),
    };
    let mut excluded = 0;
    let all_facts = facts_of_trees(inputs, looks);
    for (tree, mut findings) in trees.zip(findings) {
        let facts = &all_facts[tree as usize];
        let due = files_of(&findings).map(|(leftover, metadata)| Due {
            is_under_lost_mount_point: leftover.is_under_lost_mount_point,
            successor: successors.take(&leftover.path, metadata),
        });
        let verdicts = guards::judge(&Vec::from_iter(due), facts, limit, all_due);
        let source = &inputs.inventory.trees[tree as usize].source;
        tell_of_guards(&verdicts, source, &findings, all_due, mirror.reporter);
        name_strangers(&findings.strangers, mirror.reporter);

        let owner = mirror.owners.of_tree(tree);
        let removed = removal.remove_leftovers(&mut findings, &verdicts)?;
        let places = removed.iter().map(|(path, is_file)| (mirror.place(path), *is_file)).collect();
        mirror.record.release(owner, places);
        if verdicts.iter().all(|&verdict| verdict == Verdict::Delete) {
            for folder in &findings.lost_mount_points {
                let place = mirror.place(folder);
                if !mirror.guarded_mount_points.contains(&place) {
                    mirror.record.forget_mount_point(place, owner);
                }
            }
        }
        excluded += findings.excluded;
    }
    report_earlier_layout(mirror, inputs);
    if removal.files > 0 && !removal.is_dry {
        mirror
            .reporter
            .note(format_args!("removed {} with no input left", count(removal.files, "file")));
    }
    if excluded > 0 {
        let files = count(excluded, "file");
        mirror
            .reporter
            .note(format_args!("kept {files} with no input left, as --exclude names them"));
    }
    group::sync_folders(removal.changed_folders.iter().map(PathBuf::as_path))
}

fn facts_of_trees(inputs: &Inputs, looks: &[Look]) -> Vec<TreeFacts> {
    let none = |_| TreeFacts { has_inputs: false, staying: 0 };
    let mut all: Vec<_> = inputs.inventory.trees.iter().map(none).collect();
    for (index, look) in looks.iter().enumerate() {
        if let Some((_, Origin::Walked(tree))) = inputs.file(index) {
            all[tree as usize].has_inputs = true;
            all[tree as usize].staying += usize::from(look.has_own_output());
        }
    }
    all
}

/// One folder is mirrored into the output folder itself, and each of several into a folder of its own.
/// So a second source leaves the first one's old outputs where no search comes.
fn report_earlier_layout(mirror: &Mirror, inputs: &Inputs) {
    let trees = || inputs.inventory.trees.iter().zip(0..);
    let had_top = |top: &Path| {
        trees().any(|(tree, index)| {
            tree.mirror.as_deref() != Some(top)
                && mirror.record.has_folder(mirror.place(top), mirror.owners.of_tree(index))
        })
    };
    let is_searched = |path: &Path| {
        trees().filter_map(|(tree, _)| tree.mirror.as_ref()).any(|it| path.starts_with(it))
    };
    let is_named = |path: &Path| {
        inputs.inventory.inputs.iter().enumerate().any(|(index, _)| {
            inputs.file(index).is_some_and(|it| it.1 == Origin::Named)
                && inputs.output(index).as_deref() == Some(path)
        })
    };
    if mirror.top.is_some_and(had_top)
        && let Some(old) = mirror.own_files().find(|path| !is_searched(path) && !is_named(path))
    {
        let failure = Failure::new(
            "it is left from a run with one folder, and a restore would bring it back",
        )
        .hint("each folder now has a mirror under its own name, so remove what lies beside those");
        mirror.reporter.error(&anyhow!(failure).context(show(old)));
    }
}

fn files_of(findings: &Findings) -> impl Iterator<Item = (&Leftover, &Metadata)> {
    findings.leftovers.iter().filter_map(|leftover| match &leftover.kind {
        LeftoverKind::File(metadata, _) => Some((leftover, &**metadata)),
        _ => None,
    })
}

struct Removal<'a> {
    reporter: &'a Reporter,
    is_dry: bool,
    files: u64,
    changed_folders: BTreeSet<PathBuf>,
}

impl Removal<'_> {
    /// `verdicts` are those on the files. Returns what is gone, each with whether it was a file.
    fn remove_leftovers(
        &mut self,
        findings: &mut Findings,
        verdicts: &[Verdict],
    ) -> Result<Vec<(PathBuf, bool)>> {
        let is_distrusted = |it: &Verdict| {
            matches!(it, Verdict::SourceIsEmpty | Verdict::OverHalf | Verdict::OverLimit)
        };
        if verdicts.iter().any(is_distrusted) {
            return Ok(Vec::new());
        }
        let holds_back_mount_points = verdicts.contains(&Verdict::MountPointIsGone);
        let (mut verdicts, mut removed, mut writable) =
            (verdicts.iter(), Vec::new(), WritableFolders::default());
        for Leftover { path, is_under_lost_mount_point, kind } in
            std::mem::take(&mut findings.leftovers)
        {
            let may_go = match kind {
                LeftoverKind::File(..) => verdicts.next() == Some(&Verdict::Delete),
                _ => {
                    !(is_under_lost_mount_point && holds_back_mount_points
                        || findings.occupied.contains(&path))
                }
            };
            if may_go && !self.is_dry {
                writable.add(folder_of(&path));
            }
            if may_go && self.remove(&path, &kind)? {
                removed.push((path, !matches!(kind, LeftoverKind::Folder)));
            } else {
                findings.occupied.insert(folder_of(&path).to_owned());
            }
        }
        Ok(removed)
    }

    /// Says whether it worked. It fails only if a dry run cannot print.
    fn remove(&mut self, path: &Path, kind: &LeftoverKind) -> Result<bool> {
        let companions =
            if let LeftoverKind::File(_, companions) = kind { &companions[..] } else { &[] };
        for path in companions.iter().map(PathBuf::as_path).chain([path]) {
            if self.is_dry {
                self.reporter.print(Step::Remove(path))?;
                continue;
            }
            let removed = if matches!(kind, LeftoverKind::Folder) {
                fs::remove_dir(path)
            } else {
                fs::remove_file(path)
            };
            if let Err(error) = removed.with_context(|| format!("{}: not removed", show(path))) {
                self.reporter.error(&error);
                return Ok(false);
            }
            self.changed_folders.insert(folder_of(path).to_owned());
            self.reporter.detail(format_args!("{}: removed", show(path)));
        }
        self.files += u64::from(matches!(kind, LeftoverKind::File(..)));
        Ok(true)
    }
}

fn tell_of_guards(
    verdicts: &[Verdict],
    source: &Path,
    findings: &Findings,
    all_due: usize,
    reporter: &Reporter,
) {
    use Verdict::*;
    let anyway = format!("--max-delete {all_due} deletes them");
    for verdict in [SourceIsEmpty, OverHalf, OverLimit, MountPointIsGone, SuccessorNotStored] {
        let held = verdicts.iter().filter(|&&it| it == verdict).count() as u64;
        let (files, source) = (count(held, "file"), show(source));
        let unmounted = format!("is a disk not mounted? If the files are meant to go, {anyway}");
        let (message, hint) = match verdict {
            _ if held == 0 => continue,
            SourceIsEmpty => (format!("{source}: has no files, so nothing was deleted"), unmounted),
            OverHalf => (
                format!(
                    "{source}: over half of its mirror has no input left ({files}), so nothing was deleted"
                ),
                unmounted,
            ),
            OverLimit => (
                format!(
                    "{source}: {} are due, which is over --max-delete, so nothing was deleted",
                    count(all_due as u64, "file")
                ),
                unmounted,
            ),
            MountPointIsGone => {
                let folders: Vec<_> = findings.lost_mount_points.iter().map(show).collect();
                (
                    format!(
                        "{}: its source is no longer a mount point, so the {files} there stay",
                        folders.join(", ")
                    ),
                    unmounted,
                )
            }
            SuccessorNotStored | Delete => (
                format!(
                    "{source}: kept {files} whose inputs seem to be renamed, and could not be stored under their new names"
                ),
                format!(
                    "if the disk is too full for both copies, run again, since each run frees the room of what it has stored. If that gets no further, {anyway}, and the run after that has room"
                ),
            ),
        };
        reporter.error(&Failure::new(message).hint(hint).into());
    }
}

fn name_strangers(strangers: &[(PathBuf, Ownership)], reporter: &Reporter) {
    let named = if reporter.is_verbose() {
        strangers.len()
    } else {
        strangers.len().min(MAX_NAMED_STRANGERS)
    };
    for (path, ownership) in &strangers[..named] {
        let why = match ownership {
            Ownership::OfAnotherSource => "it belongs to another source's mirror",
            _ => "this mirror did not write it",
        };
        reporter.note(format_args!("{}: kept, because {why}", show(path)));
    }
    if strangers.len() > named {
        reporter.note(format_args!("kept {} more; -v names them all", strangers.len() - named));
    }
    // Two sources may share a folder on purpose, so those files are no reason for mail from cron.
    let unrecorded = strangers.iter().filter(|it| it.1 == Ownership::Unrecorded).count() as u64;
    if unrecorded > 0 {
        reporter.warn(format_args!(
            "the mirror holds {} that it did not write, and that a restore would bring back\n\
             hint: if they are an earlier mirror's leftovers, --adopt with --delete removes them; --exclude hides this warning",
            count(unrecorded, "encrypted file")
        ));
    }
}
