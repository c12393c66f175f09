//! Turns the file arguments into jobs, before any of them is touched.

mod companions;
mod gather;
mod update;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::gather::Request;
use super::folders::{Mirror, Stamped, Unlocked};
use crate::cli::args::{Copying, Destination, Inputs};
use crate::companion::Kind;
use crate::fs::identity::{FileMap, Identity};
use crate::fs::input::{Input, is_a_folder};
use crate::fs::output::{Outputs, Target, shared_output};
use crate::fs::paths::folder_of;
use crate::fs::staged::Durability;
use crate::fs::stamp::Stamp;
use crate::mirror::prune::Pruning;
use crate::mirror::update::Current;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::{HIDDEN_KEY, show};
use crate::sys::{self, Metadata};

const EXTENSION: &str = "aegisx";
const HIDDEN_ARGUMENT: &str = "(the argument after the passphrase flag)";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Encrypt,
    Decrypt,
}

pub(crate) struct Job {
    /// None for stdin.
    pub path: Option<PathBuf>,
    /// For messages.
    pub name: String,
    /// Unknown for a pipe or a device.
    pub size: Option<u64>,
    identity: Identity,
    /// What the command line called stdin, or another descriptor that is the input.
    alias: Option<PathBuf>,
    will_be_removed: bool,
    /// The input's, if it is a regular file.
    pub stamp: Option<Stamp>,
    preserves: bool,
    pub target: Target,
    /// Those that flags name.
    companions: Vec<(Kind, PathBuf)>,
    /// Why this job cannot run. It fails in its turn, and the others go on.
    pub obstacle: Option<Failure>,
}

impl Job {
    pub fn unnamed(name: String, destination: &Destination) -> Self {
        let target = destination
            .output
            .as_deref()
            .map_or(Target::Stdout { asked: false }, Target::from_flag);
        Self {
            path: None,
            name,
            size: None,
            identity: Identity::default(),
            alias: None,
            will_be_removed: false,
            stamp: None,
            preserves: false,
            target,
            companions: Vec::new(),
            obstacle: None,
        }
    }

    fn new(
        path: Option<PathBuf>,
        metadata: io::Result<Metadata>,
        destination: &Destination,
    ) -> Self {
        let mut job = Self::unnamed(path.as_ref().map_or("stdin".into(), show), destination);
        match metadata {
            Ok(metadata) if metadata.is_dir() => job.refuse(is_a_folder()),
            Ok(metadata) => {
                job.size = metadata.is_file().then_some(metadata.len());
                job.stamp = Stamp::of(&metadata);
                job.identity = match &path {
                    Some(path) => Identity::at(path, &metadata),
                    None => sys::stdin().and_then(|stdin| Identity::of(&stdin)).unwrap_or_default(),
                };
            }
            Err(_) if path.is_none() => {}
            Err(error) if path.as_deref().is_some_and(follows_passphrase_flag) => {
                job.name = HIDDEN_ARGUMENT.into();
                job.refuse(
                    Failure::of(error).hint(
                        "that flag takes no value: it prompts. Scripts can use its -file form",
                    ),
                );
            }
            #[cfg(windows)]
            Err(_) if path.as_deref().is_some_and(crate::cli::args::wildcards::is_pattern) => {
                job.refuse(Failure::new("no file matches, or its folder cannot be read"))
            }
            Err(error) => job.refuse(Failure::of(error)),
        }
        Self { path, ..job }
    }

    /// Fails if nothing has this name, in words that repeat no passphrase.
    pub fn check_named(path: &Path) -> Result<(), Failure> {
        let Err(error) = sys::metadata(path) else { return Ok(()) };
        Self::new(Some(path.into()), Err(error), &Destination::default())
            .obstacle
            .map_or(Ok(()), Err)
    }

    fn refuse(&mut self, failure: Failure) {
        let name = self.name.clone();
        self.obstacle.get_or_insert_with(|| Failure::of(anyhow::Error::new(failure).context(name)));
    }

    pub fn open_input(&self) -> Result<Input> {
        match &self.obstacle {
            Some(obstacle) => Err(obstacle.clone().into()),
            None => Input::open(self.path.as_deref(), self.will_be_removed)
                .with_context(|| self.name.clone()),
        }
    }

    pub fn preserves(&self) -> bool {
        self.preserves
    }

    /// What `--preserve` gives the output. The time is from before `input` is read.
    pub fn stamp_for(&self, input: Option<&Input>) -> Option<Stamp> {
        let planned = self.stamp.filter(|_| self.preserves)?;
        Some(input.and_then(Input::stamp).map_or(planned, |now| planned.renewed(now)))
    }

