//! Where the companions of one encrypted file are looked for, and where new ones go.

use std::path::{Path, PathBuf};

use super::kind::Kind;
use super::recognise::Companion;
use super::undo;
use crate::report::failure::Failure;

/// The paths that `--parity-file` and `--signature` give.
#[derive(Clone, Debug, Default)]
pub(crate) struct NamedCompanions {
    pub parity: Option<PathBuf>,
    pub signature: Option<PathBuf>,
}

static NONE_NAMED: NamedCompanions = NamedCompanions { parity: None, signature: None };

impl NamedCompanions {
    pub fn get(&self, kind: Kind) -> Option<&Path> {
        if kind == Kind::Parity { self.parity.as_deref() } else { self.signature.as_deref() }
    }

    /// Refuses a run on any number of files but one, if a companion is named.
    pub fn check_file_count(&self, files: usize) -> Result<(), Failure> {
        let named = Kind::ALL.into_iter().find(|&kind| self.get(kind).is_some());
        match named.filter(|_| files != 1) {
            Some(kind) => Err(Failure::usage(format!(
                "{} names the {} of one file",
                kind.flag(),
                kind.noun()
            ))),
            None => Ok(()),
        }
    }

    /// The companions of the encrypted file at `path`.
    pub fn of<'a>(&'a self, path: &'a Path) -> Companions<'a> {
        Companions { file: Some(path), is_descriptor: false, named: self }
    }

    /// The companions of a pipe or of another open descriptor, which may have a `path` such as
    /// /dev/fd/3.
    pub fn of_descriptor<'a>(&'a self, path: Option<&'a Path>) -> Companions<'a> {
        Companions { file: path, is_descriptor: true, named: self }
    }
}

/// Looks up the companions of one encrypted file. Making one touches no file.
#[derive(Clone, Copy)]
pub(crate) struct Companions<'a> {
    file: Option<&'a Path>,
    is_descriptor: bool,
    named: &'a NamedCompanions,
}

impl<'a> Companions<'a> {
    /// The companions of the encrypted file at `path`, in a run that names none.
    pub fn beside(path: &'a Path) -> Self {
        NONE_NAMED.of(path)
    }

    /// The path of the encrypted file.
    pub fn file(self) -> Option<&'a Path> {
        self.file
    }

    /// The same, unless it only names a descriptor, and so says nothing about where the file lies.
    pub fn file_by_name(self) -> Option<&'a Path> {
        self.file.filter(|_| !self.is_descriptor)
    }

    /// The path that a flag gave for this kind.
    pub fn named(self, kind: Kind) -> Option<&'a Path> {
        self.named.get(kind)
    }

    /// Where a new companion goes: where a flag says, or else beside the file's name.
    pub fn place(self, kind: Kind) -> Option<PathBuf> {
        let beside = || self.file.filter(|_| !self.is_descriptor).map(|file| kind.beside(file));
        self.named(kind).map(Path::to_owned).or_else(beside)
    }

    /// Where a reader looks: only where a flag says, or else beside the file's name and then, if
    /// that is a symlink, beside its target.
    pub fn places(self, kind: Kind) -> Vec<PathBuf> {
        match (self.named(kind), self.file) {
            (Some(named), _) => vec![named.to_owned()],
            (None, Some(file)) if !self.is_descriptor => kind.places(file),
            (None, _) => Vec::new(),
        }
    }

    /// Every place that may hold a companion, whatever the flags say. This is for a command that
    /// must not overlook one.
    pub fn all_places(self, kind: Kind) -> Vec<PathBuf> {
        let mut places = self.file.map(|file| kind.places(file)).unwrap_or_default();
        places.extend(self.named(kind).map(Path::to_owned));
        places
    }

    /// The parity files and signatures that belong to the file, beside its name or where flags say.
    /// Those beside the target of a symlink are left out, as they stay when the link goes.
    pub fn own(self) -> Vec<Companion> {
        let Some(file) = self.file else { return Vec::new() };
        let beside = Kind::ALL.map(|kind| (kind, kind.beside(file)));
        let beside = beside.into_iter().filter(|(kind, place)| self.named(*kind) != Some(place));
        let named = Kind::ALL.into_iter().filter_map(|kind| Some((kind, self.named(kind)?.into())));
        Companion::own(file, beside.chain(named))
    }

    /// The undo files that belong to the file, oldest first.
    pub fn undo_files(self) -> Vec<PathBuf> {
        self.file.map(undo::own).unwrap_or_default()
    }
}
