//! The names in one folder, in order, and those that a second look at it adds.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use twox_hash::XxHash3_64;

use crate::sys::{Entries, FileId, FileKind, Folder};

/// A folder whose names take more memory than this is sorted in runs.
const MAX_RUN_WEIGHT: usize = 4 << 20;
/// A busy folder would otherwise be listed again for ever.
const MAX_LISTINGS: u8 = 4;

/// A folder that the walk has entered.
pub(super) struct Entered {
    pub folder: Arc<Folder>,
    /// The path that messages show.
    pub path: PathBuf,
    /// Its name in the archive.
    pub name: Vec<u8>,
    /// The index of the root that it was found in.
    pub root: usize,
    /// Its file system.
    pub system: u64,
    /// Whether `--exclude-caches` leaves out all but its tag.
    pub is_cache: bool,
    /// Whether it lies in a folder that another system keeps for itself, such as `.Trashes`, or is one.
    pub is_metadata: bool,
    pub history: Mutex<History>,
}

#[derive(Default)]
pub(super) struct History {
    /// The hashes of the names that have been listed.
    names: Vec<u64>,
    listings: u8,
    is_being_listed: bool,
}

impl Entered {
    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_being_listed(&self) -> bool {
        self.history().is_being_listed
    }

    pub fn may_be_listed_again(&self) -> bool {
        self.history().listings < MAX_LISTINGS
    }
}

pub(super) struct Listed {
    pub name: OsString,
    /// Some file systems do not tell it in a listing.
    pub kind: Option<FileKind>,
    /// For a folder, what it can be known by if it is moved before its turn.
    pub id: Option<Box<FileId>>,
}

/// One pass over a folder. It leaves out the names that an earlier pass has given.
pub(super) struct Listing {
    pub entered: Arc<Entered>,
    /// `None` once all of them have been read.
    entries: Option<Entries>,
    /// The names that have been read and sorted, with the next one last.
    run: Vec<Listed>,
    earlier_names: HashSet<u64>,
}

impl Listing {
    pub fn new(entered: Arc<Entered>) -> io::Result<Self> {
        let entries = Some(entered.folder.entries()?);
        let earlier_names = {
            let mut history = entered.history();
            history.listings += 1;
            history.is_being_listed = true;
            history.names.iter().copied().collect()
        };
        Ok(Self { entered, entries, run: Vec::new(), earlier_names })
    }

    /// A folder that `is_excluded` is not looked at, since it may be a mount that hangs.
    pub fn next(&mut self, is_excluded: impl Fn(&OsStr) -> bool) -> io::Result<Option<Listed>> {
        if self.run.is_empty() {
            self.read_run(is_excluded)?;
        }
        if self.run.is_empty() {
            self.entered.history().is_being_listed = false;
        }
        Ok(self.run.pop())
    }

    fn read_run(&mut self, is_excluded: impl Fn(&OsStr) -> bool) -> io::Result<()> {
        let Some(mut entries) = self.entries.take() else { return Ok(()) };
        let (mut history, mut weight) = (self.entered.history(), 0);
        while let Some((name, kind)) = entries.next().transpose()? {
            let hash = XxHash3_64::oneshot(name.as_encoded_bytes());
            if self.earlier_names.contains(&hash) {
                continue;
            }
            history.names.push(hash);
            let needs_id = kind == Some(FileKind::Folder) && !is_excluded(&name);
            let status = needs_id.then(|| self.entered.folder.status(&name).ok()).flatten();
            weight += name.len() + 48;
            self.run.push(Listed { name, kind, id: status.and_then(|it| it.id).map(Box::new) });
            if weight > MAX_RUN_WEIGHT {
                self.entries = Some(entries);
                break;
            }
        }
        self.run.sort_unstable_by(|a, b| b.name.cmp(&a.name));
        Ok(())
    }
}
