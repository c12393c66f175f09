//! Finds the inputs: those that are named, those in folders, and those in a list.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use anyhow::Result;

use super::inventory::{Folder, Found, Inventory, Tree};
use super::job::Job;
use super::naming::{Direction, has_extension};
use super::neighbours;
use super::request::{Purpose, Request};
use super::scope::Scope;
use super::walk::{Entry, Walker};
use crate::companion::{Companion, Kind};
use crate::fs::identity::{FileMap, Identity};
use crate::fs::paths::{are_one_folder, descriptor_behind, folder_of, without_dots};
use crate::fs::stamp::Stamp;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::{count, show};
use crate::sys::{self, Metadata};

impl Inventory {
    pub fn gather(request: Request) -> Result<Self> {
        request.check()?;
        let Request { selection, naming, .. } = request;
        let mut output_folder = FileMap::default();
        if let Some(folder) = request.output_folder()
            && let Ok(metadata) = sys::metadata(folder)
        {
            output_folder.insert(&Identity::at(folder, &metadata), ());
        }
        let mut gathering = Gathering {
            scope: Scope { request, output_folder: &output_folder, root: None, in_place: true },
            walker: Walker::new(request.reporter),
            arguments: selection.names().iter().map(PathBuf::as_path).collect(),
            gone: HashSet::new(),
            inventory: Self::default(),
        };
        let listed = selection.listed()?;
        for (position, argument) in selection.names().iter().enumerate() {
            gathering.argument(position, argument);
        }
        gathering.list(&listed);
        let Gathering { walker, mut inventory, .. } = gathering;
        walker.finish(naming.direction == Direction::Encrypt);

        // A folder may be a mount point that lacks its disk, while a list is often empty for a reason.
        let has_names = !selection.names().is_empty();
        match naming.direction {
            _ if !inventory.inputs.is_empty() => {}
            Direction::Decrypt
                if has_names || !listed.is_empty() || request.purpose == Purpose::Read =>
            {
                anyhow::bail!("found no .aegisx file")
            }
            Direction::Encrypt if has_names => request.reporter.warn("found no file to encrypt"),
            _ => {}
        }
        inventory.inputs.retain(|found| !is_skipped_companion(found, &request));
        Ok(inventory)
    }
}

/// See [`Request::skipped_companions`].
fn is_skipped_companion(found: &Found, request: &Request) -> bool {
    let Found::File { path, mirrored } = found else { return false };
    let is_skipped =
        Kind::by_name(path).is_some_and(|(kind, file)| {
            request.skipped_companions.contains(&kind) && has_extension(&file)
        }) && mirrored.as_ref().is_none_or(|it| are_one_folder(folder_of(path), folder_of(it)))
            && Companion::lies_with_its_file(path);
    if is_skipped {
        request.reporter.detail(format_args!("{}: skipped: it is part of its file", show(path)));
    }
    is_skipped
}

struct Gathering<'a> {
    scope: Scope<'a>,
    walker: Walker<'a>,
    arguments: HashSet<&'a Path>,
    /// The files that are gone. Each is reported once, however many companions it has left.
    gone: HashSet<PathBuf>,
    inventory: Inventory,
}

