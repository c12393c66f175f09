//! Syncs finished outputs and gives them their names, alone or in groups.

use std::io;
use std::path::PathBuf;
use std::sync::PoisonError;

use anyhow::{Context, Result};

use super::{Direct, NEW_OWNER, Output, Outputs, already_exists, inherit_access, shared_output};
use crate::cli::files::group::{self, GroupSync};
use crate::cli::files::identity::Identity;
use crate::cli::files::staged::{Durability, Staged, sync_name};
use crate::cli::files::writer::FileWriter;
use crate::cli::sys::{self, Access, Metadata};
use crate::cli::terminal::names::show;

/// A finished output that lacks only its syncs and its name.
struct Ready {
    staged: Staged,
    durability: Durability,
    replaces: bool,
    changes_owner: bool,
    is_exposed: bool,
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
        self.commit_all(vec![output]).pop().unwrap_or(Ok(()))
    }

    /// The same for many. Their data is synced before any takes its name, and then the names are.
    pub fn commit_all(&self, outputs: Vec<Output>) -> Vec<Result<()>> {
        let is_group = outputs.len() > 1;
        let system_of = |output: &Output| match output {
            Output::Staged(staged, _) if is_group => group::system_of(staged.file()),
            _ => None,
        };
        // Access is settled first, so that the sync covers it.
        let outputs: Vec<_> =
            outputs.into_iter().map(|output| (system_of(&output), self.prepare(output))).collect();
        let members = outputs.iter().filter_map(|(system, ready)| {
            Some((ready.as_ref().ok()?.as_ref()?.staged.file(), (*system)?))
        });
        let group = GroupSync::of(members).filter(GroupSync::sync);
        let named: Vec<_> = (outputs.into_iter())
            .map(|(system, ready)| {
                let is_synced = group.as_ref().is_some_and(|group| Some(group.system) == system);
                let to_sync = ready?.map(|ready| self.publish(ready, is_synced)).transpose()?;
                Ok(to_sync.flatten().map(|path| (path, is_synced)))
            })
            .collect();
        let names_are_synced = group.is_some_and(|group| group.sync());
        let finish = |named: Result<Option<(PathBuf, bool)>>| match named? {
            Some((_, true)) if names_are_synced => Ok(()),
            Some((path, _)) => sync_name(&path),
            None => Ok(()),
        };
        named.into_iter().map(finish).collect()
    }

    /// An output that has no name to take is finished here.
    fn prepare(&self, output: Output) -> Result<Option<Ready>> {
        let (staged, access) = match output {
            Output::Staged(staged, access) => (staged, access),
            Output::Direct(Direct { file, .. }) | Output::Disk(FileWriter { file, .. }) => {
                let is_disk = sys::metadata_of(&file).is_ok_and(|metadata| sys::is_disk(&metadata));
                if self.durability > Durability::Cached || is_disk {
                    sys::sync_if_possible(&file)?;
                }
                sys::check_close(&file)?;
                return Ok(None);
            }
        };
        let replaced = self.replaced_by(&staged);
        let mut changes_owner = false;
        if let Some(old) = replaced.as_ref().filter(|old| old.is_file()) {
            // Again, since the old file may have come or changed during a long run.
            inherit_access(&staged, access, old)?;
            changes_owner = !sys::have_same_owner(old, &sys::metadata_of(staged.file())?);
        }
        Ok(Some(Ready {
            is_exposed: access == Access::Owner && sys::others_can_read(staged.file()),
            durability: self.durability_of(replaced.as_ref()),
            replaces: replaced.is_some(),
            changes_owner,
            staged,
        }))
    }

    /// Gives the output its name, and returns that if it must be synced.
    fn publish(&self, ready: Ready, is_synced: bool) -> Result<Option<PathBuf>> {
        let Ready { staged, durability, replaces, changes_owner, is_exposed } = ready;
        let path = staged.path.clone();
        if is_synced {
            sys::wait_until_written(staged.file()).context("could not be synced")?;
        } else {
            staged.settle(durability)?;
        }
        self.take_name(staged, replaces)?;
        if changes_owner {
            self.console.warn(format_args!("{}: {NEW_OWNER}", show(&path)));
        }
        if is_exposed {
            self.mode_warning.call_once(|| {
                self.console.warn(format_args!(
                    "{}: this file system ignores mode 0600, so others may be able to read it",
                    show(&path)
                ));
            });
        }
        Ok((durability > Durability::Cached).then_some(path))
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
