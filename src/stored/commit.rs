//! Makes the sets that `fs` commits: a new file, its new companions, and the stale ones to remove.
//!
//! The companions of a file that is replaced must not stay. Old parity would let a key that no longer
//! opens the file rebuild a small payload.

use std::path::Path;

use anyhow::Result;

use super::orphans::{companions_beside, orphans, stale};
use crate::companion::{Companions, NamedCompanions};
use crate::fs::output::{Output, OutputSet, Outputs, StaleFile, Target};

/// A finished output with its finished companions.
pub(crate) struct FileSet {
    pub file: Output,
    companions: Vec<Output>,
    is_encrypted: bool,
    /// What to remove if the file replaces none.
    orphans: Vec<StaleFile>,
}

impl FileSet {
    /// Plaintext, which has no companions.
    pub fn alone(file: Output) -> Self {
        Self { file, companions: Vec::new(), is_encrypted: false, orphans: Vec::new() }
    }

    pub(super) fn encrypted(
        file: Output,
        companions: Vec<Output>,
        orphans: Vec<StaleFile>,
    ) -> Self {
        Self { file, companions, is_encrypted: true, orphans }
    }

    /// How many files it holds open.
    pub fn output_count(&self) -> usize {
        1 + self.companions.len()
    }

    /// The set to commit, for a file that was opened at `target`.
    pub fn into_output_set<'a>(
        self,
        target: &'a Target,
        named: &'a NamedCompanions,
    ) -> OutputSet<'a> {
        let is_encrypted = self.is_encrypted;
        OutputSet::new(self.file, self.companions)
            .removing_if_new(self.orphans)
            .removing(move |replaced| stale_files(replaced, named, target, is_encrypted))
    }
}

/// The set to commit for a repaired copy of the file that has `fixed`. If the copy replaces that
/// same file, the companions there stay.
pub(super) fn set_of_copy<'a>(
    copy: Output,
    fixed: Option<[u8; 32]>,
    named: &'a NamedCompanions,
    outputs: &Outputs,
) -> Result<OutputSet<'a>> {
    let orphans = orphans(&copy, outputs, |old| Some(old.fixed) == fixed)?;
    Ok(OutputSet::from(copy).removing_if_new(orphans).removing(move |replaced| {
        let companions = named.of(replaced).own().into_iter();
        companions.filter(|old| Some(old.fixed) != fixed).map(stale).collect()
    }))
}

/// All that goes with the file that is about to be `replaced`.
fn stale_files(
    replaced: &Path,
    named: &NamedCompanions,
    target: &Target,
    is_encrypted: bool,
) -> Vec<StaleFile> {
    let mut companions = named.of(replaced).own();
    if let Target::Named(link) = target
        && link != replaced
    {
        companions.extend(Companions::beside(link).own());
    }
    // A run that was killed may have left the companions of a still earlier payload.
    for old in if is_encrypted { companions_beside(replaced) } else { Vec::new() } {
        if !companions.iter().any(|known| known.path == old.path) {
            companions.push(old);
        }
    }
    let undo_files = named.of(replaced).undo_files().into_iter();
    let undo_files = undo_files.map(|path| StaleFile { path, noun: None });
    companions.into_iter().map(stale).chain(undo_files).collect()
}
