//! Makes one member out of sight, and names it when it is whole.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, anyhow, bail};

use super::attributes::{self, Applied};
use super::rules::Rules;
use crate::archive::member::{Attributes, KEPT_CHANGING, Kind, Member};
use crate::fs::entry::Entry;
use crate::fs::staging::{Staging, TemporaryName};
use crate::io::Sink;
use crate::report::failure::Failure;
use crate::sys::{self, Access, FileKind, Folder};

/// Blocks are allocated this far ahead of the data, and never by a length that is only claimed.
const RESERVE_STEP: u64 = 64 << 20;
const RESERVE_FROM: u64 = 4 << 20;
/// FAT keeps times in steps of this many seconds.
const COARSEST_TICK: u64 = 2;

pub(super) const IS_PROTECTED: &str = "it would replace the archive, a companion or a credential";

/// Where a member goes, and what it may do to a file that is there.
pub(super) struct Place {
    pub entry: Entry,
    pub may_replace: bool,
    /// Whether anything is likely to be there, so that a look may save the work.
    pub may_be_taken: bool,
    /// Whether the archive keeps other users from reading it.
    pub is_private: bool,
}

impl Place {
    /// Says whether something is there to be replaced.
    fn check(&self, rules: &Rules) -> Result<bool> {
        if !self.may_be_taken && !self.may_replace {
            return Ok(false);
        }
        let occupant = match self.entry.folder().status(self.entry.name()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            occupant => occupant?,
        };
        match occupant.kind {
            FileKind::Folder => bail!("a folder is in its place"),
            _ if occupant.id.is_some()
                && rules.protected.iter().any(|it| it.id() == occupant.id) =>
            {
                bail!(IS_PROTECTED)
            }
            _ if !self.may_replace => Err(already_exists().into()),
            _ => {
                rules.syncs.note_replacement();
                Ok(true)
            }
        }
    }

    /// Creates a link or a FIFO, which one call to `make` completes.
    fn make(&self, rules: &Rules, make: impl FnOnce(&OsStr) -> io::Result<()>) -> Result<()> {
        match self.check(rules)? {
            true => TemporaryName::create(&self.entry, make)?.0.rename(&self.entry, true),
            false => make(self.entry.name()).map_err(|error| explain(error.into())),
        }
    }

    pub fn hard_link(&self, from: &Folder, original: &OsStr, rules: &Rules) -> Result<()> {
        let (folder, name) = (self.entry.folder(), self.entry.name());
        let id = from.status(original)?.id;
        // A rename between two names of one file would leave both.
        if id.is_some() && folder.status(name).is_ok_and(|own| own.id == id) {
            return Ok(());
        }
        self.make(rules, |name| folder.make_hard_link(name, from, original))
    }

    /// Restores a symlink or a FIFO.
    pub fn special(&self, kind: &Kind, attributes: &Attributes, rules: &Rules) -> MemberResult {
        let (folder, name) = (self.entry.folder(), self.entry.name());
        if let Kind::Symlink(target) = kind {
            self.make(rules, |name| folder.make_symlink(name, target, attributes.is_folder_link))?;
            return Ok(attributes::apply_to_symlink(attributes, (folder, name), rules.sets_owners));
        }
        self.make(rules, |name| folder.make_fifo(name))?;
        let fifo = folder.open_file(name)?;
        anyhow::ensure!(sys::status_of(&fifo)?.kind == FileKind::Fifo, "something has replaced it");
        Ok(attributes::apply(attributes, &fifo, rules).result)
    }
}

/// The outer result says whether a member is in place. The inner one says whether it also got all
/// of its attributes.
pub(super) type MemberResult = Result<Result<()>>;

pub(super) struct StagedMember {
    /// This field is dropped before `staging`, since Windows cannot remove an open file.
    pub file: File,
    staging: Staging,
    place: Place,
    replaces: bool,
    /// Whether the file must be synced before it gets its name. [`Self::finish`] decides that.
    pub needs_sync: bool,
    written: u64,
    reserved: u64,
    /// What to report about the file although it is restored.
    flaw: Result<()>,
}

