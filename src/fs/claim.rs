//! Keeps other runs of aegisx off a name, for the moment between a check and a rename.
//!
//! The claim is a hidden folder beside the name. Every file system makes one atomically, whereas a
//! cloud mount may upload an empty file late, over whatever has replaced it by then.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::paths::agreed_sibling;
use crate::sys;
use crate::sys::cleanup::{Pending, Registration};

/// A claim that lasts this long is a killed run's, unless its lock shows otherwise.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Claim {
    folder: PathBuf,
    lock: Option<File>,
}

impl Claim {
    /// Fails only if another run holds the claim, and has stalled.
    pub fn take(path: &Path) -> io::Result<Self> {
        let (folder, start) = (folder_for(path), Instant::now());
        // A disk with no room for the folder must not cost the finished file, so that is no error.
        while fs::create_dir(&folder)
            .is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
            && start.elapsed() < PATIENCE
        {
            std::thread::sleep(Duration::from_millis(5));
        }
        let lock = sys::open_to_sync(&folder).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(io::Error::new(
                io::ErrorKind::ResourceBusy,
                "another aegisx is writing it",
            ));
        }
        Ok(Self { folder, lock })
    }

    /// Waits until nobody has a claim on `path`, and clears one that was abandoned.
    pub fn wait_out(path: &Path) -> io::Result<()> {
        if folder_for(path).exists() { Self::take(path).map(drop) } else { Ok(()) }
    }

    pub fn drop_on_signal(&self, pending: &mut Pending) -> Registration {
        let folder = self.folder.clone();
        pending.on_signal(move || _ = fs::remove_dir(folder))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        drop(self.lock.take());
        let _ = fs::remove_dir(&self.folder);
    }
}

fn folder_for(path: &Path) -> PathBuf {
    agreed_sibling(path, "lock")
}
