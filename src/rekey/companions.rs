//! Keeps a file's companions in step. Its parity changes first, so that no removed slot outlives
//! the rekey there.

use std::cell::LazyCell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::request::{Mode, Request};
use super::rules::StrayParity;
use crate::companion::{Companion, Kind, fixed_of, undo};
use crate::file::EncryptedFile;
use crate::format::Header;
use crate::fs::direct::Bypass;
use crate::fs::locked::{Locked, Rewriting};
use crate::fs::paths::{folder_of, followed};
use crate::fs::staged::{Durability, Staged};
use crate::io::{Source, Storage};
use crate::parity::Parity;
use crate::report::Reporter;
use crate::report::failure::{self, Failure};
use crate::report::names::show;
use crate::select::plan::Job;
use crate::stored::parity::make::explain_read_back;
use crate::sys;

const PARITY: Rewriting =
    Rewriting { links_keep: "the old slots", if_unsynced: "run the same command again" };

pub(super) struct Companions<'a> {
    parity: Vec<Companion>,
    pub signatures: Vec<Companion>,
    pub stray_parity: Vec<StrayParity>,
    undo_files: Vec<PathBuf>,
    reporter: &'a Reporter,
}

/// Beside the name of the job, beside the target if that is a symlink, and where a flag says.
pub(super) fn places(job: &Job, kind: Kind) -> Vec<PathBuf> {
    let mut places = job.path.as_deref().map(|path| kind.places(path)).unwrap_or_default();
    places.extend(job.named_companion(kind).map(Path::to_owned));
    places
}

impl<'a> Companions<'a> {
    /// A parity file that cannot be opened may well be this file's, and so is an error.
    pub fn of(job: &Job, file: &File, request: &Request, reporter: &'a Reporter) -> Result<Self> {
        let fixed = LazyCell::new(|| fixed_of(file));
        // A companion under the file's own name that does not fit is stale: an earlier version left
        // it, or a run that was cut off. It goes with the payload. One elsewhere may be another file's.
        let is_stale = |Companion { kind, path, .. }: &Companion| {
            let own_name = job.path.as_deref().map(|file| kind.beside(&followed(file)));
            (own_name.as_ref() == Some(path) && !path.is_symlink())
                || (request.force && job.named_companion(*kind) == Some(path))
        };
        let is_own = |companion: &Companion| {
            Some(companion.fixed) == *fixed
                || (request.mode == Mode::Reencrypt && is_stale(companion))
        };

        let signatures = (places(job, Kind::Signature).iter())
            .filter_map(|place| Companion::at(Kind::Signature, place).ok()?.filter(is_own))
            .collect();
        let (mut parity, mut stray_parity) = (Vec::new(), Vec::new());
        for place in places(job, Kind::Parity) {
            let found = Companion::at(Kind::Parity, &place)?;
            // A symlink that leads nowhere may lead to a disk that is not mounted.
            let is_taken = || place.is_file() || (place.is_symlink() && !place.exists());
            match found {
                Some(companion) if is_own(&companion) => parity.push(companion),
                _ if job.named_companion(Kind::Parity) == Some(&place) => {
                    let failure = Failure::new(format!("{} is not its parity file", show(&place)));
                    let hint = "if an interrupted --reencrypt left it, add --force to make it anew";
                    let may_be_stale = found.is_some() && request.mode == Mode::Reencrypt;
                    return Err(if may_be_stale { failure.hint(hint) } else { failure }.into());
                }
                _ if is_taken() => stray_parity
                    .push(StrayParity { name: show(&place), is_readable: found.is_some() }),
                _ => {}
            }
        }
        let undo_files = job.path.as_deref().map(undo::own).unwrap_or_default();
        Ok(Self { parity, signatures, stray_parity, undo_files, reporter })
    }

    /// The most hard links that a parity file has.
    pub fn parity_links(&self) -> u64 {
        let files = self.parity.iter().filter_map(|parity| sys::metadata(&parity.path).ok());
        files.map(|file| sys::link_count(&file)).max().unwrap_or(0)
    }

    pub fn has_parity(&self) -> bool {
        !self.parity.is_empty()
    }