impl Gathering<'_> {
    fn argument(&mut self, position: usize, argument: &Path) {
        let request @ Request { selection, naming, reporter, .. } = self.scope.request;
        if selection.is_stdin_at(position) {
            return self.add(Job { descriptor_name: Some(argument.into()), ..Job::of_stdin() });
        }
        let metadata = sys::metadata(argument);
        let is_folder = metadata.as_ref().is_ok_and(Metadata::is_dir);
        if !is_folder && descriptor_behind(argument).is_some() {
            return self.descriptor(argument, metadata);
        }
        let has_others = selection.names().len() > 1;
        let root = if is_folder { argument } else { Path::new("") };
        let scope = Scope { root: Some(root), ..self.scope };
        // With one folder, the globs can only be meant for what is in it.
        if (!is_folder || has_others) && scope.excludes(argument, is_folder) {
            let message = format!("{}: excluded", show(argument));
            return if is_folder { reporter.warn(message) } else { reporter.note(message) };
        }
        let is_argument = has_others.then_some(|it: &Path| self.arguments.contains(it));
        if naming.direction == Direction::Decrypt
            && let Some(skip) = neighbours::skip_of_argument(argument, is_argument)
        {
            let gone = self.walker.leave_out(argument.to_owned(), skip, &scope);
            return gone.into_iter().for_each(|entry| self.entry(entry, |_| None));
        }
        let folder = request.output_folder();
        let own_name = folder.map(|folder| folder.join(argument.file_name().unwrap_or_default()));
        match metadata {
            Ok(metadata) if is_folder && selection.is_recursive => {
                // One folder is mirrored as a whole; each of several keeps its name.
                let mirror = if has_others { own_name.as_deref() } else { folder };
                let in_place = folder.is_none()
                    || scope.is_output_folder(argument, &metadata)
                    || request.purpose == Purpose::Update
                        && mirror.is_some_and(|mirror| are_one_folder(mirror, argument));
                self.tree(argument, metadata, mirror, &Scope { in_place, ..scope });
            }
            _ => self
                .inventory
                .inputs
                .push(Found::File { path: argument.into(), mirrored: own_name }),
        }
    }

    /// An argument such as `<(cmd)`.
    fn descriptor(&mut self, argument: &Path, metadata: io::Result<Metadata>) {
        let mut job = self.scope.request.selection.job(argument.into(), metadata);
        if self.scope.request.derives_names() {
            job = job.refused(
                Failure::usage("is a descriptor, so the output has no name")
                    .hint("name the output with -o; -o - is stdout"),
            );
        }
        self.add(Job { descriptor_name: Some(argument.into()), ..job });
    }

    fn tree(&mut self, root: &Path, metadata: Metadata, mirror: Option<&Path>, scope: &Scope) {
        let Request { selection, naming, reporter, .. } = scope.request;
        let mirrored = |path: &Path| Some(mirror?.join(path.strip_prefix(root).ok()?));
        let before = self.inventory.inputs.len();
        for entry in self.walker.walk(root, metadata, scope) {
            self.entry(entry, mirrored);
        }
        let has_files = self.inventory.inputs.len() > before;
        let is_alone = selection.names().len() == 1;
        if !has_files && !is_alone && naming.direction == Direction::Decrypt && scope.root.is_some()
        {
            reporter.warn(format_args!("{}: holds no .aegisx file", show(root)));
        }
        let tree = |to: &Path| Tree { source: root.into(), mirror: to.into(), has_files, is_alone };
        self.inventory.trees.extend(mirror.map(tree));
    }

    /// `mirrored` gives the place of a path in the output folder, if there is one.
    fn entry(&mut self, entry: Entry, mirrored: impl Fn(&Path) -> Option<PathBuf>) {
        match entry {
            Entry::Folder(source, metadata) => {
                if let Some(path) = mirrored(&source) {
                    let allowed = || sys::allowed_by_acl_at(&source);
                    let stamp = Stamp::of(&metadata).map(|stamp| stamp.limited_to(allowed));
                    self.inventory.folders.push(Folder { path, stamp });
                }
            }
            Entry::File(path) => {
                self.inventory.inputs.push(Found::File { mirrored: mirrored(&path), path });
            }
            Entry::Unreadable(path, error) => {
                self.add(self.scope.request.selection.job(path, Err(error)));
            }
            Entry::Gone { file, witness } => {
                if self.gone.insert(file.clone()) {
                    self.add(job_of_gone(file, &witness));
                }
            }
        }
    }

    fn add(&mut self, job: Job) {
        self.inventory.inputs.push(Found::Job(Box::new(job)));
    }

    /// Takes the names as if a walk had met them. In the output folder each keeps its whole path.
    fn list(&mut self, paths: &[PathBuf]) {
        let Request { selection, naming, reporter, .. } = self.scope.request;
        let folder = naming.destination.folder();
        let is_output_folder = |scope: &Scope, path: &Path| {
            sys::metadata(path).is_ok_and(|metadata| scope.is_output_folder(path, &metadata))
        };
        let in_place = folder.is_none() || is_output_folder(&self.scope, Path::new("."));
        let scope = Scope { root: None, in_place, ..self.scope };
        let mirrored = |path: &Path| {
            let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
            Some(folder?.join(names.collect::<PathBuf>()))
        };
        let above = |path| without_dots(path).ancestors().skip(1);
        let parents: HashSet<_> = paths.iter().flat_map(|path| above(path)).collect();
        let is_walked = |path: &&Path| {
            selection.is_recursive
                && fs::symlink_metadata(Path::new(".").join(path)).is_ok_and(|it| it.is_dir())
        };
        let listed = paths.iter().map(|path| without_dots(path));
        let walked: HashSet<_> =
            listed.filter(|it| parents.contains(it)).filter(is_walked).collect();
        let (mut are_output_folders, mut implied) = (HashMap::new(), HashSet::new());
        let mut bare_folders = 0;
        for path in paths {
            if is_met_by_walk(path, &walked) {
                continue;
            }
            if folder.is_some() && path.components().any(|part| part == Component::ParentDir) {
                let why = io::Error::other("a listed name with .. has no place in --output-dir");
                self.entry(Entry::Unreadable(path.clone(), why), mirrored);
                continue;
            }
            let mut is_output = |parent| {
                *are_output_folders
                    .entry(parent)
                    .or_insert_with(|| is_output_folder(&scope, parent))
            };
            if folder.is_some() && above(path).any(&mut is_output) {
                self.walker.skip(path, "it is in the output folder");
                continue;
            }
            let entry = match fs::symlink_metadata(path) {
                Ok(metadata) => self.walker.admit(path.clone(), metadata.file_type(), &scope),
                Err(_) if scope.excludes(path, false) => None,
                Err(error) => Some(Entry::Unreadable(path.clone(), error)),
            };
            // As rsync does, it gives the folders on the way their own modes too.
            let is_new =
                |parent: &_| folder.is_some() && entry.is_some() && implied.insert(*parent);
            for parent in above(path).take_while(is_new).filter(|it| it.file_name().is_some()) {
                if let Ok(metadata) = sys::metadata(parent) {
                    self.entry(Entry::Folder(parent.to_owned(), metadata), mirrored);
                }
            }
            match entry {
                None => {}
                Some(Entry::Folder(path, metadata)) if selection.is_recursive => {
                    self.tree(&path, metadata, mirrored(&path).as_deref(), &scope);
                }
                Some(entry) => {
                    if matches!(entry, Entry::Folder(..))
                        && !parents.contains(without_dots(path))
                        && !fs::read_dir(path).is_ok_and(|mut names| names.next().is_none())
                    {
                        self.walker.skip(path, "a folder");
                        bare_folders += 1;
                    }
                    self.entry(entry, mirrored);
                }
            }
        }
        if bare_folders > 0 {
            reporter.warn(format_args!(
                "the list has {} but nothing in there; --recursive takes all of it",
                count(bare_folders, "folder")
            ));
        }
    }
}

/// It fails in its turn as damaged, so that every command reports it in its own way.
fn job_of_gone(file: PathBuf, witness: &Path) -> Job {
    let failure = match file == witness {
        true => Failure::of_kind(FailureKind::Damaged, "is gone: this symlink leads to nothing")
            .hint("mount or restore what it leads to, or remove the link"),
        false => Failure::of_kind(
            FailureKind::Damaged,
            format!("is gone, but {} is still there", show(witness)),
        )
        .hint("restore it from another copy; if it was meant to go, remove its companions too"),
    };
    Job::named(file).refused(failure)
}

/// Whether a walk of one of `folders` comes to `path`. It follows neither a symlink nor `..`.
fn is_met_by_walk(path: &Path, folders: &HashSet<&Path>) -> bool {
    let above = || without_dots(path).ancestors();
    let Some(depth) = above().skip(1).position(|folder| folders.contains(folder)) else {
        return false;
    };
    let is_plain = |(up, step): (usize, &Path)| {
        let is_link = step.components().as_path().is_symlink();
        step.file_name().is_some()
            && fs::symlink_metadata(step).is_ok_and(|it| !is_link || up == 0 && it.is_symlink())
    };
    above().take(depth + 1).enumerate().all(is_plain)
}
