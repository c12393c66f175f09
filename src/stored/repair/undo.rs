//! Keeps what a repair with no key overwrites, and puts that back for `repair --undo`.

use std::fs::{self, File};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::assess::{REWRITING, Repairer};
use super::copy::blame_writes;
use crate::companion::{Companions, either_header, open_regular, undo};
use crate::format::Header;
use crate::fs::direct::DirectIo;
use crate::fs::input::Input;
use crate::fs::output::Target;
use crate::fs::paths::followed;
use crate::fs::staged::{Durability, Staged, sync_name};
use crate::io::{Sink, StorageExt};
use crate::parity::Undo;
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::show;
use crate::select::Job;
use crate::sys::{self, Access};

/// The undo file that `--undo` names.
pub(super) struct UndoFile {
    undo: Undo<'static>,
    name: String,
}

impl UndoFile {
    pub fn open(path: &Path) -> Result<Self> {
        let name = show(path);
        let open = || {
            let file = open_regular(path)?.context("there is no such undo file")?;
            let damaged =
                || Failure::of_kind(FailureKind::Damaged, "is no undo file, or is damaged");
            anyhow::Ok(Undo::open(file)?.ok_or_else(damaged)?)
        };
        Ok(Self { undo: open().context(name.clone())?, name })
    }

    /// The header of `file`, if this undo file is for that file. Either copy will do, since an
    /// interrupted undo may have put the damage back into the first.
    fn header_of(&self, file: &File) -> Result<Header> {
        let header = either_header(file)?;
        anyhow::ensure!(
            self.undo.is_for(&header),
            "{} belongs to another file, or to an earlier one of this name",
            self.name
        );
        Ok(header)
    }
}

impl Repairer<'_> {
    pub(super) fn undo_in_place(&self, job: &Job, undo_file: &UndoFile) -> Result<()> {
        let (UndoFile { undo, name }, reporter) = (undo_file, &self.setup.reporter);
        let locked = self.lock(job)?;
        let (file, header) = (locked.file(), &undo_file.header_of(locked.file())?);
        // No key confirms an undo either, so it gets an undo file of its own.
        self.keep_undo_file(job, file, |sink| undo.write_inverse(file, header, sink))?;
        if locked.is_writable() {
            locked.change_in_place(|| Ok(undo.put_back(file, header)?))?;
        } else {
            let mut staged = locked.stage(DirectIo::Never)?;
            undo.copy_to(file, header, &mut staged)?;
            for warning in locked.rewrite(staged, &REWRITING)? {
                reporter.warn(format_args!("{}: {warning}", job.name));
            }
        }
        reporter.note(format_args!("{}: put back what {name} holds", job.name));
        Ok(())
    }

    pub(super) fn undo_into(
        &self,
        job: &Job,
        input: &Input,
        undo_file: &UndoFile,
        target: &Target,
    ) -> Result<()> {
        let file = input.storage().context("an undo file is of no use to a pipe")?;
        let header = undo_file.header_of(file)?;
        let mut output = self.open_copy(job, input, target)?;
        self.spare_copy_on_disk(&output, Some(header.fixed()), target)?;
        blame_writes(undo_file.undo.copy_to(file, &header, output.sink()), target)?;
        self.commit_copy(output, Some(header.fixed()), target)
    }

    /// Has `write` make an undo file for the locked `file`, syncs it, and tells the user its name.
    /// All that comes before the change, so that a run which is killed has named it too.
    pub(super) fn keep_undo_file(
        &self,
        job: &Job,
        file: &File,
        write: impl FnOnce(&mut dyn Sink) -> crate::error::Result<bool>,
    ) -> Result<()> {
        let path = job.path.as_deref().context("only regular files can be changed")?;
        let kept = write_undo_file(path, file, write).map_err(|error| {
            Failure::of(
                error.context("left as it is, because what would be overwritten cannot be kept"),
            )
            .hint("-o PATH writes a copy instead, and a repair with a credential keeps nothing")
        })?;
        if let Some(kept) = kept {
            self.setup.reporter.warn(format_args!(
            "{}: no key confirms this change, so what it overwrites is kept in {}\nhint: {} puts that back",
            job.name,
            show(&kept),
            command(&kept, path)
        ));
        }
        Ok(())
    }

    /// Removes the undo files of a file that a key has shown to be whole.
    pub(super) fn discard_undo_files(&self, job: &Job) {
        let reporter = &self.setup.reporter;
        for path in job.companions(self.named).undo_files() {
            match fs::remove_file(&path) {
                Ok(()) => {
                    reporter.note(format_args!("{}: removed, as its file is whole", show(&path)))
                }
                Err(error) => reporter.warn(format_args!("{}: not removed: {error}", show(&path))),
            }
        }
    }
}

