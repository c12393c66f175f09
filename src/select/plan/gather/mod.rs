//! Finds the inputs: those that are named, those in folders, and those in a list.

mod neighbours;
mod scope;

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use anyhow::Result;

use self::scope::Scope;
use super::output_name;
use super::{Direction, Job, Plan};
use crate::cli::args::{Destination, Inputs};
use crate::fs::identity::{FileMap, Identity};
use crate::fs::output::Target;
use crate::fs::paths::{are_one_folder, descriptor_behind, followed, without_dots};
use crate::mirror::prune::{Pruning, Tree};
use crate::mirror::update::{Current, Update, is_encrypted};
use crate::report::Reporter;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::{count, show};
use crate::select::jobs;
use crate::select::walk::{Entry, Rules, Walker};
use crate::sys::{self, Metadata};

/// What a command asks for.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub inputs: &'a Inputs,
    pub direction: Direction,
    pub destination: &'a Destination,
    pub derives_names: bool,
    pub update: Option<&'a Update>,
    pub reporter: &'a Reporter,
}

/// An input that may not have been looked at yet.
enum Found {
    Job(Box<Job>),
    /// With the name in the output folder from which its output's is made.
    File(PathBuf, Option<PathBuf>),
}

impl<'a> Request<'a> {
    pub fn to_convert(
        inputs: &'a Inputs,
        direction: Direction,
        destination: &'a Destination,
        reporter: &'a Reporter,
    ) -> Result<Self> {
        if destination.output.is_some() && inputs.may_be_many() {
            return Err(Failure::usage("-o takes the output of one file")
                .hint("use --output-dir for several")
                .into());
        }
        if inputs.reads_stdin() && destination.output_dir.is_some() {
            return Err(Failure::usage("stdin has no name to use in --output-dir")
                .hint("name the output with -o")
                .into());
        }
        if inputs.reads_stdin() && destination.rm {
            return Err(Failure::usage("--rm needs a file to remove, and stdin is none").into());
        }
        let derives_names = destination.output.is_none();
        Ok(Self { inputs, direction, destination, derives_names, update: None, reporter })
    }

    pub fn gather(self) -> Result<Plan> {
        let inputs = self.inputs;
        if inputs.stdin_positions().len() + usize::from(inputs.selection.list_is_stdin()) > 1 {
            return Err(Failure::usage("stdin can be read only once").into());
        }
        let mut output_folder = FileMap::default();
        if let Some(folder) = &self.destination.output_dir
            && let Ok(metadata) = sys::metadata(folder)
        {
            output_folder.insert(&Identity::at(folder, &metadata), ());
        }
        let mut gathering = Gathering {
            scope: Scope {
                request: self,
                output_folder: &output_folder,
                root: None,
                in_place: true,
            },
            walker: Walker::new(self.reporter),
            arguments: inputs.files.iter().map(PathBuf::as_path).collect(),
            found: Vec::new(),
            gone: HashSet::new(),
            trees: Vec::new(),
            plan: Plan::default(),
        };
        let listed = inputs.selection.listed()?;
        if inputs.files.is_empty() && inputs.reads_stdin() {
            gathering.argument(0, Path::new("-"));
        }
        for (position, argument) in inputs.files.iter().enumerate() {
            gathering.argument(position, argument);
        }
        gathering.list(&listed);
        let Gathering { walker, found, trees, mut plan, .. } = gathering;
        walker.finish(self.direction == Direction::Encrypt);
        // A folder may be a mount point that lacks its disk, while a list is often empty for a reason.
        let was_given_names = !inputs.files.is_empty() || !listed.is_empty();
        if self.direction == Direction::Decrypt && found.is_empty() && was_given_names {
            anyhow::bail!("found no .aegisx file");
        }
        let Some(update) = self.update else {
            plan.jobs = found.into_iter().map(|found| self.job(found)).collect();
            return Ok(plan);
        };
        if update.deletes {
            plan.pruning =
                Some(Pruning::new(trees, inputs.selection.excludes(), update.is_compressed)?);
        }
        let looks = jobs::map(&found, update.threads, |found| self.current(found, update));
        plan.current.reserve_exact(found.len());
        for (found, current) in found.into_iter().zip(looks) {
            match current {
                Some(current) => plan.current.push(current),
                None => plan.jobs.push(self.job(found)),
            }
        }
        Ok(plan)
    }

