//! What the parity file adds to the check of a file.

use anyhow::Result;

use super::findings::Findings;
use crate::companion::Kind;
use crate::credentials::CredentialDecryptor;
use crate::error::Error;
use crate::parity::{ProtectedFile, Scrub};
use crate::report::failure::{self, Failure, FailureKind};
use crate::stored::advice::{self, NEEDS_RENEWAL, SALVAGE};
use crate::stored::damage::with_recovery_hint;
use crate::stored::file::StoredFile;
use crate::stored::find_parity::NoParity;

impl StoredFile<'_> {
    /// Checks the file with no key. Without parity it fails, unless `has_other_check` says that a
    /// signature has been looked at too.
    pub fn verify_by_parity(&self, has_other_check: bool, findings: &mut Findings) -> Result<()> {
        let protected = match self.find_parity()? {
            Ok(own) => own.protected,
            Err(missing) if has_other_check => return self.judge_missing_parity(&missing),
            Err(missing) => {
                return Err(
                    missing.failure(FailureKind::Other, "there is nothing to check it with")
                );
            }
        };
        if has_other_check {
            self.add_pass();
        }
        let scrub = self.scrub_and_record(&protected, findings)?;
        findings.lost.clone_from(&scrub.damaged);
        self.judge_scrub(&protected, &scrub)
    }

    /// For a file that is what was signed. If its payload then differs from its parity, that is
    /// the parity's fault.
    pub(super) fn check_parity_of_signed_file(&self, findings: &mut Findings) -> Result<()> {
        let protected = match self.find_parity() {
            Ok(Ok(own)) => own.protected,
            Ok(Err(missing)) => return self.judge_missing_parity(&missing),
            Err(error) if self.parity_is_named() => return Err(error),
            Err(error) => {
                self.warn(failure::message(&error));
                return Ok(());
            }
        };
        self.add_pass();
        let scrub = self.scrub_and_record(&protected, findings)?;
        if !scrub.damaged.is_empty() || scrub.unchecked_len > 0 {
            findings.repairable = Some(false);
            self.warn(advice::SIGNATURE_HOLDS);
            return Ok(());
        }
        self.judge_scrub(&protected, &scrub)
    }

    /// For a file that has passed so far. If the parity under its name is another file's, the file
    /// that had this name is gone.
    fn judge_missing_parity(&self, missing: &NoParity) -> Result<()> {
        let is_own_place = |path| self.companions.places(Kind::Parity).last() == Some(path);
        match missing {
            NoParity::Foreign(path) if !self.parity_is_named() && is_own_place(path) => {
                let hint = "restore the file from another copy. If you know that it is the right one, `aegisx protect -f` makes its parity anew";
                Err(Failure::of_kind(FailureKind::Damaged, missing.reason()).hint(hint).into())
            }
            _ => self.mention_missing_parity(missing),
        }
    }

    fn judge_scrub(&self, protected: &ProtectedFile, scrub: &Scrub) -> Result<()> {
        if !scrub.is_sound() {
            return Err(advice::failure(scrub, protected.header().is_some()).into());
        }
        if scrub.headers_differ {
            return Err(with_recovery_hint(Error::HeadersDiffer));
        }
        self.check_saved_header(protected)?;
        // If the saved header is what needs renewing, that has just been said.
        if scrub.parity_needs_renewal
            && protected.header().is_some_and(|it| protected.parity().has_saved(it).unwrap_or(true))
        {
            self.warn(NEEDS_RENEWAL);
        }
        Ok(())
    }

    /// Adds to the `verdict` of the tags. Unless that is damage, only the two ends of the parity
    /// file are read. With `unlocker`, what the parity would rebuild is checked against the tags.
    pub(super) fn consult_parity(
        &self,
        verdict: Result<()>,
        unlocker: Option<&CredentialDecryptor>,
        findings: &mut Findings,
    ) -> Result<()> {
        let protected = match self.find_parity() {
            Ok(Ok(own)) => own.protected,
            Ok(Err(missing)) => {
                return verdict.and_then(|()| self.judge_missing_parity(&missing));
            }
            Err(error) => {
                self.warn(failure::message(&error));
                return verdict;
            }
        };
        let Err(error) = verdict else {
            findings.repairable = Some(true);
            if let Err(error) = self.check_saved_header(&protected) {
                self.warn(failure::message(&error));
            }
            return Ok(());
        };
        if !failure::is_damage(&error) {
            return Err(error);
        }
        match self.remedy(&protected, unlocker, findings) {
            Ok(Some(remedy)) => Err(Failure::of(error).hint(remedy).into()),
            Ok(None) => Err(error),
            Err(unreadable) => {
                let why = failure::message(&unreadable);
                self.warn(format_args!("its parity could not be checked: {why}"));
                Err(error)
            }
        }
    }

    /// The hint for a damaged file. Nothing, if the parity has no more to say than the error has.
    fn remedy(
        &self,
        protected: &ProtectedFile,
        unlocker: Option<&CredentialDecryptor>,
        findings: &mut Findings,
    ) -> Result<Option<String>> {
        self.add_pass();
        let scrub = self.scrub_and_record(protected, findings)?;
        if !scrub.disagrees() {
            findings.repairable = Some(false);
            let unseen = "its parity cannot repair that, and may have been made after the damage";
            return Ok((!scrub.headers_differ).then(|| format!("{unseen}. {SALVAGE}")));
        }
        if let Some(unlocker) = unlocker.filter(|_| scrub.is_repairable()) {
            findings.repairable = Some(false);
            if !self.lost_with_parity(protected, unlocker)?.is_empty() {
                return Ok(Some(format!("its parity does not rebuild authentic data. {SALVAGE}")));
            }
            findings.repairable = Some(true);
        }
        Ok(Some(advice::remedy(&scrub, protected.header().is_some())))
    }

    fn scrub_and_record(
        &self,
        protected: &ProtectedFile,
        findings: &mut Findings,
    ) -> Result<Scrub> {
        let scrub = self.scrub(protected)?;
        findings.repairable = Some(scrub.is_repairable());
        findings.scrub = Some(scrub.clone());
        Ok(scrub)
    }

    /// Warns unless both ends of the parity file hold the file's present header.
    fn check_saved_header(&self, protected: &ProtectedFile) -> Result<()> {
        let (parity, Some(header)) = (protected.parity(), protected.header()) else {
            return Ok(());
        };
        if parity.saved_header()?.is_some_and(|saved| saved != *header) {
            self.warn("the header in its parity file differs from its own, and may hold removed slots\nhint: `aegisx protect` brings it up to date");
        } else if !parity.has_saved(header)? {
            self.warn(NEEDS_RENEWAL);
        }
        Ok(())
    }
}
