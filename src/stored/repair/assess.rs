//! Finds out what a repair would do to a file, and refuses one that would make the file worse.

use std::io;

use anyhow::{Context, Result};

use super::rules::{self, LostByTags};
use crate::companion::NamedCompanions;
use crate::credentials::CredentialDecryptor;
use crate::file::Loss;
use crate::fs::input::Input;
use crate::fs::locked::{LockedFile, RewriteMessages};
use crate::fs::output::Outputs;
use crate::io::{Source, Storage};
use crate::parity::{ProtectedFile, Scrub};
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::count;
use crate::select::Job;
use crate::select::KeptTimes;
use crate::setup::Setup;
use crate::stored::advice::{self, SALVAGE};
use crate::stored::damage::describe_loss;
use crate::stored::file::StoredFile;
use crate::stored::find_parity::OwnParity;
use crate::stored::local::{LocalFile, regular_path};

pub(super) const REWRITING: RewriteMessages =
    RewriteMessages { links_keep: "the damage", if_unsynced: "run the same command again" };

/// What the repairs of one run share.
pub(super) struct Repairer<'a> {
    pub setup: &'a Setup,
    pub named: &'a NamedCompanions,
    pub unlocker: Option<CredentialDecryptor>,
    pub outputs: Outputs,
    pub may_use_saved_header: bool,
    /// `--preserve`, which also counts for a copy.
    pub preserves: bool,
    pub kept_times: KeptTimes<'a>,
}

impl Repairer<'_> {
    pub fn file<'f>(&'f self, job: &'f Job, input: &'f Input, threads: usize) -> LocalFile<'f> {
        LocalFile::new(job, input, self.named, threads, &self.setup.reporter)
    }

    pub fn lock(&self, job: &Job) -> Result<LockedFile> {
        LockedFile::lock(
            regular_path(job).context("only regular files can be changed")?,
            self.kept_times.covers(job),
        )
    }

    /// Refuses a repair that would lose authentic data. Only a key can tell that.
    pub fn check_tags(&self, file: &LocalFile, protected: &ProtectedFile) -> Result<LostByTags> {
        let Some(unlocker) = &self.unlocker else { return Ok(None) };
        let after = file.stored.lost_with_parity(protected, unlocker)?;
        if after.is_empty() {
            return Ok(Some(after));
        }
        match file.stored.lost_without_parity(&file.input.file, unlocker) {
            Ok(before) if !rules::is_no_worse(&after, &before) => {
                let message = "not repaired, because its parity would undo authentic data";
                let hint = if before.is_empty() {
                    "the data is whole: with the same credential, `aegisx protect -f` makes the parity anew"
                } else {
                    SALVAGE
                };
                Err(Failure::of_kind(FailureKind::Damaged, message).hint(hint).into())
            }
            // A file with no header of its own has nothing to lose.
            Err(error) if !(self.may_use_saved_header && failure::is_damage(&error)) => Err(error),
            _ => Ok(Some(after)),
        }
    }
}

impl StoredFile<'_> {
    pub(super) fn parity_to_repair_with(&self) -> Result<OwnParity> {
        self.find_parity()?.map_err(|missing| {
            let kind = if missing.is_taken() { FailureKind::Damaged } else { FailureKind::Other };
            missing.failure(kind, "not repaired")
        })
    }

    /// Fails for a file that has lost both headers, since nothing shows that the parity is its own.
    pub(super) fn scrub_to_repair(&self, protected: &ProtectedFile) -> Result<Scrub> {
        let scrub = self.scrub(protected)?;
        match protected.header() {
            Some(_) => Ok(scrub),
            None => Err(advice::failure(&scrub, false).into()),
        }
    }

    /// With no key, a signature is the only second opinion. Parity that was made of a damaged copy
    /// would put that damage into a sound one. A signature that agrees confirms nothing, since it may
    /// have been made of the same damaged copy.
    pub(super) fn refuse_if_signature_objects(
        &self,
        protected: &ProtectedFile,
        scrub: &Scrub,
    ) -> Result<()> {
        let stated = self.stated_digests(protected.header().map(|header| header.fixed()));
        if stated.is_empty() || scrub.damaged.is_empty() {
            return Ok(());
        }
        let digest = if scrub.is_repairable() {
            let len = match self.store.storage().filter(|_| scrub.extra_len > 0) {
                Some(stored) => stored.size()?.saturating_sub(scrub.extra_len),
                None => protected.size()?,
            };
            let digest = self.digest_of(Source::storage(&Prefix { of: protected, len }));
            protected.forget_rebuilt();
            match digest {
                Err(error) if !error.is_damage() => return Err(error.into()),
                digest => digest,
            }
        } else {
            self.digest_of(self.source())
        };
        let is_as_signed = digest.is_ok_and(|digest| stated.contains(&digest));
        if rules::signature_objects(scrub, is_as_signed) {
            let message = "not repaired, because its parity and its signature disagree";
            let hint = "either may have been made of a damaged copy, so keep both, and give `aegisx repair` a credential to decide with";
            return Err(Failure::of_kind(FailureKind::Damaged, message).hint(hint).into());
        }
        Ok(())
    }

    /// Lists the data that is still damaged after a repair, and returns the error for that.
    pub(super) fn shortfall(&self, scrub: &Scrub, lost: &LostByTags) -> anyhow::Error {
        let rest = rules::still_lost(scrub, lost);
        if rest.is_empty() {
            return advice::failure(scrub, true).into();
        }
        self.list_beyond_repair(rest);
        let why = match (scrub.beyond_repair.is_empty(), lost) {
            (false, _) => advice::margin(scrub),
            (true, Some(_)) => "its parity does not rebuild authentic data there".into(),
            (true, None) => "its parity does not rebuild what its checksums say".into(),
        };
        let message = format!(
            "repaired as far as it can be, with {} left: {why}",
            count(rest.len() as u64, "range")
        );
        let hint = if scrub.is_displaced { advice::MOVED } else { SALVAGE };
        Failure::of_kind(FailureKind::Damaged, message).hint(hint).into()
    }

    pub(super) fn list_beyond_repair(&self, losses: &[Loss]) {
        for loss in losses {
            self.reporter.always(format_args!(
                "{}: beyond repair: {}",
                self.name,
                describe_loss(loss)
            ));
        }
    }
}

/// Says that the file of `job` is repaired, if the scrub from `before` had found anything to mend.
pub(super) fn announce(job: &Job, before: &Scrub, setup: &Setup) {
    if rules::needs_writes(before) {
        setup.reporter.note(format_args!("{}: repaired: {}", job.name, advice::margin(before)));
    }
}

/// A file without the extra bytes after its end.
struct Prefix<'a> {
    of: &'a (dyn Storage + Sync),
    len: u64,
}

impl Storage for Prefix<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64);
        self.of.read_at(&mut buffer[..len as usize], offset)
    }
}
