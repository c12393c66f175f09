//! Keeps count of one night of a backup while it is packed: what the next night can build on, and
//! which mount points have lost their disks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::baseline::{Baseline, Stored};
use super::log::{IsContent, Totals};
use crate::archive::index::NightFacts;
use crate::archive::member::{Kind, Member};
use crate::{state, sys};

/// What a night has come to.
#[derive(Default)]
pub(crate) struct PackedNight {
    /// The id in the marks of its archive.
    pub marker: u64,
    /// The members that the next night need not store, if they are unchanged. They are not sorted.
    pub members: Vec<state::Entry>,
    pub mount_points: Vec<u64>,
    pub counts: Counts,
}

/// A file is any member but a folder.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub stored_files: u64,
    pub stored_bytes: u64,
    pub unchanged_files: u64,
    pub kept_changing: u64,
    /// The paths that could not be read.
    pub missing: u64,
    pub is_complete: bool,
}

/// A folder that is a mount point, or has been one.
struct MountPoint {
    name: Vec<u8>,
    path: PathBuf,
    hash: u64,
    is_mounted: bool,
    held_files: bool,
}

pub(super) struct Tonight {
    pub baseline: Arc<Baseline>,
    pub packed: PackedNight,
    earlier: BTreeMap<u64, u64>,
    /// The mount points in which no file has been found so far.
    empty: Vec<MountPoint>,
    lost: Vec<MountPoint>,
}

impl Tonight {
    pub fn new(baseline: Arc<Baseline>) -> Self {
        let members = Vec::with_capacity(baseline.members.len() * 65 / 64);
        let packed = PackedNight { members, ..PackedNight::default() };
        let (earlier, empty, lost) = Default::default();
        Self { baseline, packed, earlier, empty, lost }
    }

    /// Call it for each member of the night. With no `stored`, the next night stores it again.
    pub fn add(
        &mut self,
        member: &Member,
        path: &Path,
        is_content: IsContent,
        stored: Option<Stored>,
    ) {
        let (baseline, counts) = (&self.baseline, &mut self.packed.counts);
        let earlier = stored.and_then(|it| baseline.earlier.get_key_value(&it.night));
        match (&member.kind, earlier) {
            (Kind::Folder, _) => {}
            (_, Some(_)) => counts.unchanged_files += 1,
            (_, None) => {
                counts.stored_files += 1;
                counts.stored_bytes += member.stored_len();
            }
        }
        self.earlier.extend(earlier.filter(|_| member.kind == Kind::File));
        let name = || baseline.prints.of(&member.name[..]);
        self.packed.members.extend(stored.map(|stored| stored.to_entry(name())));
        if member.kind == Kind::Folder {
            self.watch(&member.name, path);
        } else if !self.empty.is_empty() && is_content.holds_for(path) {
            let holds_it = |it: &mut MountPoint| {
                it.name.is_empty()
                    || matches!(member.name.strip_prefix(&it.name[..]), Some([b'/', ..]))
            };
            self.packed.mount_points.extend(self.empty.extract_if(.., holds_it).map(|it| it.hash));
        }
    }

    fn watch(&mut self, name: &[u8], path: &Path) {
        let hash = self.baseline.prints.of(name);
        let (is_mounted, held_files) =
            (is_mount_point(path), self.baseline.mount_points.contains(&hash));
        if is_mounted || held_files {
            let point =
                MountPoint { name: name.into(), path: path.into(), hash, is_mounted, held_files };
            // A mount point often hides stray files, which must not pass for those of its disk.
            if is_mounted { &mut self.empty } else { &mut self.lost }.push(point);
        }
    }

    /// The mount points whose files are gone. Call it after the last member.
    pub fn lost_disks(&mut self) -> Vec<(PathBuf, &'static str)> {
        // If something is there, the user has chosen to leave it out.
        let is_empty =
            |it: &MountPoint| std::fs::read_dir(&it.path).is_ok_and(|mut it| it.next().is_none());
        self.lost.extend(self.empty.drain(..).filter(|it| it.held_files && is_empty(it)));
        self.lost.retain(|_| !self.baseline.accepts_lost_disks);
        self.packed.mount_points.extend(self.lost.iter().map(|it| it.hash));
        let why = |is_mounted| match is_mounted {
            true => "this mount point held stored files, and is now empty",
            false => "this mount point held stored files, and its disk is not mounted",
        };
        self.lost.drain(..).map(|it| (it.path, why(it.is_mounted))).collect()
    }

    pub fn conclude(&mut self, Totals { has_content, missing, changed }: Totals) {
        let counts = &mut self.packed.counts;
        (counts.missing, counts.kept_changing) = (missing, changed);
        counts.is_complete = has_content && missing == 0;
    }

    pub fn facts(&self) -> NightFacts {
        let is_complete = self.packed.counts.is_complete;
        NightFacts { id: self.baseline.night, is_complete, earlier: self.earlier.clone() }
    }
}

/// A bind mount may be of the same file system, and only Linux tells of those.
fn is_mount_point(folder: &Path) -> bool {
    let device = |name: &str| sys::device_of(&sys::metadata(folder.join(name)).ok()?);
    sys::is_mount_point(&folder.join("."))
        || device(".").zip(device("..")).is_some_and(|(a, b)| a != b)
}