    pub fn derived_output(&self) -> Option<&Path> {
        match &self.target {
            Target::Derived(path) if self.obstacle.is_none() => Some(path),
            _ => None,
        }
    }

    fn refuse_output(&mut self, failure: Failure) {
        self.refuse(Failure::of(anyhow::Error::new(failure).context(self.target.name())));
    }

    /// The name for JSON.
    pub fn json_name(&self) -> String {
        match self.path.as_ref().or(self.alias.as_ref()) {
            None => "-".into(),
            Some(_) if [HIDDEN_ARGUMENT, HIDDEN_KEY].contains(&self.name.as_str()) => {
                self.name.clone()
            }
            Some(path) => path.to_string_lossy().into_owned(),
        }
    }
}

/// Such an argument, if it is no file, is most likely a passphrase, and must not be repeated.
fn follows_passphrase_flag(path: &Path) -> bool {
    let prompts = |flag: &str| match flag.strip_prefix("--") {
        Some(long) => long.ends_with("passphrase"),
        None => flag.starts_with('-') && flag.ends_with('p'),
    };
    let arguments: Vec<_> = std::env::args_os().collect();
    arguments
        .windows(2)
        .any(|pair| pair[1] == path.as_os_str() && pair[0].to_str().is_some_and(prompts))
}

#[derive(Default)]
pub(crate) struct Plan {
    pub jobs: Vec<Job>,
    /// What `--update` skips.
    pub current: Vec<Current>,
    pub mirror: Mirror,
    pub pruning: Option<Pruning>,
    pub is_dry: bool,
    preserves: bool,
    updates: bool,
}

impl Plan {
    pub fn single(job: Job) -> Self {
        Self { jobs: vec![job], ..Self::default() }
    }

    /// For a command that writes no files.
    pub fn to_read(inputs: &Inputs, reporter: &Reporter) -> Result<Self> {
        let (direction, destination) = (Direction::Decrypt, &Destination::default());
        let plan = Request {
            inputs,
            direction,
            destination,
            derives_names: false,
            update: None,
            reporter,
        }
        .gather()?;
        // A volume that is not mounted must not pass for a sound backup.
        anyhow::ensure!(!plan.jobs.is_empty(), "found no .aegisx file");
        Ok(plan)
    }

    pub fn to_convert(
        inputs: &Inputs,
        direction: Direction,
        destination: &Destination,
        reporter: &Reporter,
    ) -> Result<Self> {
        let mut plan = Request::to_convert(inputs, direction, destination, reporter)?.gather()?;
        plan.warn_if_empty(inputs, reporter);
        plan.refuse_shared_outputs();
        Ok(plan)
    }

    /// A folder may be a mount point that lacks its disk, while a list is often empty for a reason.
    fn warn_if_empty(&self, inputs: &Inputs, reporter: &Reporter) {
        if self.jobs.is_empty() && self.current.is_empty() && !inputs.files.is_empty() {
            reporter.warn("found no file to encrypt");
        }
    }

    /// Takes `--preserve` and `--dry-run`.
    pub fn copy(&mut self, copying: Copying) {
        self.is_dry = copying.dry_run;
        self.preserve(copying.preserve || self.updates);
    }

    pub fn preserve(&mut self, is_asked: bool) {
        self.preserves = is_asked;
        for job in self.jobs.iter_mut().filter(|_| is_asked) {
            job.preserves = true;
            if job.stamp.is_none() {
                job.refuse(Failure::usage("is no regular file, and so has no time to preserve"));
            }
        }
    }

    /// For a command that may replace its inputs, under `--preserve`.
    pub fn unlock_folders(&self) -> Unlocked {
        let paths = self.jobs.iter().filter(|job| job.preserves).flat_map(|job| &job.path);
        let mut folders: Vec<_> = paths.map(|path| folder_of(path)).collect();
        folders.dedup();
        let mut unlocked = Unlocked::default();
        folders.into_iter().for_each(|folder| unlocked.add(folder));
        unlocked
    }

    fn refuse_shared_outputs(&mut self) {
        let mut users = HashMap::<_, Vec<&mut Job>>::new();
        for job in self.jobs.iter_mut().filter(|job| job.obstacle.is_none()) {
            if let Target::Derived(path) = &job.target {
                users
                    .entry(std::path::absolute(path).unwrap_or_else(|_| path.clone()))
                    .or_default()
                    .push(job);
            }
        }
        for job in users.into_values().filter(|jobs| jobs.len() > 1).flatten() {
            job.refuse_output(shared_output());
        }
    }

