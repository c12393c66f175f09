//! Syncs finished outputs and gives them their names.
//!
//! A set of outputs goes through four steps, and many small sets go through each step together:
//!
//! 1. Every output gets its final owner, mode and time.
//! 2. The data is synced. A failure up to here leaves all the old files as they were.
//! 3. Under the lock on the file's name, the outputs are renamed and the stale files are removed.
//! 4. The new names and the removals are synced.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use anyhow::{Context, Result};

use super::outputs::{already_exists, inherit_access};
use super::stream::StreamOutput;
use super::{NEW_OWNER, Output, OutputSet, Outputs, StaleFile, shared_output};
use crate::fs::entry::Entry;
use crate::fs::group::{self, GroupSync};
use crate::fs::identity::{Identity, is_at};
use crate::fs::name_lock::NameLock;
use crate::fs::paths::{are_one_name, folder_of};
use crate::fs::rights::Rights;
use crate::fs::staged::{Durability, Staged, sync_name};
use crate::fs::stamp::{MODE_NOT_KEPT, NotKept, Preserved, TIME_NOT_KEPT};
use crate::fs::writer::FileWriter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys::{self, Access, Metadata};

/// A finished output that lacks only its syncs and its name.
struct Ready {
    staged: Staged,
    access: Access,
    is_companion: bool,
    /// The stamp of the set's file, which also limits the access to its companions.
    stamp: Option<Preserved>,
    /// The number of its file system, if that may be synced as a whole.
    system: Option<u64>,
    replaces: bool,
    changes_owner: bool,
    not_kept: NotKept,
}

/// An output that has its name, with what is left to report and to sync.
struct Published {
    path: PathBuf,
    is_companion: bool,
    system: Option<u64>,
    replaces: bool,
    changes_owner: bool,
    is_exposed: bool,
    not_kept: NotKept,
}

/// What the commit of one set has changed on the disk.
#[derive(Default)]
struct Changes {
    published: Vec<Published>,
    removed: Vec<StaleFile>,
}

impl Outputs {
    /// Whether `output` is to be synced, and would best wait to be synced with others.
    pub fn gains_by_waiting(&self, output: &Output) -> bool {
        let Output::Staged(staged, _) = output else { return false };
        self.durability(self.replaced_by(staged).is_some()) > Durability::Cached
            && group::system_of(staged.file()).is_some()
    }

