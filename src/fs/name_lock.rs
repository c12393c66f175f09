//! Keeps other runs of aegisx, and other threads, off a name while files are renamed.
//!
//! The lock is a hidden folder beside the name. Every file system creates a folder atomically,
//! whereas a cloud mount may upload an empty lock file late, after it has been removed. The holder
//! also has the operating system lock that folder, which tells a slow run from a killed one.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use super::entry::Entry;
use crate::sys::cleanup::{self, Postponement};
use crate::sys::{self, Access};

/// A folder that lasts this long, and that no process has locked, is a killed run's. It is not taken
/// over at once, because the lock of a run on another machine cannot be seen.
const ABANDONED_AFTER: Duration = Duration::from_secs(2);
/// A live run that holds the lock this long has stalled.
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

thread_local! {
    /// The lock folders that this thread holds. It may lock such a name again, which does nothing.
    static HELD: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

/// While it lives, Ctrl-C waits too. So a signal neither strands the lock nor ends the process
/// between two renames that belong together.
pub(crate) struct NameLock {
    /// None if this thread held the lock already, or if the folder could not be created.
    folder: Option<Entry>,
    /// The folder, open and locked, if its file system allows that.
    handle: Option<File>,
    _signals: Postponement,
}

impl NameLock {
    /// Waits for the lock. It fails only if another run holds the lock and has stalled.
    pub fn take(name: &Entry) -> io::Result<Self> {
        let (folder, start) = (folder_for(name), Instant::now());
        loop {
            if let Some(lock) = Self::try_take(&folder, start.elapsed() >= ABANDONED_AFTER) {
                return Ok(lock);
            }
            if start.elapsed() >= GIVE_UP_AFTER {
                return Err(io::Error::new(
                    ErrorKind::ResourceBusy,
                    "another aegisx is writing it",
                ));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn try_take(folder: &Entry, may_take_over: bool) -> Option<Self> {
        let mut lock = Self { folder: None, handle: None, _signals: cleanup::postpone_signals() };
        if HELD.with_borrow(|held| held.contains(folder)) {
            return Some(lock);
        }
        let is_new = match folder.folder().make_folder(folder.name(), Access::Default) {
            Ok(()) => true,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            // A disk that has no room for the folder must not cost the finished file.
            Err(_) => return Some(lock),
        };
        if !is_new && !may_take_over {
            return None;
        }
        lock.handle = match folder.folder().lock_folder(folder.name()) {
            Ok(handle) if is_new || is_still_at(&handle, folder) => Some(handle),
            // Its holder has just removed it, and a third run may have made it again.
            Ok(_) => return None,
            Err(error) if error.kind() == ErrorKind::NotFound && !is_new => return None,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            Err(_) => None,
        };
        HELD.with_borrow_mut(|held| held.push(folder.clone()));
        lock.folder = Some(folder.clone());
        Some(lock)
    }

    /// Whether this thread holds the lock on `name`.
    pub fn is_held(name: &Entry) -> bool {
        HELD.with_borrow(|held| !held.is_empty() && held.contains(&folder_for(name)))
    }

    /// Waits until no other run holds the lock on `name`, and clears one that was abandoned.
    pub fn wait_until_free(name: &Entry) -> io::Result<()> {
        if folder_for(name).exists().unwrap_or(false) { Self::take(name).map(drop) } else { Ok(()) }
    }
}

impl Drop for NameLock {
    fn drop(&mut self) {
        let Some(folder) = &self.folder else { return };
        HELD.with_borrow_mut(|held| held.retain(|other| other != folder));
        // Windows cannot remove an open folder. Elsewhere it stays locked until it is gone, or
        // another run could take it over just before it is removed.
        if cfg!(windows) {
            self.handle = None;
        }
        let _ = folder.folder().remove_folder(folder.name());
    }
}

/// Whether `path` is the folder of a lock, which a killed run may have left. A walk passes over it.
pub(crate) fn is_lock_folder(path: &Path) -> bool {
    let hash = path
        .file_name()
        .and_then(|it| it.to_str()?.strip_prefix(".aegisx-")?.strip_suffix(".lock"));
    hash.is_some_and(|hash| hash.len() == 16)
        && path.read_dir().is_ok_and(|mut it| it.next().is_none())
}

fn folder_for(name: &Entry) -> Entry {
    name.agreed_sibling("lock")
}

fn is_still_at(handle: &File, folder: &Entry) -> bool {
    match (sys::status_of(handle), folder.folder().status(folder.name())) {
        (Ok(open), Ok(named)) => open.id == named.id,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    /// Whether another thread could take the lock now, had it waited long enough to take one over.
    fn is_free(name: &Entry) -> bool {
        let try_take = || NameLock::try_take(&folder_for(name), true).is_some();
        std::thread::scope(|scope| scope.spawn(try_take).join().unwrap())
    }

    #[test]
    fn a_lock_covers_every_spelling_until_its_outermost_holder_drops_it() {
        let folder = TempDir::new().unwrap();
        let [name, upper, other] = ["a", "A", "b"].map(|it| Entry::at(&folder.path().join(it)));
        let outer = NameLock::take(&name).unwrap();
        drop(NameLock::take(&name).unwrap());
        assert!(!is_free(&name) && !is_free(&upper) && is_free(&other));
        drop(outer);
        assert!(is_free(&name));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_folder_that_nobody_has_locked_is_taken_over_but_not_at_once() {
        let folder = TempDir::new().unwrap();
        let name = Entry::at(&folder.path().join("a"));
        std::fs::create_dir(folder_for(&name).name()).unwrap();
        assert!(NameLock::try_take(&folder_for(&name), false).is_none());
        assert!(is_free(&name));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn the_name_of_the_folder_is_the_same_in_every_release() {
        let hash = xxhash_rust::xxh3::xxh3_64(b"BACKUP.AEGISX");
        let folder = folder_for(&Entry::at("backup.aegisx".as_ref()));
        assert_eq!(folder.name(), &*format!(".aegisx-{hash:016x}.lock"));
    }
}
