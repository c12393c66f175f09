//! One run at a time holds a destination, and may then read and write its state.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::folder;
use super::snapshot::Snapshot;
use crate::remote::is_remote;
use crate::report::Reporter;
use crate::report::failure::{self, Failure};
use crate::report::names::show;
use crate::sys::{self, Access};

pub(crate) struct Hold {
    /// None if this host cannot keep a state. Every run then stores everything.
    folder: Option<PathBuf>,
    /// What the state calls the destination: a hash of its path as spelled, and of where that leads.
    /// A symlink to a disk that is not mounted has only the first.
    names: [String; 2],
    is_dry: bool,
    reporter: Reporter,
    _lock: Option<File>,
}

impl Hold {
    /// Fails if another run on this host holds `destination`. A dry run neither holds nor writes.
    pub fn take(destination: &Path, is_dry: bool, reporter: &Reporter) -> Result<Self> {
        // The name of a remote means the same in every folder.
        let base = Path::new(if is_remote(destination) { "/" } else { "" });
        let spelled: PathBuf = std::path::absolute(base.join(destination))?.components().collect();
        let names = [
            hash_of(spelled.as_os_str().as_encoded_bytes()),
            hash_of(resolved(&spelled).as_os_str().as_encoded_bytes()),
        ];
        let mut hold =
            Self { folder: None, names, is_dry, reporter: reporter.clone(), _lock: None };
        if is_dry {
            return Ok(Self { folder: folder::path().ok(), ..hold });
        }
        let lock = |folder: PathBuf| {
            let lock = lock_file(&folder.join(format!("{}.lock", hold.names[1])), Access::Owner)?;
            Ok((folder, lock))
        };
        match folder::create().and_then(lock) {
            Ok((folder, lock)) => (hold.folder, hold._lock) = (Some(folder), Some(lock)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                return Err(another_run()).context(show(destination));
            }
            Err(error) => hold.warn_of_lost_state(&error.into()),
        }
        Ok(hold)
    }

    /// Whether a run on this host has stored anything at the destination.
    pub fn knows_destination(&self) -> bool {
        self.markers().any(|marker| marker.exists())
    }

    pub fn remember_destination(&self) {
        for marker in self.markers().filter(|marker| !self.is_dry && !marker.exists()) {
            if let Err(error) = sys::new_file_options(Access::Owner).create(true).open(marker) {
                return self.warn_of_lost_state(&error.into());
            }
        }
    }

    /// `id` tells apart the disks that take turns at one path, and is the same under any path.
    /// Without one the state goes by the destination's path.
    pub fn load(&self, id: Option<u64>) -> Option<Snapshot> {
        Snapshot::read(&self.snapshot_path(id)?)
    }

    pub fn save(&self, id: Option<u64>, snapshot: &Snapshot) {
        let path = self.snapshot_path(id).filter(|_| !self.is_dry);
        if let Some(Err(error)) = path.map(|path| snapshot.write(&path)) {
            self.warn_of_lost_state(&error);
        }
    }

    fn snapshot_path(&self, id: Option<u64>) -> Option<PathBuf> {
        let name = id.map_or(self.names[1].clone(), |id| hash_of(&id.to_le_bytes()));
        Some(self.folder.as_ref()?.join(name + ".state"))
    }

    fn markers(&self) -> impl Iterator<Item = PathBuf> {
        let names = || self.names.iter().map(|name| format!("{name}.known"));
        self.folder.iter().flat_map(move |folder| names().map(|name| folder.join(name)))
    }

    fn warn_of_lost_state(&self, error: &anyhow::Error) {
        self.reporter.warn(format_args!(
            "the local state cannot be kept ({}), so each run stores everything anew\n\
             hint: set AEGISX_STATE_DIR to a folder that this user can write to",
            failure::cause(error)
        ));
    }
}

/// Locks the file at `path` until it is closed, which the system does for a run that is killed.
/// The error is `WouldBlock` if another run has it. A file system with no locks keeps nobody out.
pub(crate) fn lock_file(path: &Path, access: Access) -> io::Result<File> {
    // NFS locks only a file that is open for writing, but a cloud mount may refuse to open one so.
    let file = sys::new_file_options(Access::Default).open(path).or_else(|_| File::open(path));
    let file = file.or_else(|_| sys::new_file_options(Access::Default).create(true).open(path))?;
    if access == Access::Owner {
        sys::make_private(&file);
    }
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(file),
    }
}

pub(crate) fn another_run() -> Failure {
    Failure::new("another run of aegisx is writing to it")
        .hint("try again when that one has finished")
}

/// `path` with no symlink in the part of it that exists.
fn resolved(path: &Path) -> PathBuf {
    let resolve =
        |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(resolve).map_or(path.into(), |it| it.components().collect())
}

fn hash_of(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}
