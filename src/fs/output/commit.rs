//! Syncs finished outputs and gives them their names, alone or in groups.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::PoisonError;

use anyhow::{Context, Result};

use super::already_exists;
use super::inherit_access;
use super::shared_output;
use super::{Direct, NEW_OWNER, Output, Outputs};
use crate::fs::group::{self, GroupSync};
use crate::fs::identity::{Identity, is_at};
use crate::fs::paths::folder_of;
use crate::fs::staged::{Durability, Staged, sync_name};
use crate::fs::stamp::{MODE_NOT_KEPT, Refused, Stamp, TIME_NOT_KEPT};
use crate::fs::writer::FileWriter;
use crate::report::names::show;
use crate::sys::{self, Metadata};

/// A finished output that lacks only its syncs and its name.
struct Ready {
    staged: Staged,
    is_companion: bool,
    /// Its file system, if that may be synced as a whole.
    system: Option<u64>,
    durability: Durability,
    replaces: bool,
    changes_owner: bool,
    refused: Refused,
}

impl Outputs {
    /// Whether `output` is to be synced, and would best wait to be synced with others.
    pub fn gains_by_waiting(&self, output: &Output) -> bool {
        let Output::Staged(staged, _) = output else { return false };
        self.durability_of(self.replaced_by(staged).as_ref()) > Durability::Cached
            && group::system_of(staged.file()).is_some()
    }

    pub(super) fn replaced_by(&self, staged: &Staged) -> Option<Metadata> {
        self.force.then(|| sys::symlink_metadata(&staged.path).ok()).flatten()
    }

    pub(super) fn durability_of(&self, replaced: Option<&Metadata>) -> Durability {
        // Without a sync, a power cut could leave the old file gone and the new one empty.
        match replaced {
            Some(_) => self.durability.max(Durability::SyncedIfPossible),
            None => self.durability,
        }
    }

    /// Makes the output, whose sink has finished, visible and as durable as was asked.
    pub fn commit(&self, output: Output) -> Result<()> {
        self.commit_all(vec![vec![output]]).pop().unwrap_or(Ok(()))
    }

    /// The same, unless `last_look` fails. That comes after the sync, which may take long.
    pub fn commit_if(&self, output: Output, last_look: impl FnOnce() -> Result<()>) -> Result<()> {
        let stamp = output.staged().and_then(|staged| staged.stamp);
        let Some(ready) = self.prepare(output, false, stamp, false)? else { return last_look() };
        let (path, durability) = (ready.staged.path.clone(), ready.durability);
        let name = || show(&path);
        ready.staged.settle(durability).with_context(name)?;
        last_look()?;
        self.publish(ready).with_context(name)?;
        if durability > Durability::Cached { sync_name(&path).with_context(name) } else { Ok(()) }
    }

    /// The same for many sets, each a file and then its companions. All the data of a set is synced
    /// before any of it takes a name, so a failure until then leaves the old set. Then the names are.
    pub fn commit_all(&self, sets: Vec<Vec<Output>>) -> Vec<Result<()>> {
        let is_group = sets.len() > 1;
        // Access is settled first, so that the sync covers it.
        let prepare = |set: Vec<Output>| -> Result<Vec<Ready>> {
            let stamp = set.first().and_then(|first| first.staged()?.stamp);
            let ready = set.into_iter().enumerate();
            let ready = ready.map(|(i, it)| self.prepare(it, i > 0, stamp, is_group));
            ready.filter_map(Result::transpose).collect()
        };
        let sets: Vec<_> = sets.into_iter().map(prepare).collect();
        let members = sets.iter().flatten().flatten();
        let members = members.filter_map(|ready| Some((ready.staged.file(), ready.system?)));
        let group = GroupSync::of(members).filter(GroupSync::sync);
        let synced = group.as_ref().map(|group| group.system);
        let named: Vec<_> = sets.into_iter().map(|set| self.publish_set(set?, synced)).collect();
        let names_are_synced = group.is_some_and(|group| group.sync());
        let finish = |named: Result<Vec<(PathBuf, bool)>>| {
            let mut unsynced = named?.into_iter().filter(|name| !(name.1 && names_are_synced));
            unsynced.try_for_each(|(path, _)| sync_name(&path))
        };
        named.into_iter().map(finish).collect()
    }