    fn current(&self, found: &Found, update: &Update) -> Option<Current> {
        let Found::File(path, mirrored) = found else { return None };
        let stem = mirrored.as_ref().unwrap_or(path);
        let derived = |zstd| output_name(stem, self.direction, zstd).ok();
        let output = match self.destination.output.as_deref().map(Target::from_flag) {
            Some(Target::Named(named)) if descriptor_behind(&named).is_none() => followed(&named),
            Some(_) => return None,
            None => derived(update.is_compressed)?,
        };
        // `x.zst.aegisx` may hold `x` or `x.zst`, and only a size tells which. With none to go by, the
        // output under the other name is deleted only beside one that this run has written.
        let is_in_doubt = match stem.extension().is_some_and(|extension| extension == "zst") {
            true => update.is_padded && !update.is_compressed,
            false => update.is_compressed,
        };
        if update.deletes && is_in_doubt && is_encrypted(&derived(!update.is_compressed)?).ok()? {
            return None;
        }
        update.current(path, output)
    }

    fn job(&self, found: Found) -> Job {
        let (path, mirrored) = match found {
            Found::Job(job) => return *job,
            Found::File(path, mirrored) => (path, mirrored),
        };
        let name =
            output_name(mirrored.as_ref().unwrap_or(&path), self.direction, self.destination.zstd);
        let metadata = sys::metadata(&path);
        let is_folder = metadata.as_ref().is_ok_and(Metadata::is_dir);
        let mut job = Job::new(Some(path), metadata, self.destination);
        if is_folder && self.direction == Direction::Encrypt {
            let hint =
                "`aegisx pack` makes one archive of it, and --recursive takes each file in it";
            job.obstacle = job.obstacle.map(|refusal| refusal.hint(hint));
        }
        match name {
            _ if !self.derives_names => {}
            Ok(name) => job.target = Target::Derived(name),
            Err(failure) => job.refuse(failure),
        }
        job
    }
}

struct Gathering<'a> {
    scope: Scope<'a>,
    walker: Walker<'a>,
    arguments: HashSet<&'a Path>,
    found: Vec<Found>,
    /// Each is reported once, however many companions it has left.
    gone: HashSet<PathBuf>,
    trees: Vec<Tree>,
    plan: Plan,
}

