//! Which files the user has asked for.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::exclude::Excludes;
use super::filter::Filter;
use super::job::{HIDDEN_ARGUMENT, Job};
use super::list::NameList;
use crate::fs::paths::is_stdin;
use crate::report::failure::Failure;
use crate::sys::{self, Metadata};

#[derive(Default)]
pub(crate) struct Selection {
    names: Vec<PathBuf>,
    list: Option<NameList>,
    /// Which of the names are stdin, however it is spelled. That takes system calls to find out.
    stdin_positions: Vec<usize>,
    pub is_recursive: bool,
    pub filter: Filter,
    /// The names that follow a flag which prompts for a passphrase. If one of them is no file, it
    /// most likely is the passphrase, and must not be repeated in a message.
    pub maybe_passphrases: Vec<PathBuf>,
}

impl Selection {
    /// With no name and no list, the input is stdin.
    pub fn new(mut names: Vec<PathBuf>, list: Option<NameList>) -> Self {
        if names.is_empty() && list.is_none() {
            names.push("-".into());
        }
        let stdin_positions = (0..names.len()).filter(|&it| is_stdin(&names[it])).collect();
        Self { names, list, stdin_positions, ..Self::default() }
    }

    pub fn names(&self) -> &[PathBuf] {
        &self.names
    }

    pub fn has_list(&self) -> bool {
        self.list.is_some()
    }

    /// Reads the list, if there is one.
    pub fn listed(&self) -> Result<Vec<PathBuf>> {
        self.list.as_ref().map_or(Ok(Vec::new()), NameList::read)
    }

    pub fn excludes(&self) -> Excludes<'_> {
        self.filter.excludes()
    }

    /// Whether stdin is one of the inputs.
    pub fn reads_stdin(&self) -> bool {
        !self.stdin_positions.is_empty()
    }

    /// Whether stdin carries an input or the list, and so cannot carry a credential.
    pub fn takes_stdin(&self) -> bool {
        self.uses_of_stdin() > 0
    }

    pub fn may_be_many(&self) -> bool {
        self.names.len() > 1 || self.is_recursive || self.has_list()
    }

    /// Fails if nothing has this name, in words that repeat no passphrase.
    pub fn check_exists(&self, path: &Path) -> Result<(), Failure> {
        let Err(error) = sys::metadata(path) else { return Ok(()) };
        self.job(path.to_owned(), Err(error)).obstacle.map_or(Ok(()), Err)
    }

    pub(super) fn uses_of_stdin(&self) -> usize {
        self.stdin_positions.len() + usize::from(self.list.as_ref().is_some_and(NameList::is_stdin))
    }

    pub(super) fn is_stdin_at(&self, position: usize) -> bool {
        self.stdin_positions.contains(&position)
    }

    /// The job for an input that has been looked up, with no output yet.
    pub(super) fn job(&self, path: PathBuf, metadata: io::Result<Metadata>) -> Job {
        let error = match metadata {
            Ok(metadata) => return Job::of_path(path, &metadata),
            Err(error) => error,
        };
        let mut job = Job::named(path.clone());
        let failure = if self.maybe_passphrases.contains(&path) {
            job.name = HIDDEN_ARGUMENT.into();
            Failure::of(error)
                .hint("that flag takes no value: it prompts. Scripts can use its -file form")
        } else if cfg!(windows) && path.components().any(|it| wildcard_in(it).is_some()) {
            Failure::new("no file matches, or its folder cannot be read")
        } else {
            Failure::of(error)
        };
        job.refused(failure)
    }
}

/// The name, if it has a `*` or a `?`. On Windows no file's name can, so it is a pattern.
pub(crate) fn wildcard_in(component: std::path::Component<'_>) -> Option<&str> {
    match component {
        std::path::Component::Normal(name) => name.to_str().filter(|it| it.contains(['*', '?'])),
        _ => None,
    }
}
