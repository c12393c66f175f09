//! The earlier interface, until its last caller has moved.

use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::path::Path;

use anyhow::Result;

use super::{Output, OutputOptions, OutputSet, Outputs, Target};
use crate::companion::{Companion, Kind, open_regular};
use crate::file::EncryptedFile;
use crate::fs::locked::LockedFile;
use crate::fs::staged::Durability;
use crate::io::Source;
use crate::report::failure::Failure;
use crate::select::plan::Job;

impl From<Durability> for OutputOptions {
    fn from(durability: Durability) -> Self {
        Self { durability, ..Self::default() }
    }
}

impl Deref for Outputs {
    type Target = OutputOptions;
    fn deref(&self) -> &OutputOptions {
        &self.options
    }
}

impl DerefMut for Outputs {
    fn deref_mut(&mut self) -> &mut OutputOptions {
        &mut self.options
    }
}

impl Outputs {
    pub fn commit_all(&self, sets: Vec<Vec<Output>>) -> Vec<Result<()>> {
        let set = |mut set: Vec<Output>| OutputSet::new(set.remove(0), set);
        self.commit_sets(sets.into_iter().map(set).collect())
    }

    pub fn commit_if(
        &self,
        output: Output,
        look: impl FnOnce() -> Result<()> + Send,
    ) -> Result<()> {
        self.commit(OutputSet::for_existing(None, vec![output]).only_if(look))
    }

    pub fn open_companion(
        &self,
        kind: Kind,
        (path, is_named): (&Path, bool),
        of: Option<(&Path, &File)>,
    ) -> Result<Output> {
        let target = if is_named { Target::Named } else { Target::Derived }(path.to_owned());
        self.stage_companion(&target, of, |path| {
            let existing = open_regular(path).ok().flatten();
            if existing.is_some_and(|it| Source::storage(&it).and_then(EncryptedFile::open).is_ok())
            {
                return Err(
                    Failure::new("is an encrypted file, which a companion never replaces").into()
                );
            }
            for other in Kind::ALL.into_iter().filter(|&other| other != kind) {
                let is_other = Companion::at(other, path).is_ok_and(|found| found.is_some());
                anyhow::ensure!(
                    !is_other,
                    "is a {}, which a {} never replaces",
                    other.noun(),
                    kind.noun()
                );
            }
            Ok(())
        })
    }
}

impl LockedFile {
    pub fn open(job: &Job) -> Result<Self> {
        Self::lock(&regular_path(job)?, job.preserves())
    }

    pub fn at(path: &Path) -> Result<Self> {
        Self::lock(path, false)
    }
}

pub(crate) fn open_to_look(job: &Job) -> Result<File> {
    Ok(File::open(regular_path(job)?)?)
}

fn regular_path(job: &Job) -> Result<std::path::PathBuf> {
    let path = job.path.as_ref().filter(|_| job.size.is_some());
    Ok(crate::fs::paths::followed(anyhow::Context::context(
        path,
        "only regular files can be changed",
    )?))
}

impl crate::fs::direct::DirectIo {
    pub fn new(mode: crate::cli::args::IoMode, threads_flag: Option<usize>) -> Self {
        match mode {
            crate::cli::args::IoMode::Auto => Self::automatic(threads_flag),
            crate::cli::args::IoMode::Cached => Self::Never,
            crate::cli::args::IoMode::Direct => Self::Always,
        }
    }
}
