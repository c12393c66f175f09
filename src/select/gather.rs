//! Finds the inputs: those that are named, those in folders, and those in a list.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use anyhow::Result;

use super::inventory::{Folder, Found, Inventory, Origin, Tree};
use super::job::Job;
use super::naming::{Direction, has_extension};
use super::neighbours;
use super::request::{Purpose, Request};
use super::scope::Scope;
use super::walk::{Entry, Walk, WalkedFolder, Walker};
use crate::companion::{Companion, Kind};
use crate::fs::identity::{FileMap, Identity};
use crate::fs::paths::{are_one_folder, descriptor_behind, folder_of, without_dots};
use crate::fs::stamp::Preserved;
use crate::remote::is_remote;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::{count, show};
use crate::sys::{self, Metadata};

pub(crate) const VANISHED: &str = "it vanished before it could be read";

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
        let mut inputs = std::mem::take(&mut inventory.inputs);
        inputs.retain(|found| !inventory.is_skipped_companion(found, &request));
        inventory.inputs = inputs;
        Ok(inventory)
    }

    /// See [`Request::skipped_companions`].
    fn is_skipped_companion(&self, found: &Found, request: &Request) -> bool {
        let Found::File(path, origin) = found else { return false };
        let is_in_place = || {
            let mirrored = self.mirrored(path, *origin, request.output_folder());
            mirrored.is_none_or(|it| are_one_folder(folder_of(path), folder_of(&it)))
        };
        let is_skipped = Kind::by_name(path).is_some_and(|(kind, file)| {
            request.skipped_companions.contains(&kind) && has_extension(&file)
        }) && is_in_place()
            && Companion::lies_with_its_file(path);
        if is_skipped {
            request
                .reporter
                .detail(format_args!("{}: skipped: it is part of its file", show(&**path)));
        }
        is_skipped
    }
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
        if is_remote(argument) {
            return self.inventory.inputs.push(Found::File(argument.into(), Origin::Named));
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
        if (!is_folder || has_others) && scope.excludes_argument(argument, is_folder) {
            let message = format!("{}: excluded", show(argument));
            return if is_folder { reporter.warn(message) } else { reporter.note(message) };
        }
        let is_argument = has_others.then_some(|it: &Path| self.arguments.contains(it));
        if naming.direction == Direction::Decrypt
            && let Some(skip) = neighbours::skip_of_argument(argument, is_argument)
        {
            let gone = self.walker.leave_out(argument.to_owned(), skip, &scope);
            return gone.into_iter().for_each(|entry| self.entry(entry, Origin::Named));
        }
        let folder = request.output_folder();
        let own_name = self.inventory.mirrored(argument, Origin::Named, folder);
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
            _ => self.inventory.inputs.push(Found::File(argument.into(), Origin::Named)),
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
        let (origin, is_listed) =
            (Origin::Walked(self.inventory.trees.len() as u32), scope.root.is_none());
        self.inventory.trees.push(Tree {
            source: root.into(),
            mirror: mirror.map(Into::into),
            is_listed,
        });
        let before = self.inventory.inputs.len();
        let mut walk = Walk::new(root, metadata, scope);
        while let Some(entry) = walk.next(&mut self.walker) {
            self.entry(entry, origin);
        }
        let is_one_of_several = selection.names().len() > 1 && !is_listed;
        if self.inventory.inputs.len() == before
            && is_one_of_several
            && naming.direction == Direction::Decrypt
        {
            reporter.warn(format_args!("{}: holds no .aegisx file", show(root)));
        }
    }

    fn entry(&mut self, entry: Entry, origin: Origin) {
        let request = self.scope.request;
        match entry {
            Entry::Folder(WalkedFolder { path: source, metadata, is_mount_point, is_entered }) => {
                if let Some(path) =
                    self.inventory.mirrored(&source, origin, request.output_folder())
                {
                    let allowed = || sys::allowed_by_acl_at(&source);
                    let stamp = Preserved::of(&metadata).map(|stamp| stamp.limited_to(allowed));
                    self.inventory.folders.push(Folder {
                        path,
                        origin,
                        stamp,
                        is_mount_point,
                        is_entered,
                    });
                }
            }
            Entry::File(path) => self.inventory.inputs.push(Found::File(path.into(), origin)),
            // A live tree has temporary folders, and a mirror will meet this one again if it is back.
            Entry::Unreadable(path, error)
                if error.kind() == io::ErrorKind::NotFound
                    && request.purpose == Purpose::Update
                    && origin != Origin::Listed =>
            {
                request.reporter.warn(format_args!("{}: {VANISHED}", show(&path)));
                let mirrored = self.inventory.mirrored(&path, origin, request.output_folder());
                self.inventory.vanished_folders.extend(mirrored);
            }
            Entry::Unreadable(path, error) => self.add(request.selection.job(path, Err(error))),
            Entry::Refused(path, failure) => self.add(Job::named(path).refused(failure)),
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
                self.entry(Entry::Unreadable(path.clone(), why), Origin::Listed);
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
                    self.entry(
                        Entry::Folder(WalkedFolder::new(parent.to_owned(), metadata)),
                        Origin::Listed,
                    );
                }
            }
            match entry {
                None => {}
                Some(Entry::Folder(WalkedFolder { path, metadata, .. }))
                    if selection.is_recursive =>
                {
                    let mirror = self.inventory.mirrored(&path, Origin::Listed, folder);
                    self.tree(&path, metadata, mirror.as_deref(), &scope);
                }
                Some(entry) => {
                    if matches!(entry, Entry::Folder(..))
                        && !parents.contains(without_dots(path))
                        && !fs::read_dir(path).is_ok_and(|mut names| names.next().is_none())
                    {
                        self.walker.skip(path, "a folder");
                        bare_folders += 1;
                    }
                    self.entry(entry, Origin::Listed);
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
