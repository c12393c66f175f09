//! The companions of a file that is being rekeyed, and each step that changes them.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::waiting_signature;
use crate::companion::{Companion, Companions, Kind, NamedCompanions, fixed_of};
use crate::file::EncryptedFile;
use crate::format::Header;
use crate::fs::direct::DirectIo;
use crate::fs::entry::Entry;
use crate::fs::locked::{LockedFile, RewriteMessages};
use crate::fs::paths::{folder_of, followed};
use crate::fs::staged::{Durability, Staged};
use crate::io::{Source, Storage};
use crate::parity::Parity;
use crate::report::failure::{self, Failure};
use crate::report::names::show;
use crate::setup::Setup;
use crate::stored::staging::explain_read_back;
use crate::sys;

const PARITY: RewriteMessages =
    RewriteMessages { links_keep: "the old slots", if_unsynced: "run the same command again" };

/// How the files of a run are changed.
#[derive(Clone, Copy)]
pub(crate) struct FileOptions<'a> {
    pub companions: &'a NamedCompanions,
    /// Whether the file is encrypted anew, and not just given another header.
    pub replaces_payload: bool,
    /// Whether a companion that a flag names is replaced even if it does not fit the file.
    pub force: bool,
    /// Whether the file keeps its modification time.
    pub preserve: bool,
    pub setup: &'a Setup,
}

/// A file that lies where the parity would, and cannot be brought up to date.
#[derive(Clone, Debug)]
pub(crate) struct StrayParity {
    pub name: String,
    /// If so, it is the parity of another file, or of an earlier version of this one.
    pub is_readable: bool,
}

/// All the companions of a file that is about to be rekeyed.
pub(super) struct CompanionUpdate<'a> {
    parity: Vec<Companion>,
    signatures: Vec<Companion>,
    pub stray_parity: Vec<StrayParity>,
    undo_files: Vec<PathBuf>,
    setup: &'a Setup,
}

impl<'a> CompanionUpdate<'a> {
    /// A parity file that cannot be opened may well be this file's, and so is an error.
    pub fn of(companions: Companions, file: &File, options: FileOptions<'a>) -> Result<Self> {
        let is_own = |companion: &Companion| is_own(companion, companions, fixed_of(file), options);
        let signatures = signatures_of(companions, file, options);
        let (mut parity, mut stray_parity) = (Vec::new(), Vec::new());
        for place in companions.all_places(Kind::Parity) {
            let found = Companion::at(Kind::Parity, &place)?;
            // A symlink that leads nowhere may lead to a disk that is not mounted.
            let is_taken = || place.is_file() || (place.is_symlink() && !place.exists());
            match found {
                Some(companion) if is_own(&companion) => parity.push(companion),
                _ if companions.named(Kind::Parity) == Some(&place) => {
                    let failure = Failure::new(format!("{} is not its parity file", show(&place)));
                    let hint = "if an interrupted --reencrypt left it, add --force to make it anew";
                    let may_be_stale = found.is_some() && options.replaces_payload;
                    return Err(if may_be_stale { failure.hint(hint) } else { failure }.into());
                }
                _ if is_taken() => stray_parity
                    .push(StrayParity { name: show(&place), is_readable: found.is_some() }),
                _ => {}
            }
        }
        let undo_files = companions.undo_files();
        Ok(Self { parity, signatures, stray_parity, undo_files, setup: options.setup })
    }

    /// The most hard links that a parity file has.
    pub fn parity_links(&self) -> u64 {
        let files = self.parity.iter().filter_map(|parity| sys::metadata(&parity.path).ok());
        files.map(|file| sys::link_count(&file)).max().unwrap_or(0)
    }

    pub fn has_parity(&self) -> bool {
        !self.parity.is_empty()
    }

    pub fn has_undo_files(&self) -> bool {
        !self.undo_files.is_empty()
    }

    pub fn has_signature(&self) -> bool {
        !self.signatures.is_empty()
    }

