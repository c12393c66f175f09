//! `--delete`: removes the encrypted files whose inputs are gone. In any doubt, a file stays.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, FileType};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::update::may_be_one;
use crate::companion::is_encrypted;
use crate::companion::{Companion, Kind, undo};
use crate::convert::Step;
use crate::fs::group;
use crate::fs::identity::{FileMap, Identity, are_one, folded_hash};
use crate::fs::output::Outputs;
use crate::fs::paths::folder_of;
use crate::report::Reporter;
use crate::report::failure::{self, Failure};
use crate::report::names::{count, show};
use crate::select::exclude::{Excludes, Glob};
use crate::select::naming::{inputs_named, output_name};
use crate::select::{Direction, Folder, Tree, WritableFolders};
use crate::sys::{self, FileId};

impl Tree {
    /// `/media/*` may name several disks one night, and only one the next.
    fn check_layout(&self) -> Result<()> {
        // `.` has a name too.
        let full = self.source.canonicalize().unwrap_or_default();
        let name = self.source.file_name().or(full.file_name());
        let Some(name) = name.filter(|_| self.is_alone) else { return Ok(()) };
        // A folder may hold one of its own name, so the mirror must be one level deeper than that.
        let (mut namesake, mut source) = (self.mirror.join(name), self.source.join(name));
        while namesake.is_dir() && look_at(&source)?.is_some_and(|found| found.is_dir()) {
            namesake.push(name);
            source.push(name);
        }
        if namesake.is_dir() {
            let why = "seems to be from a run with several folders, so nothing was deleted";
            let hint = "name the other folders too; or if it is not wanted, remove it yourself";
            return Err(Failure::new(format!("{}: {why}", show(namesake))).hint(hint).into());
        }
        Ok(())
    }
}

pub(crate) struct Pruning {
    trees: Vec<Tree>,
    excludes: Vec<Glob>,
    /// Whether this run has `-z`.
    zstd: bool,
}

impl Pruning {
    /// Refuses trees in which an encrypted file may have another origin than its name says.
    pub(crate) fn new(trees: Vec<Tree>, excludes: Excludes, zstd: bool) -> Result<Self> {
        let mirrors: HashSet<_> = trees.iter().map(|tree| &tree.mirror).collect();
        if mirrors.len() < trees.len()
            || trees.len() > 1 && trees.iter().any(|tree| tree.source.file_name().is_none())
        {
            return Err(
                Failure::usage("--delete needs each folder to have a name of its own").into()
            );
        }
        let pruning = Self { trees, excludes: excludes.0.to_vec(), zstd };
        pruning.refuse_to_sweep_a_source().map(|()| pruning)
    }

    /// There an encrypted file may be all that `--rm` has left of its input.
    fn refuse_to_sweep_a_source(&self) -> Result<()> {
        let identity = |path: &Path| Some(Identity::at(path, &sys::metadata(path).ok()?));
        let mut swept = FileMap::default();
        self.trees
            .iter()
            .filter_map(|it| identity(&it.mirror))
            .for_each(|it| swept.insert(&it, ()));
        for Tree { source, .. } in &self.trees {
            let full = source.canonicalize().or_else(|_| std::path::absolute(source))?;
            if full.ancestors().filter_map(identity).any(|folder| swept.get(&folder).is_some()) {
                let source = show(source);
                let message =
                    format!("--delete needs an output folder that does not hold {source}");
                return Err(Failure::usage(message).into());
            }
        }
        Ok(())
    }