    /// The rules for this plan's outputs. It also refuses each job that would use up a credential,
    /// or that `--rm` must not touch.
    pub fn outputs(
        &mut self,
        destination: &Destination,
        credential_files: &[Identity],
        reporter: &Reporter,
    ) -> Outputs {
        let mut credentials = FileMap::default();
        credential_files.iter().for_each(|file| credentials.insert(file, ()));
        for job in &mut self.jobs {
            job.will_be_removed = destination.rm;
            let is_credential = |job: &Job| credentials.get(&job.identity).is_some();
            if destination.rm && (job.size.is_none() || job.alias.is_some()) {
                job.refuse(Failure::usage("--rm removes only regular files, by their names"));
            } else if destination.rm && is_credential(job) {
                job.refuse(Failure::new(
                    "--rm would remove the very credential that opens the output",
                ));
            } else if job.alias.is_some() && job.size.is_none() && is_credential(job) {
                job.refuse(Failure::usage("one pipe cannot carry both a credential and the data"));
            }
        }
        let removes = destination.rm || self.pruning.is_some();
        let durability = if removes { Durability::Synced } else { destination.sync.durability() };
        let mut outputs = Outputs::new(durability, reporter);
        outputs.force = destination.force || self.updates;
        outputs.spares_strangers = !destination.force && self.updates;
        outputs.preserves = self.preserves;
        outputs.removes_inputs = destination.rm;
        outputs.make_folders = destination.output_dir.is_some();
        // Without -f or --rm a derived name harms nothing, and a large tree need not be looked up again.
        if outputs.force
            || destination.rm
            || self
                .jobs
                .iter()
                .any(|job| job.obstacle.is_none() && !matches!(job.target, Target::Derived(_)))
        {
            outputs.protect(self.jobs.iter().map(|job| &job.identity), "an input");
        }
        if !self.jobs.is_empty() {
            outputs.protect(self.current.iter().map(|current| &current.input), "an input");
        }
        outputs.protect(credential_files, "a key or passphrase file");
        outputs
    }

    /// Under `--preserve`, the top folders of a restore stay private, since nothing authenticates the
    /// modes of what is in them.
    pub fn make_folders(
        &mut self,
        destination: &Destination,
        outputs: &mut Outputs,
        is_restore: bool,
    ) {
        let which = match &destination.output_dir {
            Some(top) if self.updates => Stamped::AllBelow(top),
            _ if self.preserves => Stamped::New,
            _ => Stamped::None,
        };
        if let Some(top) = destination.output_dir.as_ref().filter(|_| is_restore && self.preserves)
        {
            self.mirror.keep_tops_private(top);
            outputs.private_folder = Some(top.clone());
        }
        for (folder, error) in self.mirror.make(outputs, which) {
            self.jobs.push(Job::new(Some(folder), Err(error), &Destination::default()));
        }
    }

    pub fn total_size(&self) -> Option<u64> {
        let mut runnable = self.jobs.iter().filter(|job| job.obstacle.is_none());
        runnable.try_fold(0, |total, job| Some(job.size?.saturating_add(total)))
    }
}

fn has_extension(path: &Path) -> bool {
    path.extension() == Some(OsStr::new(EXTENSION))
}

/// The inputs whose output may be called `output`.
pub(crate) fn inputs_named(output: &Path) -> Vec<PathBuf> {
    let names = [false, true].map(|zstd| output_name(output, Direction::Decrypt, zstd));
    let mut names: Vec<_> = names.into_iter().flatten().collect();
    names.dedup();
    names
}

fn is_named_for_another_tool(path: &Path) -> bool {
    matches!(path.extension().and_then(OsStr::to_str), Some("age" | "gpg" | "pgp"))
}

pub(crate) fn output_name(
    input: &Path,
    direction: Direction,
    zstd: bool,
) -> Result<PathBuf, Failure> {
    let without = |path: &Path, extension: &str| {
        let stem = path.file_stem().filter(|stem| *stem != "." && *stem != "..")?;
        (path.extension()? == extension).then(|| path.with_file_name(stem))
    };
    match (direction, without(input, EXTENSION)) {
        (Direction::Encrypt, _) if zstd => Ok(input.with_added_extension("zst.aegisx")),
        (Direction::Encrypt, _) => Ok(input.with_added_extension(EXTENSION)),
        (Direction::Decrypt, Some(name)) => {
            Ok(without(&name, "zst").filter(|_| zstd).unwrap_or(name))
        }
        (Direction::Decrypt, _) => {
            Err(Failure::usage("the name does not end in .aegisx, so the output has none")
                .hint(match is_named_for_another_tool(input) {
                    true => {
                        "if age or gpg wrote it, docs/migrating.md moves it over; if not, name the output with -o"
                    }
                    false => "name the output with -o",
                }))
        }
    }
}
