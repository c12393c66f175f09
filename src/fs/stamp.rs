//! The time and the rights that `--preserve` copies, on file systems that round the one and ignore
//! the others.

use std::fs::{File, FileTimes};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::rights::Rights;
use crate::sys::{self, Metadata};

pub(crate) const MODE_NOT_KEPT: &str = "this file system does not keep modes";
pub(crate) const TIME_NOT_KEPT: &str = "its time could not be preserved on this file system";

const SECOND: u128 = 1_000_000_000;
/// The steps in which times are kept, in nanoseconds: by FAT, by many servers, by exFAT, by cloud
/// stores, by macOS's shares and by NTFS.
const TICKS: [u128; 6] = [2 * SECOND, SECOND, 10_000_000, 1_000_000, 1000, 100];
/// After this long, a new write has a time that can be told from the last one's. That takes two
/// ticks, since a time may be rounded up. Even the finest clock for files ticks only every 10 ms.
const FINE_WAIT: Duration = Duration::from_millis(20);
const COARSE_WAIT: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub time: SystemTime,
    /// Windows has none.
    pub rights: Option<Rights>,
    is_coarse: bool,
}

/// What a file did not take.
#[derive(Clone, Copy, Default)]
pub(crate) struct Refused {
    pub time: bool,
    pub mode: bool,
}

impl Stamp {
    /// Of a regular file or a folder.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let time = metadata.modified().ok().filter(|_| metadata.is_file() || metadata.is_dir())?;
        Some(Self { time, rights: Rights::of(metadata), is_coarse: is_coarse(metadata) })
    }

    /// With no more rights than the original's ACL gives. `allowed` is asked only if that matters.
    pub fn limited_to(self, allowed: impl FnOnce() -> u32) -> Self {
        let is_shared = |rights: &Rights| rights.mode & 0o077 != 0;
        let limited = self.rights.filter(is_shared).map(|rights| rights.limited_to(allowed()));
        Self { rights: limited.or(self.rights), ..self }
    }

    /// Whether a file has this time, as nearly as its file system can keep it.
    pub fn is_time_of(&self, metadata: &Metadata) -> bool {
        metadata.modified().is_ok_and(|kept| distance(kept, self.time) < tick(metadata))
    }

    /// Call it after the last write.
    pub fn put_on(&self, file: &File) -> Refused {
        let has_mode = self.rights.is_none_or(|rights| rights.give_to(file).unwrap_or(false));
        Refused { time: !self.put_time_on(file), mode: !has_mode }
    }

    /// Says whether that worked. Some file systems refuse, and others only seem to agree.
    pub fn put_time_on(&self, file: &File) -> bool {
        // FUSE's exFAT ignores a call that gives only one of the two.
        let times = FileTimes::new().set_modified(self.time).set_accessed(SystemTime::now());
        let _ = file.set_times(times);
        sys::metadata_of(file).is_ok_and(|now| self.is_time_of(&now))
    }

    /// For an input that has been opened since, and has the stamp `now`. A time that is too new to
    /// be told from the next write's is passed over, so that the next run looks again.
    pub fn renewed(self, now: Self) -> Self {
        if now.is_recent() { Self { rights: now.rights, ..self } } else { now }
    }

    /// For a companion of the file that gets this stamp.
    pub fn limit(&self, companion: &File) -> Refused {
        let own = sys::metadata_of(companion).ok().as_ref().and_then(sys::mode_of);
        let rights = own.zip(self.rights).map(|(own, rights)| rights.for_companion(own));
        Refused { time: false, mode: rights.is_some_and(|it| it.give_to(companion).is_err()) }
    }

    /// How much longer a write to the input could leave it with a time that passes for this one,
    /// in a copy in `folder`. What is read before then may be out of date for good.
    pub fn doubt_left(&self, folder: &Path) -> Duration {
        let is_coarse = || {
            self.is_coarse
                || sys::is_cloud_mount(folder)
                || sys::metadata(folder).is_ok_and(|folder| is_coarse(&folder))
        };
        let wait = if self.is_recent() && is_coarse() { COARSE_WAIT } else { FINE_WAIT };
        match self.time.elapsed() {
            Ok(age) => wait.saturating_sub(age),
            Err(ahead) if ahead.duration() < wait => wait + ahead.duration(),
            Err(_) => Duration::ZERO,
        }
    }

    /// Whether [`Self::doubt_left`] can be anything but zero.
    pub fn is_recent(&self) -> bool {
        distance(SystemTime::now(), self.time) < COARSE_WAIT.as_nanos()
    }
}

fn distance(a: SystemTime, b: SystemTime) -> u128 {
    a.duration_since(b).unwrap_or_else(|ahead| ahead.duration()).as_nanos()
}

fn is_coarse(metadata: &Metadata) -> bool {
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
