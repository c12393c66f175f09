//! Finds what a mirror has written for inputs that are gone. In any doubt, a file is no leftover.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::fs::{self, FileType};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::mirror::Mirror;
use super::on_disk::tag_at;
use super::survey::{Inputs, Look};
use crate::companion::{Companion, Companions, Kind, is_encrypted};
use crate::fs::identity::{FileMap, Identity, are_one};
use crate::fs::leftovers;
use crate::fs::name_lock::is_lock_folder;
use crate::fs::paths::folder_of;
use crate::mirror_record::{FileTag, MIRROR_FOLDER, Owner, Ownership, Place, Record};
use crate::report::names::show;
use crate::select::naming::{has_extension, inputs_named, output_name};
use crate::select::{Direction, Folder, list_folder};
use crate::sys::{self, Metadata};

pub(super) struct Leftover {
    pub path: PathBuf,
    pub is_under_lost_mount_point: bool,
    pub kind: LeftoverKind,
}

pub(super) enum LeftoverKind {
    /// With its companions, which go first, since only the file shows whose they are.
    File(Box<Metadata>, Vec<PathBuf>),
    /// A companion whose file is gone already, or a killed run's temporary file.
    Orphan,
    /// It goes only if that leaves it empty.
    Folder,
}

/// What the mirror of one tree holds besides tonight's outputs.
#[derive(Default)]
pub(super) struct Findings {
    /// Each folder comes after what is in it.
    pub leftovers: Vec<Leftover>,
    /// The folders that hold something else.
    pub occupied: HashSet<PathBuf>,
    pub lost_mount_points: Vec<PathBuf>,
    /// The encrypted files that this source did not write.
    pub strangers: Vec<(PathBuf, Ownership)>,
    /// How many files stay only because `--exclude` names them.
    pub excluded: u64,
}

/// What tonight's inputs need in the mirror.
pub(super) struct Tonight<'a> {
    mirror: &'a Mirror<'a>,
    inputs: &'a Inputs<'a>,
    looks: &'a [Look],
    /// For each input, whether the mirror has it as it is now.
    is_stored: &'a [bool],
    /// The indices of the inputs, sorted by the places of their outputs.
    by_place: Vec<u32>,
    folders: HashMap<u64, Vec<&'a Folder>>,
    credentials: FileMap<()>,
}

impl<'a> Tonight<'a> {
    pub fn new(
        mirror: &'a Mirror<'a>,
        inputs: &'a Inputs<'a>,
        looks: &'a [Look],
        is_stored: &'a [bool],
    ) -> Self {
        let mut by_place: Vec<_> = (0..looks.len() as u32).collect();
        by_place.sort_unstable_by_key(|&index| looks[index as usize].place);
        let mut folders = HashMap::<_, Vec<_>>::new();
        for folder in &inputs.inventory.folders {
            folders.entry(mirror.place(&folder.path).folded).or_default().push(folder);
        }
        let mut credentials = FileMap::default();
        mirror.sealer.credentials.files.iter().for_each(|file| credentials.insert(file, ()));
        Self { mirror, inputs, looks, is_stored, by_place, folders, credentials }
    }

    /// Searches the mirror of the tree with this index. What cannot be read is reported, and stays.
    pub fn search(&self, index: u32) -> Findings {
        let tree = &self.inputs.inventory.trees[index as usize];
        let live_tags =
            || self.mirror.record.tags_at(|place| self.input_at(place).is_some()).collect();
        let live_tags: LazyCell<HashSet<_>, _> = LazyCell::new(live_tags);
        let mut search = Search {
            tonight: self,
            root: &tree.source,
            owner: self.mirror.owners.of_tree(index),
            is_live: &|tag| live_tags.contains(&tag),
            findings: Findings::default(),
        };
        if let Some(top) = tree.mirror.as_ref().and_then(|top| self.folder_at(top)) {
            let level = Level {
                folder: &top.path,
                source: &tree.source,
                is_gone: false,
                is_under_lost_mount_point: false,
            };
            if let Err(error) = search.tonights_folder(top, level) {
                self.mirror.reporter.error(&error);
            }
        }
        search.findings
    }

