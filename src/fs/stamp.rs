//! The time and the rights that `--preserve` copies, on file systems that round the one and ignore
//! the others.

use std::fs::{File, FileTimes};
use std::time::{Duration, SystemTime};

use super::rights::Rights;
use crate::sys::{self, Metadata};

pub(crate) const MODE_NOT_KEPT: &str = "this file system does not keep modes";
pub(crate) const TIME_NOT_KEPT: &str = "its time could not be preserved on this file system";

const SECOND: u128 = 1_000_000_000;
/// The steps in which times are kept, in nanoseconds: by FAT, by many servers, by exFAT, by cloud
/// stores, by macOS's shares and by NTFS.
const TICKS: [u128; 6] = [2 * SECOND, SECOND, 10_000_000, 1_000_000, 1000, 100];
/// Within this long of a write, another one may get the same time on the coarsest file system.
const RECENT: Duration = Duration::from_secs(4);

/// The modification time and the rights of an input, which its output is to get.
#[derive(Clone, Copy)]
pub(crate) struct Preserved {
    pub time: SystemTime,
    /// None on Windows, which has no modes.
    pub rights: Option<Rights>,
}

/// What a file system refused to give a file, or ignored.
#[derive(Clone, Copy, Default)]
pub(crate) struct NotKept {
    pub time: bool,
    pub mode: bool,
}

impl Preserved {
    /// Returns None unless `metadata` is that of a regular file or a folder.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let time = metadata.modified().ok().filter(|_| metadata.is_file() || metadata.is_dir())?;
        Some(Self { time, rights: Rights::of(metadata) })
    }

    /// Drops the rights that the original's ACL withholds. `allowed` reads that ACL, and is called
    /// only if the mode lets in anyone but the owner.
    pub fn limited_to(self, allowed: impl FnOnce() -> u32) -> Self {
        let is_shared = |rights: &Rights| rights.mode & 0o077 != 0;
        let limited = self.rights.filter(is_shared).map(|rights| rights.limited_to(allowed()));
        Self { rights: limited.or(self.rights), ..self }
    }

    /// Takes note of whether the original's file system keeps modes, or only shows one for all files.
    pub fn with_real_mode(self, is_real: bool) -> Self {
        Self { rights: self.rights.map(|rights| rights.with_real_mode(is_real)), ..self }
    }

    /// For plaintext, which starts out private. Nothing authenticates the mode of an encrypted
    /// file, so it may not open up the plaintext further than the file that it `replaces`. A mode
    /// that the file system has made up is not used at all.
    pub fn for_plaintext(self, replaces: Option<Rights>) -> Self {
        let rights = self.rights.filter(|rights| rights.is_real);
        Self { rights: rights.map(|new| replaces.map_or(new, |old| new.within(old))), ..self }
    }

    /// Whether a file has this time, as nearly as its file system can keep it.
    pub fn is_time_of(&self, metadata: &Metadata) -> bool {
        has_time(metadata, self.time)
    }

    /// Gives `file` the time and the rights. Call it after the last write.
    pub fn put_on(&self, file: &File) -> NotKept {
        let has_mode = self.rights.is_none_or(|rights| rights.give_to(file).unwrap_or(false));
        NotKept { time: !self.put_time_on(file), mode: !has_mode }
    }

    /// Sets the time, and says whether that worked. Some file systems refuse, and others only seem to agree.
    pub fn put_time_on(&self, file: &File) -> bool {
        // FUSE's exFAT ignores a call that gives only one of the two times.
        let times = FileTimes::new().set_modified(self.time).set_accessed(SystemTime::now());
        let _ = file.set_times(times);
        sys::metadata_of(file).is_ok_and(|now| self.is_time_of(&now))
    }

    /// Takes from a companion the rights that its file will not have.
    pub fn limit(&self, companion: &File) -> NotKept {
        let own = sys::metadata_of(companion).ok().as_ref().and_then(sys::mode_of);
        let rights = own.zip(self.rights).map(|(own, rights)| rights.for_companion(own));
        NotKept { time: false, mode: rights.is_some_and(|it| it.give_to(companion).is_err()) }
    }

    /// Whether the file could be written to again and keep this time.
    pub fn is_recent(&self) -> bool {
        distance(SystemTime::now(), self.time) < RECENT.as_nanos()
    }
}

/// Whether a file has `time`, as nearly as its file system can keep it.
pub(crate) fn has_time(metadata: &Metadata, time: SystemTime) -> bool {
    metadata.modified().is_ok_and(|kept| distance(kept, time) < tick(metadata))
}

fn distance(a: SystemTime, b: SystemTime) -> u128 {
    a.duration_since(b).unwrap_or_else(|ahead| ahead.duration()).as_nanos()
}

/// Whether this file's times may be kept in steps of a millisecond or more.
pub(crate) fn is_coarse(metadata: &Metadata) -> bool {
    tick(metadata) >= 1_000_000
}

/// The longest step that this file's times allow. No program sets the time of its last change, so
/// that one shows a fine file system even where the other is a whole second.
fn tick(metadata: &Metadata) -> u128 {
    let written = metadata.modified().map_or(1, |time| distance(time, SystemTime::UNIX_EPOCH));
    let changed = u128::from(sys::change_nanos(metadata));
    let fits = |&tick: &u128| written.is_multiple_of(tick) && changed.is_multiple_of(tick);
    TICKS.into_iter().find(fits).unwrap_or(1)
}