    /// `kept` has the outputs of this run, whether written or up to date.
    pub fn run(
        &self,
        kept: &HashSet<&Path>,
        (mirror, outputs): (&[Folder], &Outputs),
        is_dry: bool,
        reporter: &Reporter,
    ) -> Result<()> {
        // Again, since a path through a folder that has just been made may lead anywhere.
        self.refuse_to_sweep_a_source()?;
        let by_folded_name = || {
            let mut names = HashMap::<_, Vec<_>>::new();
            for path in kept.iter().copied().chain(mirror.iter().map(|it| it.path.as_path())) {
                names.entry(folded_hash(path)).or_default().push(path);
            }
            names
        };
        let by_folded_name = LazyCell::new(by_folded_name);
        let alike =
            |path: &Path| by_folded_name.get(&folded_hash(path)).cloned().unwrap_or_default();
        let id = |path: &Path| FileId::of(&sys::metadata(path).ok()?);
        let by_id = LazyCell::new(|| {
            let mut folders = HashMap::<_, Vec<_>>::new();
            for (id, path) in
                mirror.iter().map(|it| it.path.as_path()).filter_map(|path| Some((id(path)?, path)))
            {
                folders.entry(id).or_default().push(path);
            }
            folders
        });
        let aliases =
            |path: &Path| id(path).and_then(|id| by_id.get(&id).cloned()).unwrap_or_default();
        let (mut removed, mut excluded) = (0, 0);
        for tree in &self.trees {
            let mut sweep = Sweep {
                pruning: self,
                tree,
                kept,
                alike: &alike,
                aliases: &aliases,
                excluded: 0,
                outputs,
                is_dry,
                reporter,
                removed: 0,
                changed_folders: BTreeSet::new(),
            };
            let swept =
                tree.check_layout().and_then(|()| sweep.folder(&tree.mirror, &tree.source, true));
            let synced = group::sync_folders(sweep.changed_folders.iter().map(PathBuf::as_path));
            for error in [swept.err(), synced.err()].into_iter().flatten() {
                sweep.fail(error)?;
            }
            removed += sweep.removed;
            excluded += sweep.excluded;
        }
        if removed > 0 && !is_dry {
            reporter.note(format_args!("removed {} with no input left", count(removed, "file")));
        }
        if excluded > 0 {
            let files = count(excluded, "file");
            reporter.note(format_args!("kept {files} with no input left, as --exclude names them"));
        }
        Ok(())
    }
}

struct Sweep<'a> {
    pruning: &'a Pruning,
    tree: &'a Tree,
    kept: &'a HashSet<&'a Path>,
    /// The outputs and folders of this run whose names a file system may take for a given one.
    alike: &'a dyn Fn(&Path) -> Vec<&'a Path>,
    /// The folders of this run that are a given one, as through a symlink or a bind mount.
    aliases: &'a dyn Fn(&Path) -> Vec<&'a Path>,
    outputs: &'a Outputs,
    is_dry: bool,
    reporter: &'a Reporter,
    removed: u64,
    /// The files that stay only because a glob matches their own names, or another input's.
    excluded: u64,
    /// Those from which something was removed.
    changed_folders: BTreeSet<PathBuf>,
}

