//! One input, and where its output goes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::companion::{Companions, NamedCompanions};
use crate::fs::identity::Identity;
use crate::fs::input::{Input, is_a_folder};
use crate::fs::output::Target;
use crate::fs::stamp::Preserved;
use crate::remote::{self, Found, RemoteFile};
use crate::report::failure::Failure;
use crate::report::names::{HIDDEN_KEY, show};
use crate::sys::{self, Metadata};

pub(super) const HIDDEN_ARGUMENT: &str = "(the argument after the passphrase flag)";

#[derive(Clone)]
pub(crate) struct Job {
    /// None for stdin, and for data that comes from no one file.
    pub path: Option<PathBuf>,
    /// The input's name in messages.
    pub name: String,
    /// Known only for a regular file.
    pub size: Option<u64>,
    pub identity: Identity,
    /// What the user called the input, if that is stdin or another inherited descriptor.
    pub descriptor_name: Option<PathBuf>,
    /// The input, if it lies on a remote.
    pub remote: Option<RemoteFile>,
    /// The time and the mode of a regular input.
    pub stamp: Option<Preserved>,
    pub target: Target,
    /// Why this job cannot run. It fails in its turn, and the others go on.
    pub obstacle: Option<Failure>,
}

impl Job {
    /// For data that comes from no one file, such as an archive or the output of a command.
    pub fn without_file(name: String, target: Target) -> Self {
        Self {
            path: None,
            name,
            size: None,
            identity: Identity::default(),
            descriptor_name: None,
            remote: None,
            stamp: None,
            target,
            obstacle: None,
        }
    }

    /// For a path of which nothing is known yet.
    pub(super) fn named(path: PathBuf) -> Self {
        let job = Self::without_file(show(&path), Target::Stdout { asked: false });
        Self { path: Some(path), ..job }
    }

    pub(super) fn of_path(path: PathBuf, metadata: &Metadata) -> Self {
        let identity = Identity::at(&path, metadata);
        Self::named(path).described_by(metadata, identity)
    }

    /// For a local or remote file that a listing has shown to have this size.
    pub fn of_listed(path: PathBuf, size: u64) -> Self {
        let remote = remote::is_remote(&path).then(|| RemoteFile::new(path.clone(), size));
        Self { size: Some(size), remote, ..Self::named(path) }
    }

    /// This asks the remote.
    pub(super) fn of_remote(path: PathBuf) -> Self {
        let failure = match remote::look_up(&path) {
            Ok(Found::File(size)) => return Self::of_listed(path, size),
            Ok(Found::Nothing) => Failure::new("no such file"),
            Ok(Found::Folder) => Failure::new("is a folder"),
            Err(failure) => return Self { obstacle: Some(failure), ..Self::named(path) },
        };
        Self::named(path).refused(failure)
    }

    pub(super) fn of_stdin() -> Self {
        let job = Self::without_file("stdin".into(), Target::Stdout { asked: false });
        match sys::stdin().and_then(|stdin| Ok((sys::metadata_of(&stdin)?, Identity::of(&stdin)?)))
        {
            Ok((metadata, identity)) => job.described_by(&metadata, identity),
            // A Windows console has no metadata, and any other failure shows when stdin is opened.
            Err(_) => job,
        }
    }

    fn described_by(self, metadata: &Metadata, identity: Identity) -> Self {
        if metadata.is_dir() {
            return self.refused(is_a_folder());
        }
        let size = metadata.is_file().then_some(metadata.len());
        Self { size, stamp: Preserved::of(metadata), identity, ..self }
    }

    /// The same job, which fails with `failure` unless it has an obstacle already.
    pub fn refused(mut self, failure: Failure) -> Self {
        let failure = anyhow::Error::new(failure).context(self.name.clone());
        self.obstacle.get_or_insert_with(|| Failure::of(failure));
        self
    }

    /// The same for a failure that is about the output.
    pub fn with_output_refused(self, failure: Failure) -> Self {
        let failure = anyhow::Error::new(failure).context(self.target.name());
        self.refused(Failure::of(failure))
    }

    /// Fails with the job's obstacle.
    pub fn check(&self) -> Result<(), Failure> {
        self.obstacle.clone().map_or(Ok(()), Err)
    }

    pub fn open_input(&self) -> Result<Input> {
        self.check()?;
        Input::open(self.path.as_deref(), false).with_context(|| self.name.clone())
    }

    /// Fails if `--preserve` has nothing to copy. Call it before the input is opened, which for a
    /// FIFO would wait.
    pub fn check_preservable(&self) -> Result<()> {
        self.check()?;
        let failure = || Failure::usage("is no regular file, and so has no time to preserve");
        self.stamp.map(drop).ok_or_else(failure).with_context(|| self.name.clone())
    }

    /// What `--preserve` gives the output. The time is from before `input` is read.
    pub fn stamp_to_preserve(&self, input: Option<&Input>) -> Option<Preserved> {
        input.and_then(Input::stamp).or(self.stamp)
    }

    /// The output's path, if the job can run and that path was made from the input's name.
    pub fn derived_output(&self) -> Option<&Path> {
        match &self.target {
            Target::Derived(path) if self.obstacle.is_none() => Some(path),
            _ => None,
        }
    }

    /// The input's name in JSON.
    pub fn json_name(&self) -> String {
        match self.path.as_ref().or(self.descriptor_name.as_ref()) {
            None => "-".into(),
            Some(_) if [HIDDEN_ARGUMENT, HIDDEN_KEY].contains(&self.name.as_str()) => {
                self.name.clone()
            }
            Some(path) => path.to_string_lossy().into_owned(),
        }
    }

    /// Looks up the companions of the input.
    pub fn companions<'a>(&'a self, named: &'a NamedCompanions) -> Companions<'a> {
        match &self.path {
            Some(path) if self.descriptor_name.is_none() => named.of(path),
            path => named.of_descriptor(path.as_deref()),
        }
    }
}
