//! Removes the companions of an encrypted file that `--rm` removes.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::companion::{Companion, Companions};
use crate::fs::input::Input;
use crate::fs::paths::{descriptor_behind, folder_of};
use crate::report::names::show;

/// The companions and the undo files of one file. They can be recognised only while that file is
/// there, but must be removed after it.
pub(crate) struct CompanionRemoval {
    companions: Vec<OpenCompanion>,
    undo_files: Vec<PathBuf>,
}

struct OpenCompanion {
    path: PathBuf,
    is_named: bool,
    input: Input,
}

impl CompanionRemoval {
    /// What would be removed, for a dry run.
    pub fn paths(companions: Companions) -> Vec<PathBuf> {
        companions.own().into_iter().map(|it| it.path).chain(undo_files(companions)).collect()
    }

    pub fn prepare(companions: Companions) -> Result<Self> {
        let mut opened = Vec::new();
        for companion in companions.own() {
            if descriptor_behind(&companion.path).is_some() {
                continue;
            }
            let input = Input::open(Some(&companion.path), true).context(show(&companion.path))?;
            // It is looked at again now that it is open, so that only what was recognised is removed.
            if companion.is(&input.file) {
                let is_named = companions.named(companion.kind) == Some(&companion.path);
                opened.push(OpenCompanion { path: companion.path, is_named, input });
            }
        }
        Ok(Self { companions: opened, undo_files: undo_files(companions) })
    }

    /// Call this once the file is removed. `lives_on` says that its data still has another name.
    /// Each folder where something is removed is added to `changed_folders`.
    pub fn carry_out(self, lives_on: bool, changed_folders: &mut Vec<PathBuf>) -> Result<()> {
        remove_undo_files(&self.undo_files, changed_folders)?;
        for OpenCompanion { path, is_named, input } in self.companions {
            // A companion that a flag names may serve another copy of the file, or another name of it.
            let is_needed = Companion::lies_with_its_file(&path) || lives_on && is_named;
            if !is_needed {
                input.remove().context(show(&path))?;
                changed_folders.push(folder_of(&path).to_owned());
            }
        }
        Ok(())
    }
}

/// The undo files of a symlink lie beside its target, which stays, and so they stay too.
fn undo_files(companions: Companions) -> Vec<PathBuf> {
    match companions.file() {
        Some(file) if !file.is_symlink() => companions.undo_files(),
        _ => Vec::new(),
    }
}

fn remove_undo_files(paths: &[PathBuf], changed_folders: &mut Vec<PathBuf>) -> Result<()> {
    for path in paths {
        std::fs::remove_file(path).with_context(|| format!("{}: not removed", show(path)))?;
        changed_folders.push(folder_of(path).to_owned());
    }
    Ok(())
}
