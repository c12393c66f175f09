//! Keeps count of one night of a backup while it is packed: what the next night can build on, and
//! which mount points have lost their disks.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::baseline::{Baseline, MountPointPrint, Stored};
use super::log::{IsContent, Totals};
use super::roots::Trees;
use crate::archive::index::NightFacts;
use crate::archive::member::{Kind, Member, split};
use crate::select::is_metadata_name;
use crate::{state, sys};

/// What a night has come to.
#[derive(Default)]
pub(crate) struct PackedNight {
    /// The id in the marks of its archive.
    pub marker: u64,
    /// The members that the next night need not store, if they are unchanged. They are not sorted.
    pub members: Vec<state::Entry>,
    pub mount_points: Vec<MountPointPrint>,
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
    print: MountPointPrint,
    held_files: bool,
}

const IS_EMPTY: &str = "this mount point held stored files, and is now empty";
const IS_NOT_MOUNTED: &str = "this mount point held stored files, and its disk is not mounted";
const IS_GONE: &str = "a mount point in this folder held stored files, and is gone";
/// A long list of files has few mount points above it, and they show among its first names.
const MAX_WATCHED_ROOTS: usize = 1000;

pub(super) struct Tonight {
    pub baseline: Arc<Baseline>,
    pub packed: PackedNight,
    earlier: BTreeMap<u64, u64>,
    /// The mount points in which no file has been found so far.
    empty: Vec<MountPoint>,
    lost: Vec<(PathBuf, MountPointPrint, &'static str)>,
}

impl Tonight {
    pub fn new(baseline: Arc<Baseline>, trees: &Trees) -> Self {
        let members = Vec::with_capacity(baseline.members.len() * 65 / 64);
        let packed = PackedNight { members, ..PackedNight::default() };
        let (earlier, empty, lost) = Default::default();
        let mut tonight = Self { baseline, packed, earlier, empty, lost };
        tonight.watch_above(trees);
        tonight
    }

    /// If the disk above a root is not mounted, an empty folder beneath may stand in for that root.
    fn watch_above(&mut self, trees: &Trees) {
        let roots = trees.roots.iter().take(MAX_WATCHED_ROOTS);
        let roots = Vec::from_iter(roots.filter_map(|root| root.path.canonicalize().ok()));
        for folder in BTreeSet::from_iter(roots.iter().flat_map(|root| root.ancestors().skip(1))) {
            let print = [self.baseline.prints.of(folder), 0];
            if is_mount_point(folder) {
                self.packed.mount_points.push(print);
            } else if self.baseline.mount_points.contains(&print) {
                self.lost.push((folder.into(), print, IS_NOT_MOUNTED));
            }
        }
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
            self.packed.mount_points.extend(self.empty.extract_if(.., holds_it).map(|it| it.print));
        }
    }

    fn watch(&mut self, name: &[u8], path: &Path) {
        let Baseline { prints, mount_points, .. } = &*self.baseline;
        let print = [prints.of(name), prints.of(split(name).0)];
        let held_files = mount_points.contains(&print);
        if is_mount_point(path) {
            self.empty.push(MountPoint { name: name.into(), path: path.into(), print, held_files });
        } else if held_files {
            // A mount point often hides stray files, which must not pass for those of its disk.
            self.lost.push((path.into(), print, IS_NOT_MOUNTED));
        }
        // A desktop removes the mount point along with the disk.
        let slash: &[u8] = if name.is_empty() { b"" } else { b"/" };
        let hash_of =
            |child: OsString| prints.of(&[name, slash, child.as_encoded_bytes()].concat()[..]);
        for &inner @ [hash, _] in
            mount_points.iter().filter(|it| it[1] == print[0] && **it != print)
        {
            if names_in(path).is_some_and(|mut names| names.all(|child| hash_of(child) != hash)) {
                self.lost.push((path.into(), inner, IS_GONE));
            }
        }
    }

    /// The mount points whose files are gone. Call it after the last member.
    pub fn lost_disks(&mut self) -> Vec<(PathBuf, &'static str)> {
        // If more than `lost+found` and the like is there, the user has chosen to leave it out.
        let is_empty = |path: &Path| {
            names_in(path).is_some_and(|mut it| it.all(|name| is_metadata_name(&name)))
        };
        let emptied = self.empty.drain(..).filter(|it| it.held_files && is_empty(&it.path));
        self.lost.extend(emptied.map(|it| (it.path, it.print, IS_EMPTY)));
        self.lost.retain(|_| !self.baseline.accepts_lost_disks);
        self.packed.mount_points.extend(self.lost.iter().map(|&(_, print, _)| print));
        self.lost.drain(..).map(|(path, _, why)| (path, why)).collect()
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

fn names_in(folder: &Path) -> Option<impl Iterator<Item = OsString>> {
    Some(std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name()))
}

/// A bind mount may be of the same file system, and only Linux tells of those.
fn is_mount_point(folder: &Path) -> bool {
    let device = |name: &str| sys::device_of(&sys::metadata(folder.join(name)).ok()?);
    sys::is_mount_point(&folder.join("."))
        || device(".").zip(device("..")).is_some_and(|(a, b)| a != b)
}