/// Returns the path of the undo file, unless `write` says that nothing will be overwritten.
fn write_undo_file(
    path: &Path,
    file: &File,
    write: impl FnOnce(&mut dyn Sink) -> crate::error::Result<bool>,
) -> Result<Option<PathBuf>> {
    let (earlier, place) = undo::places(path);
    let name = || show(&place);
    let mut staged = Staged::create(&place, Access::Owner).with_context(name)?;
    sys::copy_access(&sys::metadata_of(file)?, &followed(path), staged.file())
        .with_context(name)?;
    if !write(&mut staged).with_context(name)? {
        return Ok(None);
    }
    // The undo file of an interrupted repair also serves for the rest of that repair.
    let covers = |old: &PathBuf| {
        let old = Undo::open(open_regular(old).ok()??).ok()??;
        old.covers(&Undo::open(staged.file()).ok()??).ok()
    };
    let kept = match earlier.into_iter().rfind(|old| covers(old) == Some(true)) {
        Some(old) => old,
        None => {
            staged.settle(Durability::Synced).with_context(name)?;
            staged.take_name(false).with_context(name)?;
            place
        }
    };
    sync_name(&kept).with_context(|| show(&kept))?;
    Ok(Some(kept))
}

/// Adds a hint to the damage that a key has found, if an earlier repair may have caused it.
pub(in crate::stored) fn suggest_undo(
    companions: Companions,
    error: anyhow::Error,
) -> anyhow::Error {
    let Some(path) = companions.file().filter(|_| failure::is_damage(&error)) else {
        return error;
    };
    let Some(newest) = companions.undo_files().pop() else { return error };
    let otherwise = failure::hint(&error).map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
    let command = command(&newest, path);
    let hint =
        format!("a repair with no key has changed it, and {command} takes that back{otherwise}");
    Failure::of(error).hint(hint).into()
}

/// The command that applies `undo`. A name that a shell would read as something else gets a placeholder.
fn command(undo: &Path, file: &Path) -> String {
    let word = |path: &Path, placeholder: &str| {
        let is_plain = |c: char| c.is_alphanumeric() || "._-/+".contains(c);
        Some(show(path))
            .filter(|name| name.chars().all(is_plain) && !name.starts_with('-'))
            .unwrap_or_else(|| placeholder.into())
    };
    format!("`aegisx repair --undo {} {}`", word(undo, "UNDO"), word(file, "FILE"))
}

/// The undo files that hold any slot of `header`, which a rekey cannot remove from them. An undo
/// file leaves out the intact bytes of a header, but not those of one that had moved.
pub(crate) fn undo_files_with_slots(companions: Companions, header: &Header) -> Vec<PathBuf> {
    // It looks for parts of each wrapped key, since the bytes that happened to match are left out.
    let parts: Vec<_> =
        header.slots().iter().flat_map(|slot| slot.wrapped_key.chunks_exact(8)).collect();
    let holds_slot = |path: &Path| {
        let file = open_regular(path).ok()??;
        let found = file.find_each(0..file.end().ok()?, &parts, |_, _| Ok(ControlFlow::Break(())));
        Some(found.ok()?.is_some())
    };
    companions.undo_files().into_iter().filter(|path| holds_slot(path).unwrap_or(true)).collect()
}