    /// Returns the names that must be synced, each with whether it is on the system that has been.
    fn publish_set(&self, set: Vec<Ready>, synced: Option<u64>) -> Result<Vec<(PathBuf, bool)>> {
        let is_synced = |ready: &Ready| synced.is_some() && ready.system == synced;
        for ready in &set {
            let settled = match is_synced(ready) {
                true => sys::wait_until_written(ready.staged.file()).context("could not be synced"),
                false => ready.staged.settle(ready.durability),
            };
            settled.map_err(|error| match ready.is_companion {
                true => error.context(show(&ready.staged.path)),
                false => error,
            })?;
        }
        let mut to_sync = Vec::new();
        for ready in set {
            let (path, is_companion) = (ready.staged.path.clone(), ready.is_companion);
            to_sync.extend(
                (ready.durability > Durability::Cached).then(|| (path.clone(), is_synced(&ready))),
            );
            self.publish(ready).map_err(|error| match is_companion {
                true => error.context(format!("it is in place, but not {}", show(&path))),
                false => error,
            })?;
        }
        Ok(to_sync)
    }

    /// An output that has no name to take is finished here. `stamp` is that of its set.
    fn prepare(
        &self,
        output: Output,
        is_companion: bool,
        stamp: Option<Stamp>,
        is_group: bool,
    ) -> Result<Option<Ready>> {
        let (staged, access) = match output {
            Output::Staged(staged, access) => (staged, access),
            Output::Direct(Direct { file, .. }) | Output::Disk(FileWriter { file, .. }) => {
                self.sync_in_place(&file).context("could not be synced")?;
                sys::check_close(&file)?;
                return Ok(None);
            }
        };
        let replaced = self.replaced_by(&staged);
        replaced.iter().try_for_each(|old| self.refuse_stranger(&staged.path, old))?;
        let mut changes_owner = false;
        if let Some(old) = replaced.as_ref().filter(|old| old.is_file()) {
            // Again, since the old file may have come or changed during a long run.
            inherit_access(&staged, access, old)?;
            changes_owner = !sys::have_same_owner(old, &sys::metadata_of(staged.file())?);
        }
        let refused = match stamp {
            Some(stamp) if is_companion => stamp.limit(staged.file()),
            Some(stamp) => stamp.put_on(staged.file()),
            None => Refused::default(),
        };
        Ok(Some(Ready {
            refused,
            is_companion,
            system: is_group.then(|| group::system_of(staged.file())).flatten(),
            durability: self.durability_of(replaced.as_ref()),
            replaces: replaced.is_some(),
            changes_owner,
            staged,
        }))
    }

    /// Syncs a disk, or a regular file that the shell has opened, and perhaps just created.
    fn sync_in_place(&self, file: &File) -> io::Result<()> {
        let Ok(metadata) = sys::metadata_of(file) else { return Ok(()) };
        if sys::is_disk(&metadata) {
            return sys::sync_if_possible(file);
        }
        if !metadata.is_file() || self.durability == Durability::Cached {
            return Ok(());
        }
        sys::sync_if_possible(file)?;
        let path = sys::path_of(file).filter(|path| is_at(file, path).unwrap_or(false));
        path.map_or(Ok(()), |path| sys::sync_folder(folder_of(&path)))
    }

    /// Gives the output its name.
    fn publish(&self, ready: Ready) -> Result<()> {
        let Ready { staged, replaces, changes_owner, refused, .. } = ready;
        let (path, is_exposed) = (staged.path.clone(), staged.is_exposed);
        self.take_name(staged, replaces)?;
        if changes_owner {
            self.reporter.warn(format_args!("{}: {NEW_OWNER}", show(&path)));
        }
        if is_exposed {
            self.mode_warning.call_once(|| {
                self.reporter.warn(format_args!(
                    "{}: this file system ignores mode 0600, so others may be able to read it",
                    show(&path)
                ));
            });
        } else if refused.mode {
            let note = || self.reporter.note(format_args!("{}: {MODE_NOT_KEPT}", show(&path)));
            self.mode_warning.call_once(note);
        }
        if refused.time {
            let warn = || self.reporter.warn(format_args!("{}: {TIME_NOT_KEPT}", show(&path)));
            self.time_warning.call_once(warn);
        }
        Ok(())
    }

    /// Never replaces an output of this run, under whatever name.
    fn take_name(&self, staged: Staged, replace: bool) -> Result<()> {
        let path = staged.path.clone();
        let occupant = || {
            let metadata = sys::symlink_metadata(&path).ok().filter(Metadata::is_file)?;
            Some(Identity::at(&path, &metadata))
        };
        let mut committed = (self.force || self.removes_inputs)
            .then(|| self.committed.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(committed) = &committed
            && (occupant().is_some_and(|file| committed.get(&file).is_some())
                || self.removes_inputs && committed.get_in_cloud(&path).is_some())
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
}