impl StagedMember {
    pub fn create(place: Place, rules: &Rules) -> Result<Self> {
        let replaces = place.check(rules)?;
        let (file, staging) = match Staging::unnamed(&place.entry, Access::Owner) {
            Some(unnamed) => unnamed,
            None => Staging::named(&place.entry, Access::Owner)?,
        };
        // On macOS, an inherited ACL lets people in whatever the mode is. On Windows the ACL is all
        // there is, so only a private member loses it. Nobody can open the file there meanwhile.
        let drops_acl = cfg!(target_os = "macos") || cfg!(windows) && place.is_private;
        if drops_acl && !sys::make_private(&file) {
            rules.were_ignored.store(true, Ordering::Relaxed);
        }
        Ok(Self {
            file,
            staging,
            place,
            replaces,
            needs_sync: true,
            written: 0,
            reserved: 0,
            flaw: Ok(()),
        })
    }

    /// Writes `bytes` at `offset`, in an extent that goes on to `extent_end`.
    pub fn write(&mut self, offset: u64, bytes: &[u8], extent_end: u64) -> Result<()> {
        self.skip_to(offset)?;
        self.written += bytes.len() as u64;
        if self.written > self.reserved && extent_end - offset >= RESERVE_FROM {
            self.reserved = extent_end.min(offset + RESERVE_STEP);
            sys::reserve(&self.file, offset..self.reserved);
        }
        Ok(self.file.put(&[bytes])?)
    }

    fn skip_to(&mut self, offset: u64) -> Result<()> {
        let hole = offset - std::mem::replace(&mut self.written, offset);
        if hole == 0 {
            return Ok(());
        }
        match self.file.set_len(offset) {
            Ok(()) => Ok(self.file.seek(SeekFrom::Start(offset)).map(drop)?),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(error.into()),
            // A cloud mount that streams its uploads has no holes.
            Err(_) => Ok(self.file.put_zeros(hole)?),
        }
    }

    pub fn finish(&mut self, member: &Member, rules: &Rules) -> Result<()> {
        let Member { attributes, len, kept_changing, .. } = member;
        match self.written > *len {
            true => self.file.set_len(*len).context("its filler could not be cut off")?,
            false => self.skip_to(*len)?,
        }
        let Applied { mode, result } = attributes::apply(attributes, &self.file, rules);
        // A file system that has unnamed files also keeps modes and times, and needs no check.
        if self.staging.is_named() && result.is_ok() {
            let kept = sys::status_of(&self.file)?;
            let is_off =
                kept.modified.seconds.abs_diff(attributes.modified.seconds) > COARSEST_TICK;
            if is_off || cfg!(unix) && kept.mode != mode {
                rules.were_ignored.store(true, Ordering::Relaxed);
            }
        }
        self.flaw =
            if *kept_changing { Err(anyhow!("restored, but {KEPT_CHANGING}")) } else { result };
        // Without a sync, a power cut could leave the old file gone and the new one empty.
        self.needs_sync = self.replaces || rules.syncs.is_due(&self.file);
        Ok(())
    }

    /// Syncs it by itself, if it needs a sync, and gives it its name.
    pub fn commit_alone(self) -> MemberResult {
        let sync = if self.replaces { sys::sync_if_possible } else { sys::sync_before_folder };
        self.commit(sync)
    }

    /// Gives the file its name, after calling `sync` if it needs a sync.
    pub fn commit(self, sync: fn(&File) -> io::Result<()>) -> MemberResult {
        if self.needs_sync {
            sync(&self.file).context("could not be synced")?;
        }
        if self.staging.is_named() {
            sys::check_close(&self.file)?;
        }
        self.staging.publish(self.file, &self.place.entry, self.replaces).map_err(explain)?;
        Ok(self.flaw)
    }
}

fn explain(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::AlreadyExists) => already_exists().into(),
        _ => error,
    }
}

fn already_exists() -> Failure {
    Failure::new("already exists").hint("use -f to replace files, or -C to choose another folder")
}