impl Sweep<'_> {
    /// Sweeps `folder`, which mirrors `source`, and says whether that leaves it empty.
    fn folder(&mut self, folder: &Path, source: &Path, is_top: bool) -> Result<bool> {
        let entries = match list(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            entries => entries.with_context(|| show(folder))?,
        };
        let mut left = entries.len();
        let mut others: Vec<_> = entries.iter().filter(|it| !self.kept.contains(&*it.0)).collect();
        others.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (path, kind) in others {
            let name = path.file_name().unwrap_or_default();
            let removed = match source.join(name) {
                _ if is_top && name == "lost+found" => Ok(0),
                source if kind.is_dir() => self.subfolder(path, &source).map(usize::from),
                source if kind.is_file() => self.file(path, &source),
                _ => Ok(0),
            };
            match removed {
                Ok(count) => left = left.saturating_sub(count),
                Err(error) if !self.tree.has_files && !is_top => return Err(error),
                Err(error) if !self.tree.has_files => return self.fail(error).map(|()| false),
                Err(error) => self.fail(error)?,
            }
        }
        Ok(left == 0)
    }

    /// Says whether it is removed.
    fn subfolder(&mut self, folder: &Path, source: &Path) -> Result<bool> {
        if self.is_excluded(source, true) {
            return Ok(false);
        }
        match look_at(source)? {
            // What it leads to was not walked, and may not be mounted.
            Some(found) if found.is_symlink() => return Ok(false),
            Some(found) if found.is_dir() => {
                return self.folder(folder, source, false).and(Ok(false));
            }
            _ => {}
        }
        let is_alike = |other: &&Path| sys::is_cloud_mount(folder) || are_one(folder, other);
        let is_in_use =
            (self.alike)(folder).iter().any(is_alike) || !(self.aliases)(folder).is_empty();
        let mut unlocked = WritableFolders::default();
        if !self.is_dry {
            unlocked.add(folder);
        }
        let is_empty = self.folder(folder, source, false);
        drop(unlocked);
        if !is_empty? || is_in_use || !self.tree.has_files {
            return Ok(false);
        }
        self.remove(folder, |path| fs::remove_dir(path)).map(|()| true)
    }

    /// `counterpart` is its own name in the source. Returns how many names are removed.
    fn file(&mut self, path: &Path, counterpart: &Path) -> Result<usize> {
        let inputs = inputs_named(counterpart);
        if inputs.is_empty() {
            return Ok(0);
        }
        // `x.zst.aegisx` may hold `x.zst`, or `x` by a run with `-z`.
        let own = output_name(counterpart, Direction::Decrypt, self.pruning.zstd)?;
        if self.is_excluded(&own, false) {
            return Ok(0);
        }
        for input in &inputs {
            let Some(found) = look_at(input)? else { continue };
            if found.is_dir() && *input != own {
                continue;
            }
            if found.is_dir() {
                let what =
                    "kept, but its input is now a folder, so the two cannot both be restored";
                let hint = "remove it yourself, unless the old file is still wanted";
                self.reporter.warn(format_args!("{}: {what}\nhint: {hint}", show(path)));
            }
            if !self.has_other_output(input, path) {
                return Ok(0);
            }
        }
        // A cloud mount shows two spellings as two files even if its server keeps one.
        let is_in_use =
            |other: &&Path| sys::is_cloud_mount(folder_of(path)) || may_be_one(path, other);
        let name = path.file_name().unwrap_or_default();
        let is_output = |folder: &&Path| self.kept.contains(&*folder.join(name));
        if (self.alike)(path).iter().any(is_in_use)
            || (self.aliases)(folder_of(path)).iter().any(is_output)
            || self.is_protected(path)?
            || !is_encrypted(path).with_context(|| show(path))?
        {
            return Ok(0);
        }
        let mut names = inputs.iter().map(PathBuf::as_path).chain([counterpart]);
        if names.any(|name| self.is_excluded(name, false)) {
            self.excluded += 1;
            return Ok(0);
        }
        if !self.tree.has_files {
            let message =
                format!("{}: has no files, so nothing was deleted", show(&self.tree.source));
            return Err(Failure::new(message).hint("is its disk mounted?").into());
        }
        // The file goes last, since nothing else shows whose the companions are.
        let companions = Companion::own(path, Kind::ALL.map(|kind| (kind, kind.beside(path))));
        let companions: Vec<_> = companions
            .into_iter()
            .map(|it| it.path)
            .chain(undo::own(path).into_iter().rev())
            .collect();
        for doomed in companions.iter().map(PathBuf::as_path).chain([path]) {
            self.remove(doomed, |path| fs::remove_file(path))?;
        }
        self.removed += 1;
        Ok(1 + companions.len())
    }

    /// Whether this run has stored `input` under another name, beside `old`.
    fn has_other_output(&self, input: &Path, old: &Path) -> bool {
        let name = old.with_file_name(input.file_name().unwrap_or_default());
        let new = output_name(&name, Direction::Encrypt, self.pruning.zstd);
        new.is_ok_and(|new| self.kept.contains(&*new))
    }

    fn is_excluded(&self, source: &Path, is_folder: bool) -> bool {
        Excludes(&self.pruning.excludes).cover(&self.tree.source, source, is_folder)
    }

    fn is_protected(&self, path: &Path) -> Result<bool> {
        let metadata = sys::symlink_metadata(path).with_context(|| show(path))?;
        Ok(self.outputs.refuse_protected(&Identity::at(path, &metadata)).is_err())
    }

    fn remove(&mut self, path: &Path, remove: fn(&Path) -> io::Result<()>) -> Result<()> {
        if self.is_dry {
            return self.reporter.print(Step::Remove(path));
        }
        remove(path).with_context(|| format!("{}: not removed", show(path)))?;
        self.changed_folders.insert(folder_of(path).to_owned());
        self.reporter.detail(format_args!("{}: removed", show(path)));
        Ok(())
    }

    fn fail(&mut self, error: anyhow::Error) -> Result<()> {
        if failure::ends_run(&error) {
            return Err(error);
        }
        self.reporter.error(&error);
        Ok(())
    }
}

fn list(folder: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
    let described = |entry: fs::DirEntry| Ok((entry.path(), entry.file_type()?));
    fs::read_dir(folder)?.map(|entry| described(entry?)).collect()
}

/// Nothing if it is gone. Any other error leaves that open.
fn look_at(source: &Path) -> Result<Option<sys::Metadata>> {
    match sys::symlink_metadata(source) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        found => found.map(Some).with_context(|| show(source)),
    }
}