    /// The inputs whose outputs have any spelling of `place`.
    fn inputs_alike(&self, place: Place) -> impl Iterator<Item = usize> {
        let folded = |index: &u32| self.looks[*index as usize].place.map(|place| place.folded);
        let start = self.by_place.partition_point(|index| folded(index) < Some(place.folded));
        let alike = self.by_place[start..]
            .iter()
            .take_while(move |index| folded(index) == Some(place.folded));
        alike.map(|&index| index as usize)
    }

    fn input_at(&self, place: Place) -> Option<usize> {
        self.inputs_alike(place).find(|&index| self.looks[index].place == Some(place))
    }

    fn folders_alike(&self, path: &Path) -> &[&'a Folder] {
        self.folders.get(&self.mirror.place(path).folded).map_or(&[], Vec::as_slice)
    }

    fn folder_at(&self, path: &Path) -> Option<&'a Folder> {
        self.folders_alike(path).iter().copied().find(|folder| folder.path == path)
    }

    /// Whether `path` is the same as `wanted`, on a file system that ignores their difference. It
    /// then gets that spelling, so that a restore has the input's new name.
    fn is_other_spelling(&self, path: &Path, wanted: &Path) -> bool {
        // A cloud mount shows two spellings as two files even if its server keeps one.
        if sys::is_cloud_mount(folder_of(path)) {
            self.mirror.reporter.warn(format_args!(
                "{}: kept, because this cloud's server may take it and {} for one name\n\
                 hint: if the server itself lists both, remove the first, or a restore brings it back",
                show(path),
                show(wanted)
            ));
            return true;
        }
        let is_one = are_one(path, wanted);
        if is_one && !self.mirror.sealer.rules.is_dry {
            let _ = fs::rename(path, wanted);
        }
        is_one
    }
}

/// A folder of the mirror that is being searched.
#[derive(Clone, Copy)]
struct Level<'a> {
    folder: &'a Path,
    source: &'a Path,
    /// Whether the source is no longer a folder. If it is a symlink, what that leads to does not count.
    is_gone: bool,
    is_under_lost_mount_point: bool,
}

struct Search<'a> {
    tonight: &'a Tonight<'a>,
    root: &'a Path,
    owner: Owner,
    /// Whether one of tonight's outputs has this tag. A symlink in the mirror can give it a second path.
    is_live: &'a dyn Fn(FileTag) -> bool,
    findings: Findings,
}

