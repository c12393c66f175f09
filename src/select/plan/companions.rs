//! Where the companions of a job lie.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Job, Plan};
use crate::companion::{Companion, Companions, Kind, NamedCompanions};
use crate::report::failure::Failure;

impl Job {
    /// Looks up the companions of the input.
    pub fn companions<'a>(&'a self, named: &'a NamedCompanions) -> Companions<'a> {
        match &self.path {
            Some(path) if self.descriptor_name.is_none() => named.of(path),
            path => named.of_descriptor(path.as_deref()),
        }
    }

    /// The path that a flag gave for its companion of this kind.
    pub fn named_companion(&self, kind: Kind) -> Option<&Path> {
        self.legacy.1.iter().find(|(named, _)| *named == kind).map(|(_, path)| path.as_path())
    }

    /// Where a companion of the encrypted file at `path` goes.
    pub fn place_of_companion(&self, kind: Kind, path: &Path) -> PathBuf {
        self.named_companion(kind).map_or_else(|| kind.beside(path), Path::to_owned)
    }

    /// Where to look for a companion of the input. A pipe has only the place that a flag gave.
    pub fn places_of_companion(&self, kind: Kind) -> Vec<PathBuf> {
        match (self.named_companion(kind), &self.path) {
            (Some(named), _) => vec![named.to_owned()],
            (None, Some(path)) if self.descriptor_name.is_none() => kind.places(path),
            (None, _) => Vec::new(),
        }
    }

    /// The companions that the encrypted file at `path` has now, beside that name or where flags say.
    pub fn companions_of(&self, path: &Path) -> Vec<Companion> {
        let mut places = Kind::ALL.map(|kind| (kind, kind.beside(path))).to_vec();
        places.retain(|place| !self.legacy.1.contains(place));
        Companion::own(path, places.into_iter().chain(self.legacy.1.iter().cloned()))
    }
}

impl Plan {
    /// Takes the value of [`Kind::flag`].
    pub fn name_companion(&mut self, kind: Kind, path: Option<PathBuf>) -> Result<()> {
        match (path, &mut self.jobs[..]) {
            (None, _) => {}
            (Some(path), [job]) => job.legacy.1.push((kind, path)),
            (Some(_), _) => {
                let (flag, noun) = (kind.flag(), kind.noun());
                return Err(Failure::usage(format!("{flag} names the {noun} of one file")).into());
            }
        }
        Ok(())
    }
}
