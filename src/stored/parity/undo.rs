//! Keeps what an unconfirmed repair overwrites, and puts it back for `repair --undo`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::repair::REWRITING;
use super::repair::copy::commit_copy;
use crate::companion::{open_regular, undo};
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::format::Header;
use crate::fs::direct::Bypass;
use crate::fs::input::Input;
use crate::fs::locked::Locked;
use crate::fs::output::{Content, Outputs, Target};
use crate::fs::paths::followed;
use crate::fs::staged::{Durability, Staged, sync_name};
use crate::io::{Sink, Source};
use crate::parity::Undo;
use crate::report::Reporter;
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::show;
use crate::select::plan::Job;
use crate::sys::{self, Access};

/// Has `write` make an undo file for the locked file of `job`, syncs it, and names it. That comes
/// before the change, so that a run which is killed has named it too.
pub(super) fn keep(
    job: &Job,
    file: &File,
    reporter: &Reporter,
    write: impl FnOnce(&mut dyn Sink) -> crate::error::Result<bool>,
) -> Result<()> {
    let path = job.path.as_deref().context("only regular files can be changed")?;
    let kept = store(path, file, write).map_err(|error| {
        Failure::of(
            error.context("left as it is, because what would be overwritten cannot be kept"),
        )
        .hint("-o PATH writes a copy instead, and a repair with a credential keeps nothing")
    })?;
    if let Some(kept) = kept {
        reporter.note(format_args!(
            "{}: no key or signature confirms this change, so what it overwrites is kept in {}\nhint: {} puts that back",
            job.name,
            show(&kept),
            command(&kept, path)
        ));
    }
    Ok(())
}

/// Returns the undo file, unless nothing will be overwritten.
fn store(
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

/// For a file that a credential has shown to be whole.
pub(super) fn discard(job: &Job, reporter: &Reporter) {
    for path in job.path.iter().flat_map(|path| undo::own(path)) {
        match fs::remove_file(&path) {
            Ok(()) => reporter.note(format_args!("{}: removed, as its file is whole", show(&path))),
            Err(error) => reporter.warn(format_args!("{}: not removed: {error}", show(&path))),
        }
    }
}

/// For the damage that a credential has found. An earlier repair may have caused it.
pub(crate) fn suggest(job: &Job, error: anyhow::Error) -> anyhow::Error {
    let Some(path) = job.path.as_deref().filter(|_| failure::is_damage(&error)) else {
        return error;
    };
    let Some(newest) = undo::own(path).pop() else { return error };
    let otherwise = failure::hint(&error).map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
    let command = command(&newest, path);
    let hint =
        format!("a repair with no key has changed it, and {command} takes that back{otherwise}");
    Failure::of(error).hint(hint).into()
}

/// A name that a shell would read as something else gets a placeholder.
fn command(undo: &Path, file: &Path) -> String {
    let word = |path: &Path, placeholder: &str| {
        let is_plain = |c: char| c.is_alphanumeric() || "._-/+".contains(c);
        Some(show(path))
            .filter(|name| name.chars().all(is_plain) && !name.starts_with('-'))
            .unwrap_or_else(|| placeholder.into())
    };
    format!("`aegisx repair --undo {} {}`", word(undo, "UNDO"), word(file, "FILE"))
}

/// `repair --undo`
pub(super) struct Undoing<'a> {
    undo: Undo<'static>,
    name: String,
    reporter: &'a Reporter,
}

impl<'a> Undoing<'a> {
    pub fn open(path: &Path, reporter: &'a Reporter) -> Result<Self> {
        let name = show(path);
        let open = || {
            let file = open_regular(path)?.context("there is no such undo file")?;
            let damaged =
                || Failure::of_kind(FailureKind::Damaged, "is no undo file, or is damaged");
            anyhow::Ok(Undo::open(file)?.ok_or_else(damaged)?)
        };
        Ok(Self { undo: open().context(name.clone())?, name, reporter })
    }

    pub fn in_place(&self, job: &Job) -> Result<()> {
        let locked = Locked::open(job)?;
        let (file, header) = (locked.file(), &self.header_of(locked.file())?);
        keep(job, file, self.reporter, |sink| self.undo.write_inverse(file, header, sink))?;
        if locked.is_writable() {
            locked.change_in_place(|| Ok(self.undo.put_back(file, header)?))?;
        } else {
            let mut staged = locked.stage(Bypass::Never)?;
            self.undo.copy_to(file, header, &mut staged)?;
            for warning in locked.rewrite(staged, &REWRITING)? {
                self.reporter.warn(format_args!("{}: {warning}", job.name));
            }
        }
        self.reporter.note(format_args!("{}: put back what {} holds", job.name, self.name));
        Ok(())
    }

    pub fn to_output(
        &self,
        job: &Job,
        input: &Input,
        outputs: &Outputs,
        target: &Target,
    ) -> Result<()> {
        let file = input.storage().context("an undo file is of no use to a pipe")?;
        let header = self.header_of(file)?;
        let mut output = outputs.open(target, Content::Ciphertext).context(target.name())?;
        output.preserve(job.stamp_for(Some(input)));
        match self.undo.copy_to(file, &header, output.sink()) {
            Err(error @ Error::Write(_)) => return Err(error).context(target.name()),
            copied => copied?,
        }
        commit_copy(job, outputs, output, Some(header.fixed()), self.reporter)
            .context(target.name())
    }

    /// By either copy, since an interrupted undo may have put the damage back into the first.
    fn header_of(&self, file: &File) -> Result<Header> {
        let opened = Source::storage(file).and_then(EncryptedFile::open);
        let opened = opened.or_else(|_| Source::storage(file).and_then(EncryptedFile::recover))?;
        anyhow::ensure!(
            self.undo.is_for(opened.header()),
            "{} belongs to another file, or to an earlier one of this name",
            self.name
        );
        Ok(opened.header().clone())
    }
}