    /// Points to `repair`, if that is the way past `error`.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        if !self.has_parity() || !failure::is_damage(&error) {
            return error;
        }
        let otherwise = failure::hint(&error).map(|hint| format!(". Otherwise, {hint}"));
        let hint = "it has a parity file, so try `aegisx repair` first".to_owned();
        Failure::of(error).hint(hint + &otherwise.unwrap_or_default()).into()
    }

    /// A file that is rewritten leaves its other hard links as they are, and so must its parity.
    pub fn save_header(&self, header: &Header, is_in_place: bool) -> Result<()> {
        self.each_parity(|locked, parity| {
            if parity.has_saved(header)? {
                return locked.sync().map(|()| None);
            }
            // A bad sector would refuse to have a part of it written.
            let ends_are_sound =
                parity.saved_header()?.map(|old| parity.has_saved(&old)).transpose()? == Some(true);
            if is_in_place
                && locked.is_writable()
                && ends_are_sound
                && parity.can_save_in_place(header)
            {
                return locked
                    .change_in_place(|| Ok(parity.save_in_place(header, locked.file())?))
                    .map(|()| None);
            }
            let mut staged = locked.stage(Bypass::Never)?;
            parity.copy_saving(header, &mut staged)?;
            Ok(Some(staged))
        })
    }

    /// For a file that needs no change, though its parity may have missed an earlier one.
    pub fn save_header_of(&self, file: &File) -> Result<()> {
        if !self.has_parity() {
            return Ok(());
        }
        self.save_header(EncryptedFile::open(Source::storage(file)?)?.header(), false)
    }

    /// For a new payload, which is about to take the place of `old`.
    pub fn make_parity_anew(&self, old: &Locked, new: &File, threads: usize) -> Result<()> {
        self.each_parity(|locked, parity| {
            let mut staged = locked.stage(Bypass::Never)?;
            self.reporter.add_work(new.size().unwrap_or(0));
            Parity::write(new, parity.percent(), threads, &mut staged, self.reporter.progress())
                .map_err(explain_read_back)?;
            // A file that will not be replaced after all must keep its parity.
            staged.settle(Durability::Synced)?;
            old.refuse_if_changed()?;
            Ok(Some(staged))
        })
    }

    /// Armor can have no parity, and so its old payload's just goes.
    pub fn remove_parity(&self, old: &Locked) -> Result<()> {
        old.refuse_if_changed()?;
        self.parity.iter().try_for_each(|parity| remove(parity, &followed(&parity.path)))
    }

    /// They hold parts of the old payload, and are of no use once all of that has been authenticated.
    /// The newest goes first, because the search for them stops at a gap in their numbers.
    pub fn remove_undo_files(&self, old: &Locked) -> Result<()> {
        old.refuse_if_changed()?;
        self.undo_files.iter().rev().try_for_each(|path| remove_durably(path))
    }

    pub fn remove_signatures(&self) -> Result<()> {
        self.signatures.iter().try_for_each(|signature| remove(signature, &signature.path))
    }

    /// `change` works in place, or returns a replacement.
    fn each_parity(
        &self,
        change: impl Fn(&Locked, &Parity) -> Result<Option<Staged>>,
    ) -> Result<()> {
        let update = |companion @ Companion { path, .. }: &Companion| {
            let locked = Locked::at(path)?;
            // It has had its turn under another name, or a newer backup's has taken its place.
            if Parity::fixed_in(locked.file())?.is_some_and(|fixed| fixed != companion.fixed) {
                return Ok(());
            }
            let staged = change(&locked, &Parity::open(locked.file())?)?;
            for warning in staged
                .map(|staged| locked.rewrite(staged, &PARITY))
                .transpose()?
                .unwrap_or_default()
            {
                self.reporter.warn(format_args!("{}: {warning}", show(path)));
            }
            anyhow::Ok(())
        };
        self.parity.iter().try_for_each(|companion| {
            update(companion).with_context(|| {
                let name = show(&companion.path);
                format!("not changed, because {name} cannot be brought up to date")
            })
        })
    }
}

/// Removes `path`, unless a newer backup's companion has taken the place of this one.
fn remove(companion: &Companion, path: &Path) -> Result<()> {
    if Companion::at(companion.kind, path)?.is_some_and(|now| now.fixed == companion.fixed) {
        remove_durably(path)?;
    }
    Ok(())
}

fn remove_durably(path: &Path) -> Result<()> {
    (fs::remove_file(path).and_then(|()| sys::sync_folder(folder_of(path))))
        .with_context(|| format!("{} could not be removed", show(path)))
}