impl Search<'_> {
    fn tonights_folder(&mut self, folder: &Folder, level: Level) -> Result<()> {
        if folder.is_entered { self.folder(level, folder.is_mount_point) } else { Ok(()) }
    }

    fn folder(&mut self, mut level: Level, is_mount_point: bool) -> Result<()> {
        let mirror = self.tonight.mirror;
        if !is_mount_point && mirror.record.was_mount_point(mirror.place(level.folder), self.owner)
        {
            level.is_under_lost_mount_point = true;
            self.findings.lost_mount_points.push(level.folder.to_owned());
        }
        let mut entries = match list_folder(level.folder) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(());
            }
            entries => entries.with_context(|| show(level.folder))?,
        };
        let all = entries.len();
        entries.retain(|(path, kind)| !kind.is_file() || !self.is_of_tonight(path));
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        // A file sorts before its companions, which are among the leftovers once it is.
        let mut taken = HashSet::new();
        for (path, kind) in &entries {
            if !taken.contains(path) {
                let before = self.findings.leftovers.len();
                if let Err(error) = self.entry(path, *kind, level) {
                    mirror.reporter.error(&error);
                }
                if let Some(last) =
                    self.findings.leftovers[before..].last().filter(|it| it.path == *path)
                {
                    taken.insert(path.clone());
                    if let LeftoverKind::File(_, companions) = &last.kind {
                        taken.extend(companions.iter().cloned());
                    }
                }
            }
        }
        if taken.len() < all {
            self.findings.occupied.insert(level.folder.to_owned());
        }
        Ok(())
    }

    /// Whether `path` is one of tonight's outputs, or is named like a companion of one.
    fn is_of_tonight(&self, path: &Path) -> bool {
        let is_output =
            |path: &Path| self.tonight.input_at(self.tonight.mirror.place(path)).is_some();
        Kind::by_name(path).map_or_else(|| is_output(path), |(_, file)| is_output(&file))
    }

    fn entry(&mut self, path: &Path, kind: FileType, level: Level) -> Result<()> {
        let source = level.source.join(path.file_name().unwrap_or_default());
        let found = if kind.is_dir() && is_lock_folder(path) {
            level.is_gone.then_some(LeftoverKind::Folder)
        } else if kind.is_dir() {
            self.subfolder(Level { folder: path, source: &source, ..level })?
        } else if kind.is_file() && has_extension(path) {
            self.file(path, &source, level)?
        } else if kind.is_file() {
            (self.is_orphan(path) || self.is_left_by_killed_run(path))
                .then_some(LeftoverKind::Orphan)
        } else {
            None
        };
        let is_under_lost_mount_point = level.is_under_lost_mount_point
            || self.findings.lost_mount_points.iter().any(|it| it == path);
        self.findings.leftovers.extend(found.map(|kind| Leftover {
            path: path.into(),
            is_under_lost_mount_point,
            kind,
        }));
        Ok(())
    }

    fn subfolder(&mut self, level: Level) -> Result<Option<LeftoverKind>> {
        let Tonight { mirror, inputs, .. } = self.tonight;
        let alike = self.tonight.folders_alike(level.folder);
        let same = self.tonight.folder_at(level.folder);
        if let Some(folder) = same.or_else(|| {
            alike.iter().copied().find(|it| self.tonight.is_other_spelling(level.folder, &it.path))
        }) {
            let source = level.source.with_file_name(folder.path.file_name().unwrap_or_default());
            return self
                .tonights_folder(folder, Level { folder: &folder.path, source: &source, ..level })
                .and(Ok(None));
        }
        // A folder that is there, and was not walked, was excluded or could not be read. On a source
        // that ignores case, the name may also lead to the folder that it has been renamed to.
        let is_there = !level.is_gone
            && alike.is_empty()
            && look_at(level.source)?.is_some_and(|it| it.is_dir());
        let is_systems = mirror.top == Some(folder_of(level.folder))
            && [MIRROR_FOLDER, "lost+found"].iter().any(|name| level.folder.ends_with(name));
        if is_there
            || is_systems
            || Record::path(level.folder).exists()
            || self.is_excluded(level.source, true)
            || inputs.inventory.vanished_folders.iter().any(|it| it == level.folder)
        {
            return Ok(None);
        }
        self.folder(Level { is_gone: true, ..level }, false)?;
        Ok(mirror
            .record
            .is_own_folder(mirror.place(level.folder), self.owner)
            .then_some(LeftoverKind::Folder))
    }

    /// `counterpart` is the file's own name in the source.
    fn file(
        &mut self,
        path: &Path,
        counterpart: &Path,
        level: Level,
    ) -> Result<Option<LeftoverKind>> {
        let Tonight { mirror, inputs, credentials, .. } = self.tonight;
        let place = mirror.place(path);
        let alike: Vec<_> =
            self.tonight.inputs_alike(place).filter_map(|index| inputs.output(index)).collect();
        let is_compressed = mirror.sealer.shape.is_compressed;
        if alike.iter().any(|output| self.tonight.is_other_spelling(path, output))
            || output_name(counterpart, Direction::Decrypt, is_compressed)
                .is_ok_and(|it| self.is_excluded(&it, false))
        {
            return Ok(None);
        }
        let Some(metadata) = look_at(path)? else { return Ok(None) };
        let tag = tag_at(path);
        let ownership = mirror.record.ownership(place, self.owner, tag, &metadata);
        let is_ours_if_empty = metadata.len() == 0 && ownership == Ownership::Own;
        if credentials.get(&Identity::at(path, &metadata)).is_some()
            || tag.is_none()
                && !is_ours_if_empty
                && !is_encrypted(path).with_context(|| show(path))?
        {
            return Ok(None);
        }
        // `x.zst.aegisx` may hold `x.zst`, or `x` by a run with `-z`.
        let candidates = inputs_named(counterpart);
        let is_excluded = candidates
            .iter()
            .map(PathBuf::as_path)
            .chain([counterpart])
            .any(|it| self.is_excluded(it, false));
        if tag.is_some_and(self.is_live) {
            return Ok(None);
        }
        if ownership != Ownership::Own {
            self.findings.strangers.extend((!is_excluded).then(|| (path.to_owned(), ownership)));
            return Ok(None);
        }
        // The walk may have missed an input that an editor was just replacing. And one that is there
        // needs its old output until it is stored under its new name.
        for input in candidates.iter().filter(|_| !level.is_gone && alike.is_empty()) {
            if look_at(input)?.is_some_and(|it| it.is_file()) && !self.is_stored_beside(input, path)
            {
                return Ok(None);
            }
        }
        if is_excluded {
            self.findings.excluded += 1;
            return Ok(None);
        }
        let mut companions = Companions::beside(path).undo_files();
        let beside = Kind::ALL
            .into_iter()
            .filter_map(|kind| Companion::at(kind, &kind.beside(path)).ok().flatten());
        let is_own = |companion: &Companion| {
            let of_file = tag_of(companion);
            Some(of_file) == tag || mirror.record.has_file(place, self.owner, of_file)
        };
        companions.extend(beside.filter(is_own).map(|companion| companion.path));
        Ok(Some(LeftoverKind::File(metadata.into(), companions)))
    }

    fn is_orphan(&self, path: &Path) -> bool {
        let mirror = self.tonight.mirror;
        let Some((kind, file)) = Kind::by_name(path).filter(|(_, file)| !file.exists()) else {
            return false;
        };
        let companion = Companion::at(kind, path).ok().flatten();
        companion
            .is_some_and(|it| mirror.record.has_file(mirror.place(&file), self.owner, tag_of(&it)))
    }

    fn is_left_by_killed_run(&self, path: &Path) -> bool {
        let record = &self.tonight.mirror.record;
        leftovers::is_left_at(path, || tag_at(path).is_some_and(|tag| record.has_claimed(tag)))
    }

    /// Whether tonight's output for `input` is in the folder of `old`, and up to date.
    fn is_stored_beside(&self, input: &Path, old: &Path) -> bool {
        let Tonight { mirror, is_stored, .. } = self.tonight;
        let name = old.with_file_name(input.file_name().unwrap_or_default());
        let new = output_name(&name, Direction::Encrypt, mirror.sealer.shape.is_compressed);
        new.ok()
            .and_then(|new| self.tonight.input_at(mirror.place(&new)))
            .is_some_and(|index| is_stored[index])
    }

    fn is_excluded(&self, source: &Path, is_folder: bool) -> bool {
        self.tonight.inputs.request.selection.excludes().cover(self.root, source, is_folder)
    }
}

/// The tag of the file that `companion` was made for.
fn tag_of(companion: &Companion) -> FileTag {
    FileTag::of(companion.fixed.as_chunks().0[1])
}

/// Nothing if it is gone. Any other error leaves that open.
fn look_at(path: &Path) -> Result<Option<Metadata>> {
    match sys::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        found => found.map(Some).with_context(|| show(path)),
    }
}
