//! Makes a tree of new files durable, as `unpack` writes one.
//!
//! A sync waits for the disk however little it carries, so a large tree gets one sync of its whole
//! file system, at the end. A file that replaces another cannot wait for that: see `group.rs`.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::sys::{self, Folder};

/// This many files and folders are synced one by one, since a sync of the file system also waits
/// for other programs' data.
const MAX_SYNCED_ALONE: u64 = 7;

pub(crate) struct TreeSync {
    is_wanted: bool,
    has_replaced: AtomicBool,
    /// The top folder and the number of its file system, if that can be synced as a whole. Linux
    /// reports only the failures since a handle was opened, so this one is older than every write.
    top: Option<(Arc<Folder>, u64)>,
    /// The files and folders on that file system that need a sync.
    count: AtomicU64,
}

impl TreeSync {
    pub fn new(is_wanted: bool, top: &Arc<Folder>) -> Self {
        let system = top.with_file(|file| Ok(sys::syncable_system(file, 0))).ok().flatten();
        let top = system
            .filter(|_| sys::system_sync_reports_failures())
            .map(|system| (Arc::clone(top), system));
        Self { is_wanted, has_replaced: false.into(), top, count: 0.into() }
    }

    /// From now on folders are synced, whether or not that was wanted.
    pub fn note_replacement(&self) {
        self.has_replaced.store(true, Ordering::Relaxed);
    }

    /// Whether a file that replaces nothing must be synced now.
    pub fn is_due(&self, file: &File) -> bool {
        self.is_wanted && !self.can_wait(|| sys::status_of(file))
    }

    /// Syncs a folder, or leaves it for the end. Call it after the folder's files are in place.
    pub fn sync_folder(&self, folder: &Folder) -> io::Result<()> {
        let is_needed = self.is_wanted || self.has_replaced.load(Ordering::Relaxed);
        if is_needed && !self.can_wait(|| folder.own_status()) { folder.sync() } else { Ok(()) }
    }

    fn can_wait(&self, status: impl FnOnce() -> io::Result<sys::Status>) -> bool {
        self.top.as_ref().is_some_and(|(_, system)| status().is_ok_and(|it| it.system == *system))
            && self.count.fetch_add(1, Ordering::Relaxed) >= MAX_SYNCED_ALONE
    }

    /// Syncs every file and folder that was left for the end.
    pub fn finish(&self) -> io::Result<()> {
        match &self.top {
            Some((top, _)) if self.count.load(Ordering::Relaxed) > MAX_SYNCED_ALONE => {
                top.with_file(sys::sync_system_of)
            }
            _ => Ok(()),
        }
    }
}
