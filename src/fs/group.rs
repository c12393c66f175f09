//! Syncs many small outputs at once, since each sync waits for the disk however little it carries.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Context;

use crate::report::names::show;
use crate::sys;

/// Fewer files than this are synced one by one: a sync of the file system also waits for others' data.
pub(super) const MIN_FILES: usize = 16;
/// A group holds at most this many bytes, which are on the disk twice until their inputs are removed.
pub(crate) const MAX_BYTES: u64 = 64 << 20;
/// With less free space than this, no output waits for a group.
const ROOM: u64 = 32 * MAX_BYTES;
const MAX_FILES: u64 = 1024;

/// How many outputs each of `workers` may keep waiting. Each stays open, and so may its input.
pub(crate) fn most_files(workers: usize) -> usize {
    const OTHERS: u64 = 64;
    let wanted = OTHERS + workers as u64 * (2 * MAX_FILES + 8);
    let each = sys::allow_open_files(wanted).saturating_sub(OTHERS) / workers as u64;
    (each.saturating_sub(8) / 2).max(1) as usize
}

/// The number of the file system that `file` is on, if it can be synced with others there.
pub(super) fn system_of(file: &File) -> Option<u64> {
    sys::syncable_system(file, ROOM)
}

/// The result of syncing a whole file system in place of many files on it.
#[derive(Default)]
pub(crate) struct GroupSync {
    /// A file on the file system and that system's number, if the sync was done and worked.
    synced: Option<(File, u64)>,
}

impl GroupSync {
    /// Each of `files` comes with the number of its file system, if that can be synced as a whole.
    /// This syncs the first such system, if at least `min_files` of the files are on it.
    pub fn sync<'a>(
        files: impl Iterator<Item = (&'a File, Option<u64>)>,
        min_files: usize,
    ) -> Self {
        let mut files = files.filter_map(|(file, system)| Some((file, system?)));
        let Some((first, system)) = files.next() else { return Self::default() };
        let count = 1 + files.filter(|&(_, other)| other == system).count();
        let handle = (count >= min_files).then(|| first.try_clone().ok()).flatten();
        Self { synced: handle.map(|handle| (handle, system)) }.sync_again()
    }

    /// A failure may be any program's, so it is not reported. Each file is then synced by itself.
    pub fn sync_again(self) -> Self {
        Self { synced: self.synced.filter(|(handle, _)| sys::sync_system_of(handle).is_ok()) }
    }

    /// Whether a file on `system` needs no sync of its own.
    pub fn covers(&self, system: Option<u64>) -> bool {
        self.synced.as_ref().is_some_and(|(_, synced)| system == Some(*synced))
    }
}

/// Makes the changes to the entries of `folders` durable. It fails with the folder at fault.
pub(crate) fn sync_folders<'a>(folders: impl IntoIterator<Item = &'a Path>) -> anyhow::Result<()> {
    let folders = BTreeSet::from_iter(folders);
    let mut synced_systems = BTreeSet::new();
    for folder in &folders {
        if folders.len() >= MIN_FILES
            && let Ok(handle) = File::open(folder)
            && let Some(system) = system_of(&handle)
            && (synced_systems.contains(&system) || sys::sync_system_of(&handle).is_ok())
        {
            synced_systems.insert(system);
            continue;
        }
        match sys::sync_folder(folder) {
            // Its removal is a change to the folder above it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            synced => synced.with_context(|| format!("{}: could not be synced", show(folder)))?,
        }
    }
    Ok(())
}
