//! Keyed hashes that tell whether an input is still the one that was stored.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::fs::paths::folder_of;
use crate::fs::stamp::is_coarse;
use crate::sys::{self, Metadata};

/// After this long, a new write has a time that can be told from the last one's. That takes two
/// ticks, since a time may be rounded up. Even the finest clock for files ticks only every 10 ms.
const FINE_WAIT: Duration = Duration::from_millis(20);
const COARSE_WAIT: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub(crate) struct InputPrint {
    /// Of its path, size and times, and of the credentials for which it was stored.
    pub metadata: u64,
    /// Zero if not even an unchanged number and unchanged times show that the contents are the same.
    pub inode: u64,
    /// Zero, except on a file system whose inode numbers don't last. There a new number may mean
    /// another file, or only another mount, and the contents tell which.
    pub contents: u64,
}

pub(crate) struct Fingerprints {
    key: [u8; 32],
    credentials: u64,
    current_folder: PathBuf,
}

impl Fingerprints {
    /// No input that was stored for other `credentials` matches.
    pub fn new(key: [u8; 32], credentials: u64) -> Self {
        Self { key, credentials, current_folder: std::env::current_dir().unwrap_or_default() }
    }

    /// The standard library may hash a value otherwise in a later release. That costs one full run.
    pub fn of(&self, value: impl Hash) -> u64 {
        let mut hasher = Keyed(blake3::Hasher::new_keyed(&self.key));
        value.hash(&mut hasher);
        hasher.finish()
    }

    /// The same for a path, however it is spelled from the current folder.
    pub fn of_path(&self, path: &Path) -> u64 {
        self.of(self.current_folder.join(path))
    }

    /// Call it just before the input is read. It waits until any further write will move the
    /// input's times, so that no change can hide within one tick of the clock. It gives nothing for a
    /// file that another program is writing to, since a write through a mapping need not move them.
    pub fn before_reading(&self, path: &Path) -> io::Result<Option<InputPrint>> {
        let file = File::open(path)?;
        let metadata = sys::fresh_metadata(&file)?;
        self.settle(self.of_metadata(path, &metadata), &file, &metadata, path)
    }

    /// The same for a file that is open already, and whose metadata has given `print`.
    pub fn settle(
        &self,
        print: InputPrint,
        file: &File,
        metadata: &Metadata,
        path: &Path,
    ) -> io::Result<Option<InputPrint>> {
        std::thread::sleep(time_until_next_tick(metadata, SystemTime::now()));
        if sys::has_writer(file) {
            return Ok(None);
        }
        // FAT and cloud mounts have no time of the last change, and number names instead of files. So
        // two files of one size and time could swap names there with no trace.
        let keeps_inodes = sys::kept_by_rename(file).id;
        let is_vague = is_coarse(metadata) || !keeps_inodes && sys::is_cloud_mount(folder_of(path));
        Ok(Some(InputPrint {
            inode: if is_vague { 0 } else { print.inode },
            contents: if is_vague || !keeps_inodes { self.of_contents(file)? } else { 0 },
            ..print
        }))
    }

    /// The print that the input has now, if it is unchanged since it had `stored`.
    pub fn if_unchanged(
        &self,
        stored: InputPrint,
        path: &Path,
        metadata: &Metadata,
    ) -> Option<InputPrint> {
        self.compare(stored, self.of_metadata(path, metadata), || File::open(path))
    }

    /// The same for an input whose metadata has given `now`. It is opened only if that cannot tell.
    pub fn compare(
        &self,
        stored: InputPrint,
        now: InputPrint,
        open: impl FnOnce() -> io::Result<File>,
    ) -> Option<InputPrint> {
        let inode = if stored.inode == 0 { 0 } else { now.inode };
        let now = InputPrint { inode, contents: stored.contents, ..now };
        let has_same_contents = || {
            stored.contents != 0
                && open().and_then(|it| self.of_contents(&it)).ok() == Some(stored.contents)
        };
        (now.metadata == stored.metadata
            && (inode != 0 && inode == stored.inode || has_same_contents()))
        .then_some(now)
    }

    fn of_metadata(&self, path: &Path, metadata: &Metadata) -> InputPrint {
        let times = (metadata.modified().ok(), sys::change_time(metadata));
        // FAT has no time of the last change, so there only the mode itself shows a new one.
        let facts = (self.current_folder.join(path), metadata.len(), times, sys::mode_of(metadata));
        InputPrint {
            metadata: self.of((self.credentials, facts)),
            inode: sys::inode_of(metadata),
            contents: 0,
        }
    }

    fn of_contents(&self, file: &File) -> io::Result<u64> {
        let mut hasher = Keyed(blake3::Hasher::new_keyed(&self.key));
        let mut buffer = zeroize::Zeroizing::new(vec![0; 64 << 10]);
        let mut offset = 0;
        loop {
            let len = sys::read_at(file, &mut buffer, offset)?;
            if len == 0 {
                return Ok(hasher.finish().max(1));
            }
            hasher.write(&buffer[..len]);
            offset += len as u64;
        }
    }
}

/// How long a write to the file could still leave its times as they are.
fn time_until_next_tick(metadata: &Metadata, now: SystemTime) -> Duration {
    let wait = if is_coarse(metadata) { COARSE_WAIT } else { FINE_WAIT };
    let left = |time: SystemTime| match now.duration_since(time) {
        Ok(age) => wait.saturating_sub(age),
        // A server's clock may be a little ahead. A time far ahead is not one that a write would set.
        Err(ahead) if ahead.duration() < wait => wait + ahead.duration(),
        Err(_) => Duration::ZERO,
    };
    metadata
        .modified()
        .into_iter()
        .chain(sys::changed_at(metadata))
        .map(left)
        .max()
        .unwrap_or_default()
}

struct Keyed(blake3::Hasher);

impl Hasher for Keyed {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        let mut start = [0; 8];
        self.0.finalize_xof().fill(&mut start);
        u64::from_le_bytes(start)
    }
}