    /// Leaves the `signature` of a new payload waiting beside each old signature, for
    /// [`waiting_signature::settle`].
    pub fn stage_signature(&self, signature: &[u8]) -> Result<()> {
        self.signatures.iter().try_for_each(|old| waiting_signature::write(&old.path, signature))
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

    /// Has each parity file save the file's new `header`. `is_in_place` says how the file changes: one
    /// that is rewritten leaves its other hard links as they are, and so must its parity.
    pub fn save_header(&self, file: &LockedFile, header: &Header, is_in_place: bool) -> Result<()> {
        self.each_parity(file, |locked, parity| {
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
            let mut staged = locked.stage(DirectIo::Never)?;
            parity.copy_saving(header, &mut staged)?;
            Ok(Some(staged))
        })
    }

    /// The same for a file that needs no change, since its parity may have missed an earlier one.
    pub fn save_header_of(&self, file: &LockedFile) -> Result<()> {
        if !self.has_parity() {
            return Ok(());
        }
        self.save_header(file, EncryptedFile::open(Source::storage(file.file())?)?.header(), false)
    }

    /// Replaces each parity file with parity for `new`, which is about to take the place of `old`.
    pub fn make_parity_anew(&self, old: &LockedFile, new: &File) -> Result<()> {
        self.each_parity(old, |locked, parity| {
            let mut staged = locked.stage(DirectIo::Never)?;
            self.setup.reporter.add_work(new.size().unwrap_or(0));
            Parity::write(
                new,
                parity.percent(),
                self.setup.threads,
                &mut staged,
                self.setup.reporter.progress(),
            )
            .map_err(explain_read_back)?;
            Ok(Some(staged))
        })
    }

    /// For a file that becomes armor, which can have no parity.
    pub fn remove_parity(&self, old: &LockedFile) -> Result<()> {
        let _name_lock = old.lock_name()?;
        self.parity.iter().try_for_each(|parity| remove(parity, &followed(&parity.path)))
    }

    /// Undo files hold parts of the old payload, and are of no use once all of it has authenticated.
    /// The newest goes first, because the search for them stops at a gap in their numbers.
    pub fn remove_undo_files(&self, old: &LockedFile) -> Result<()> {
        old.refuse_if_changed()?;
        self.undo_files.iter().rev().try_for_each(|path| remove_durably(path))
    }

    /// Locks each parity file of `file` for `change`, which works in place or returns a replacement.
    fn each_parity(
        &self,
        file: &LockedFile,
        change: impl Fn(&LockedFile, &Parity) -> Result<Option<Staged>>,
    ) -> Result<()> {
        let update = |companion @ Companion { path, .. }: &Companion| {
            let locked = LockedFile::lock(path, false)?;
            // It was changed already under another name, or a newer backup's parity has replaced it.
            if Parity::fixed_in(locked.file())?.is_some_and(|fixed| fixed != companion.fixed) {
                return Ok(());
            }
            let staged = change(&locked, &Parity::open(locked.file())?)?;
            let Some(staged) = staged else { return Ok(()) };
            // A newer backup may have replaced the file during the long work, and then keeps its parity.
            staged.settle(Durability::Synced)?;
            let _name_lock = file.lock_name()?;
            for warning in locked.rewrite(staged, &PARITY)? {
                self.setup.reporter.warn(format_args!("{}: {warning}", show(path)));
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

/// The signatures that go with `file`. One that cannot be read is taken for a stranger.
pub(super) fn signatures_of(
    companions: Companions,
    file: &File,
    options: FileOptions,
) -> Vec<Companion> {
    let places = companions.all_places(Kind::Signature);
    let found = places.iter().filter_map(|place| Companion::at(Kind::Signature, place).ok()?);
    found.filter(|signature| is_own(signature, companions, fixed_of(file), options)).collect()
}

/// Whether `companion` is to change together with the file that has this `fixed`.
fn is_own(
    companion: &Companion,
    companions: Companions,
    fixed: Option<[u8; 32]>,
    options: FileOptions,
) -> bool {
    // A companion under the file's own name that does not fit is stale: an earlier version left it,
    // or a run that was cut off. It goes when the payload does. One elsewhere may be another file's.
    let Companion { kind, path, .. } = companion;
    let is_stale = || {
        let own_name = companions.file().map(|file| kind.beside(&followed(file)));
        (own_name.as_ref() == Some(path) && !path.is_symlink())
            || (options.force && companions.named(*kind) == Some(path))
    };
    Some(companion.fixed) == fixed || (options.replaces_payload && is_stale())
}

/// Removes `path`, unless a newer backup's companion has taken the place of this one.
pub(super) fn remove(companion: &Companion, path: &Path) -> Result<()> {
    if companion.is_still_at(path)? {
        remove_durably(path)?;
    }
    Ok(())
}

fn remove_durably(path: &Path) -> Result<()> {
    (Entry::at(path).remove().and_then(|()| sys::sync_folder(folder_of(path))))
        .with_context(|| format!("{} could not be removed", show(path)))
}