impl Gathering<'_> {
    fn argument(&mut self, position: usize, argument: &Path) {
        let Request { inputs, direction, destination, derives_names, update, reporter } =
            self.scope.request;
        let alias = Some(argument.to_owned());
        if inputs.stdin_positions() == [position] {
            let metadata = sys::stdin().and_then(|stdin| sys::metadata_of(&stdin));
            return self.add(Job { alias, ..Job::new(None, metadata, destination) });
        }
        let metadata = sys::metadata(argument);
        let is_folder = metadata.as_ref().is_ok_and(Metadata::is_dir);
        if !is_folder && descriptor_behind(argument).is_some() {
            let mut job = Job::new(alias.clone(), metadata, destination);
            if derives_names {
                job.refuse(
                    Failure::usage("is a descriptor, so the output has no name")
                        .hint("name the output with -o; -o - is stdout"),
                );
            }
            return self.add(Job { alias, ..job });
        }
        let root = if is_folder { argument } else { Path::new("") };
        let scope = Scope { root: Some(root), ..self.scope };
        // With one folder, the globs can only be meant for what is in it.
        if (!is_folder || inputs.files.len() > 1) && scope.excludes(argument, is_folder) {
            let message = format!("{}: excluded", show(argument));
            return if is_folder { reporter.warn(message) } else { reporter.note(message) };
        }
        let is_argument =
            (inputs.files.len() > 1).then_some(|it: &Path| self.arguments.contains(it));
        if direction == Direction::Decrypt
            && let Some(skip) = neighbours::skip_of_argument(argument, is_argument)
        {
            let gone = self.walker.leave_out(argument.to_owned(), skip, &scope);
            return gone.into_iter().for_each(|entry| self.entry(entry, |_| None));
        }
        let folder = destination.output_dir.as_deref();
        let own_name = folder.map(|folder| folder.join(argument.file_name().unwrap_or_default()));
        match metadata {
            Ok(metadata) if is_folder && inputs.recursive => {
                // One folder is mirrored as a whole; each of several keeps its name.
                let mirror = if inputs.files.len() == 1 { folder } else { own_name.as_deref() };
                let in_place = folder.is_none()
                    || scope.is_output_folder(argument, &metadata)
                    || update.and(mirror).is_some_and(|mirror| are_one_folder(mirror, argument));
                self.tree(argument, metadata, mirror, &Scope { in_place, ..scope });
            }
            _ => self.found.push(Found::File(argument.to_owned(), own_name)),
        }
    }

    fn tree(&mut self, root: &Path, metadata: Metadata, mirror: Option<&Path>, scope: &Scope) {
        let mirrored = |path: &Path| Some(mirror?.join(path.strip_prefix(root).ok()?));
        let before = self.found.len();
        for entry in self.walker.walk(root, metadata, scope) {
            self.entry(entry, mirrored);
        }
        let has_files = self.found.len() > before;
        let is_alone = scope.request.inputs.files.len() == 1;
        if !has_files
            && !is_alone
            && scope.request.direction == Direction::Decrypt
            && scope.root.is_some()
        {
            scope.request.reporter.warn(format_args!("{}: holds no .aegisx file", show(root)));
        }
        let tree = |to: &Path| Tree { source: root.into(), mirror: to.into(), has_files, is_alone };
        self.trees.extend(mirror.map(tree));
    }

    fn entry(&mut self, entry: Entry, mirrored: impl Fn(&Path) -> Option<PathBuf>) {
        match entry {
            Entry::Folder(path, metadata) => {
                if let Some(copy) = mirrored(&path) {
                    self.plan.mirror.add(copy, &path, &metadata);
                }
            }
            Entry::File(path) => {
                let mirrored = mirrored(&path);
                self.found.push(Found::File(path, mirrored));
            }
            Entry::Unreadable(path, error) => {
                self.add(Job::new(Some(path), Err(error), self.scope.request.destination));
            }
            Entry::Gone { file, witness } => {
                if self.gone.insert(file.clone()) {
                    self.add(job_of_gone(file, &witness, self.scope.request.destination));
                }
            }
        }
    }

    fn add(&mut self, job: Job) {
        self.found.push(Found::Job(Box::new(job)));
    }

    /// Takes the names as if a walk had met them. In the output folder each keeps its whole path.
    fn list(&mut self, paths: &[PathBuf]) {
        let Request { inputs, destination, reporter, .. } = self.scope.request;
        let folder = destination.output_dir.as_deref();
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
            inputs.recursive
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
                Some(Entry::Folder(path, metadata)) if inputs.recursive => {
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
fn job_of_gone(file: PathBuf, witness: &Path, destination: &Destination) -> Job {
    let failure = match file == witness {
        true => Failure::of_kind(FailureKind::Damaged, "is gone: this symlink leads to nothing")
            .hint("mount or restore what it leads to, or remove the link"),
        false => Failure::of_kind(
            FailureKind::Damaged,
            format!("is gone, but {} is still there", show(witness)),
        )
        .hint("restore it from another copy; if it was meant to go, remove its companions too"),
    };
    let mut job = Job { path: Some(file.clone()), ..Job::unnamed(show(file), destination) };
    job.refuse(failure);
    job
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
