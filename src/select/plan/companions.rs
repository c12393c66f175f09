//! Where the companions of a job lie.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::has_extension;
use super::{Job, Plan};
use crate::companion::{Companion, Companions, Kind, NamedCompanions};
use crate::fs::output::Target;
use crate::fs::paths::{are_one_folder, folder_of};
use crate::report::Reporter;
use crate::report::failure::Failure;

impl Job {
    /// Looks up the companions of the input.
    pub fn companions<'a>(&'a self, named: &'a NamedCompanions) -> Companions<'a> {
        match &self.path {
            Some(path) if self.alias.is_none() => named.of(path),
            path => named.of_descriptor(path.as_deref()),
        }
    }

    /// The path that a flag gave for its companion of this kind.
    pub fn named_companion(&self, kind: Kind) -> Option<&Path> {
        self.companions.iter().find(|(named, _)| *named == kind).map(|(_, path)| path.as_path())
    }

    /// Where a companion of the encrypted file at `path` goes.
    pub fn place_of_companion(&self, kind: Kind, path: &Path) -> PathBuf {
        self.named_companion(kind).map_or_else(|| kind.beside(path), Path::to_owned)
    }

    /// Where to look for a companion of the input. A pipe has only the place that a flag gave.
    pub fn places_of_companion(&self, kind: Kind) -> Vec<PathBuf> {
        match (self.named_companion(kind), &self.path) {
            (Some(named), _) => vec![named.to_owned()],
            (None, Some(path)) if self.alias.is_none() => kind.places(path),
            (None, _) => Vec::new(),
        }
    }

    /// The companions that the encrypted file at `path` has now, beside that name or where flags say.
    pub fn companions_of(&self, path: &Path) -> Vec<Companion> {
        let mut places = Kind::ALL.map(|kind| (kind, kind.beside(path))).to_vec();
        places.retain(|place| !self.companions.contains(place));
        Companion::own(path, places.into_iter().chain(self.companions.iter().cloned()))
    }
}

impl Plan {
    /// Takes the value of [`Kind::flag`].
    pub fn name_companion(&mut self, kind: Kind, path: Option<PathBuf>) -> Result<()> {
        match (path, &mut self.jobs[..]) {
            (None, _) => {}
            (Some(_), []) if self.current.len() == 1 => {}
            (Some(path), [job]) if self.current.is_empty() => job.companions.push((kind, path)),
            (Some(_), _) => {
                let (flag, noun) = (kind.flag(), kind.noun());
                return Err(Failure::usage(format!("{flag} names the {noun} of one file")).into());
            }
        }
        Ok(())
    }

    /// Drops the inputs that are companions of the `.aegisx` files that a run in place skips. That is
    /// for a run that would take them from their files, or make companions of companions for ever.
    pub fn skip_own_companions(&mut self, kind: Kind, reporter: &Reporter) {
        let is_own = |job: &Job| {
            let (Some(path), Target::Derived(output)) = (&job.path, &job.target) else {
                return None;
            };
            let (found, file) = Kind::by_name(path)?;
            let is_in_place = || are_one_folder(folder_of(path), folder_of(output));
            Some(
                found == kind
                    && has_extension(&file)
                    && is_in_place()
                    && Companion::lies_with_its_file(path),
            )
        };
        for job in self.jobs.extract_if(.., |job| is_own(job) == Some(true)) {
            reporter.detail(format_args!("{}: skipped: it is part of its file", job.name));
        }
    }
}