    /// Makes an output or a set, whose sinks have finished, visible and as durable as was asked.
    pub fn commit<'a>(&self, set: impl Into<OutputSet<'a>>) -> Result<()> {
        self.commit_sets(vec![set.into()]).into_iter().collect()
    }

    /// Commits many sets with few syncs, and returns the result of each, in order.
    pub fn commit_sets(&self, mut sets: Vec<OutputSet>) -> Vec<Result<()>> {
        let is_group = sets.len() > 1;
        let prepared: Vec<_> = sets.iter_mut().map(|set| self.prepare_set(set, is_group)).collect();

        let members = prepared.iter().flatten().flatten();
        let files = members.map(|ready| (ready.staged.file(), ready.system));
        let group = GroupSync::sync(files, group::MIN_FILES);

        let mut results = Vec::new();
        for (set, outputs) in sets.into_iter().zip(prepared) {
            let mut changes = Changes::default();
            let result = outputs.and_then(|outputs| {
                outputs.iter().try_for_each(|ready| self.sync_data(ready, &group))?;
                self.publish_set(set, outputs, &mut changes)
            });
            self.report(&changes);
            results.push(result.map(|()| changes));
        }

        let group = group.sync_again();
        let removed = results.iter().flatten().flat_map(|changes| &changes.removed);
        let removals_synced = group::sync_folders(removed.map(|stale| folder_of(&stale.path)))
            .context("a power cut could bring back what was removed")
            .map_err(Failure::of);
        let finish = |Changes { published, removed }| {
            published.iter().try_for_each(|output| self.sync_new_name(output, &group))?;
            if removed.is_empty() { Ok(()) } else { Ok(removals_synced.clone()?) }
        };
        results.into_iter().map(|changes| changes.and_then(finish)).collect()
    }

    /// Takes the outputs out of `set`. One that has no name to take, such as a pipe, is finished here.
    fn prepare_set(&self, set: &mut OutputSet, is_group: bool) -> Result<Vec<Ready>> {
        let stamp = set.outputs.first().and_then(|first| first.staged()?.stamp);
        let (mut prepared, mut uploads) = (Vec::new(), Vec::new());
        for (index, output) in set.outputs.drain(..).enumerate() {
            let (staged, access) = match output {
                Output::Staged(staged, access) => (staged, access),
                Output::Remote(upload) => {
                    uploads.push(upload);
                    continue;
                }
                Output::Stream(StreamOutput { file, .. })
                | Output::Disk(FileWriter { file, .. }) => {
                    self.sync_in_place(&file).context("could not be synced")?;
                    sys::check_close(&file)?;
                    continue;
                }
            };
            let replaced = self.replaced_by(&staged);
            let mut ready = Ready {
                system: is_group.then(|| group::system_of(staged.file())).flatten(),
                is_companion: index > 0 || !set.has_new_file,
                staged,
                access,
                stamp,
                replaces: false,
                changes_owner: false,
                not_kept: NotKept::default(),
            };
            self.set_metadata(&mut ready, replaced).map_err(|error| ready.blame(error))?;
            prepared.push(ready);
        }
        if !uploads.is_empty() {
            self.publish_uploads(uploads, std::mem::take(&mut set.stale_if_new))?;
        }
        Ok(prepared)
    }

    /// Gives an output its final access and time. This comes before its sync, which must cover them.
    fn set_metadata(&self, ready: &mut Ready, replaced: Option<Metadata>) -> Result<()> {
        let staged = &ready.staged;
        ready.replaces = replaced.is_some();
        replaced.iter().try_for_each(|old| self.refuse_stranger(&staged.path, old))?;
        let old_file = replaced.filter(Metadata::is_file);
        if let Some(old) = &old_file {
            // This was done at the start too, but the old file may have come or changed since.
            inherit_access(staged, ready.access, old)?;
            ready.changes_owner = !sys::have_same_owner(old, &sys::metadata_of(staged.file())?);
        }
        ready.not_kept = match ready.stamp {
            Some(stamp) if ready.is_companion => stamp.limit(staged.file()),
            Some(stamp) if ready.access == Access::Owner => {
                let old_rights = old_file.as_ref().and_then(Rights::of);
                let with_acl = |old: Rights| old.limited_to(sys::allowed_by_acl_at(&staged.path));
                stamp.for_plaintext(old_rights.map(with_acl)).put_on(staged.file())
            }
            Some(stamp) => stamp.put_on(staged.file()),
            None => NotKept::default(),
        };
        Ok(())
    }

    /// Syncs a disk, or a regular file that the shell has opened, and perhaps just created.
    fn sync_in_place(&self, file: &File) -> io::Result<()> {
        let Ok(metadata) = sys::metadata_of(file) else { return Ok(()) };
        if sys::is_disk(&metadata) {
            return sys::sync_if_possible(file);
        }
        if !metadata.is_file() || self.options.durability == Durability::Cached {
            return Ok(());
        }
        sys::sync_if_possible(file)?;
        let path = sys::path_of(file).filter(|path| is_at(file, path).unwrap_or(false));
        path.map_or(Ok(()), |path| sys::sync_folder(folder_of(&path)))
    }

    fn sync_data(&self, ready: &Ready, group: &GroupSync) -> Result<()> {
        match group.covers(ready.system) {
            true => sys::wait_until_written(ready.staged.file()).context("could not be synced"),
            false => ready.staged.settle(self.durability(ready.replaces)),
        }
        .map_err(|error| ready.blame(error))
    }

    /// Does the renames and removals of one set, and records each in `changes`.
    fn publish_set(
        &self,
        set: OutputSet,
        mut outputs: Vec<Ready>,
        changes: &mut Changes,
    ) -> Result<()> {
        let lock = match self.name_to_lock(&set, &outputs) {
            Some(path) => Some(NameLock::take(&Entry::at(path))?),
            None => None,
        };
        set.precondition.map_or(Ok(()), |check| check())?;
        // Another run may have committed its set while this one was syncing, or waiting for the lock.
        for ready in outputs.iter_mut().filter(|ready| lock.is_some() && !ready.replaces) {
            if let replaced @ Some(_) = self.replaced_by(&ready.staged) {
                self.set_metadata(ready, replaced)
                    .and_then(|()| ready.staged.settle(self.durability(true)))
                    .map_err(|error| ready.blame(error))?;
            }
        }
        let replacing = outputs.first().filter(|file| !file.is_companion && file.replaces);
        let found = replacing.zip(set.find_stale).map(|(file, find)| find(&file.staged.path));
        let mut stale = found.unwrap_or(set.stale_if_new);
        stale.retain(|old| self.may_remove(&old.path, &outputs));

        for (index, ready) in outputs.into_iter().enumerate() {
            let output = Published::of(&ready);
            self.take_name(ready.staged, ready.replaces).map_err(|error| match index {
                0 => blame(error, output.is_companion, &output.path),
                _ => error.context(format!("it is in place, but not {}", show(&output.path))),
            })?;
            changes.published.push(output);
        }
        for old in stale {
            if remove_stale(&old)? {
                changes.removed.push(old);
            }
        }
        Ok(())
    }

    /// A lone new file needs no lock, since one system call names it and fails if the name is taken.
    fn name_to_lock<'a>(&self, set: &'a OutputSet, outputs: &'a [Ready]) -> Option<&'a Path> {
        let first = outputs.first()?;
        // The rename of a temporary file may take the lock itself, and must not wait for it while
        // `take_name` keeps the other threads waiting.
        let locks_late = self.remembers_outputs() && first.staged.has_temporary_name();
        let needs_lock = outputs.len() + set.stale_if_new.len() > 1 || first.replaces || locks_late;
        set.existing_file.as_deref().or(needs_lock.then_some(&first.staged.path))
    }

    fn may_remove(&self, path: &Path, new: &[Ready]) -> bool {
        let is_protected = sys::metadata(path)
            .is_ok_and(|metadata| self.refuse_protected(&Identity::at(path, &metadata)).is_err());
        !is_protected && !new.iter().any(|new| are_one_name(&new.staged.path, path))
    }

    /// Only with `-f` or `--rm` could two outputs that turn out to have one name lose data.
    fn remembers_outputs(&self) -> bool {
        self.options.force || self.options.removes_inputs
    }

    /// Never replaces an output of this run, under whatever name.
    fn take_name(&self, staged: Staged, replace: bool) -> Result<()> {
        let path = staged.path.clone();
        let occupant = || {
            let metadata = sys::symlink_metadata(&path).ok().filter(Metadata::is_file)?;
            Some(Identity::at(&path, &metadata))
        };
        let mut committed = (self.remembers_outputs())
            .then(|| self.committed.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(committed) = &committed
            && (occupant().is_some_and(|file| committed.get(&file).is_some())
                || self.options.removes_inputs && committed.get_in_cloud(&path).is_some())
        {
            return Err(shared_output().into());
        }
        staged.take_name(replace).map_err(|error| {
            match error.downcast_ref().map(io::Error::kind) {
                Some(io::ErrorKind::AlreadyExists) => already_exists().into(),
                _ => error,
            }
        })?;
        if let Some(committed) = &mut committed
            && let Some(file) = occupant()
        {
            committed.insert(&file, ());
        }
        Ok(())
    }

    /// Call it without the lock, since stderr may be a pipe that nobody reads.
    fn report(&self, Changes { published, removed }: &Changes) {
        for Published { path, changes_owner, is_exposed, not_kept, .. } in published {
            let warn = |what: &str| self.reporter.warn(format_args!("{}: {what}", show(path)));
            if *changes_owner {
                warn(NEW_OWNER);
            }
            if *is_exposed {
                let what = "this file system ignores mode 0600, so others may be able to read it";
                self.mode_warning.call_once(|| warn(what));
            } else if not_kept.mode {
                let note = || self.reporter.note(format_args!("{}: {MODE_NOT_KEPT}", show(path)));
                self.mode_warning.call_once(note);
            }
            if not_kept.time {
                self.time_warning.call_once(|| warn(TIME_NOT_KEPT));
            }
        }
        removed.iter().for_each(|old| self.report_removal(old));
    }

    pub(super) fn report_removal(&self, StaleFile { path, noun }: &StaleFile) {
        if let Some(noun) = noun {
            self.reporter.warn(format_args!(
                "{}: removed, since it was the {noun} of the file that was replaced",
                show(path)
            ));
        }
    }

    fn sync_new_name(&self, output: &Published, group: &GroupSync) -> Result<()> {
        if self.durability(output.replaces) == Durability::Cached || group.covers(output.system) {
            return Ok(());
        }
        sync_name(&output.path).map_err(|error| blame(error, output.is_companion, &output.path))
    }
}

impl Ready {
    fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        blame(error, self.is_companion, &self.staged.path)
    }
}

impl Published {
    fn of(ready: &Ready) -> Self {
        let &Ready { ref staged, is_companion, system, replaces, changes_owner, not_kept, .. } =
            ready;
        let (path, is_exposed) = (staged.path.clone(), staged.is_exposed);
        Self { path, is_companion, system, replaces, changes_owner, is_exposed, not_kept }
    }
}

/// Adds the name of a companion to its error. The caller adds the name of the set's file.
fn blame(error: anyhow::Error, is_companion: bool, path: &Path) -> anyhow::Error {
    if is_companion { error.context(show(path)) } else { error }
}

/// Says whether the file was still there. It may have been found under two names.
fn remove_stale(StaleFile { path, noun }: &StaleFile) -> Result<bool> {
    match Entry::at(path).remove() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true).with_context(|| match noun {
            Some(noun) => format!("{}: this {noun} is stale, but could not be removed", show(path)),
            None => format!("{}: not removed", show(path)),
        }),
    }
}
