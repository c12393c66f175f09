//! What `verify` and `sign` learn from a parity file.

use anyhow::Result;
use serde::Serialize;

use super::find::{Lack, Own, find};
use super::tags::Tags;
use super::words;
use crate::companion::Kind;
use crate::credentials::Unlocker;
use crate::error::Error;
use crate::file::Loss;
use crate::fs::input::Input;
use crate::parity::{ProtectedFile, Scrub};
use crate::report::Reporter;
use crate::report::failure::{self, Failure, FailureKind};
use crate::select::plan::Job;
use crate::stored::damage::with_recovery_hint;

/// The fields that parity adds to the JSON of `verify`.
#[derive(Default, Serialize)]
pub(crate) struct Findings {
    repairable: Option<bool>,
    /// Only after a scrub.
    #[serde(skip_serializing_if = "Option::is_none")]
    parity: Option<Scrubbed>,
}

impl Findings {
    /// For damage that lies outside what parity covers.
    pub fn rule_out_repair(&mut self) {
        self.repairable = self.repairable.and(Some(false));
    }
}

#[derive(Serialize)]
struct Scrubbed {
    worst_group_damaged: usize,
    worst_group_parity: usize,
    unchecked_bytes: u64,
    needs_renewal: bool,
}

pub(crate) struct Check<'a> {
    pub job: &'a Job,
    pub input: &'a Input,
    pub threads: usize,
    pub reporter: &'a Reporter,
}

impl Check<'_> {
    /// `--no-key`. Without parity it fails, unless `is_checked` says that something else has had a look.
    pub fn with_no_key(
        &self,
        is_checked: bool,
        findings: &mut Findings,
        damaged: &mut Vec<Loss>,
    ) -> Result<()> {
        let protected = match find(self.job, self.input)? {
            Ok(own) => own.protected,
            Err(lack) if is_checked => return self.mention(&lack),
            Err(lack) => {
                return Err(lack.failure(FailureKind::Other, "there is nothing to check it with"));
            }
        };
        if is_checked {
            self.reporter.add_work(self.job.size.unwrap_or(0));
        }
        let scrub = self.scrub(&protected, findings)?;
        damaged.clone_from(&scrub.damaged);
        if !scrub.is_sound() {
            return Err(words::failure(&scrub, protected.header().is_some()).into());
        }
        self.after_sound_scrub(&protected, &scrub)
    }

    /// `--no-key`, for a file that is what was signed. Whatever disagrees then is the parity's fault.
    pub fn after_signature(&self, findings: &mut Findings) -> Result<()> {
        let protected = match find(self.job, self.input) {
            Ok(Ok(own)) => own.protected,
            Ok(Err(lack)) => return self.mention(&lack),
            Err(error) if self.job.named_companion(Kind::Parity).is_some() => return Err(error),
            Err(error) => {
                self.warn(&failure::message(&error));
                return Ok(());
            }
        };
        self.reporter.add_work(self.job.size.unwrap_or(0));
        let scrub = self.scrub(&protected, findings)?;
        if !scrub.damaged.is_empty() || scrub.unchecked_len > 0 {
            findings.repairable = Some(false);
            self.warn(words::SIGNATURE_HOLDS);
            return Ok(());
        }
        if !scrub.is_sound() {
            return Err(words::failure(&scrub, protected.header().is_some()).into());
        }
        self.after_sound_scrub(&protected, &scrub)
    }

    /// A signature of a damaged file would fail once that is repaired.
    pub fn before_signing(&self) -> Result<()> {
        let is_named = self.job.named_companion(Kind::Parity).is_some();
        let protected = match find(self.job, self.input) {
            Ok(Ok(Own { protected, .. })) => protected,
            Ok(Err(lack)) if is_named => return Err(lack.failure(FailureKind::Other, "not signed")),
            Err(error) if is_named => return Err(error),
            Ok(Err(lack)) => return self.mention(&lack),
            Err(error) => {
                self.warn(&failure::message(&error));
                return Ok(());
            }
        };
        self.reporter.add_work(self.job.size.unwrap_or(0));
        let scrub = protected.scrub(self.threads, self.reporter.progress())?;
        // With no header, nothing says that this parity is the file's.
        if protected.header().is_none() || !words::disagrees(&scrub) {
            return Ok(());
        }
        Err(anyhow::Error::from(words::failure(&scrub, true)).context("not signed"))
    }

    fn after_sound_scrub(&self, protected: &ProtectedFile, scrub: &Scrub) -> Result<()> {
        if scrub.headers_differ {
            return Err(with_recovery_hint(Error::HeadersDiffer));
        }
        self.compare_ends(protected)?;
        if scrub.parity_needs_renewal
            && protected.header().is_some_and(|it| protected.parity().has_saved(it).unwrap_or(true))
        {
            self.warn(words::NEEDS_RENEWAL);
        }
        Ok(())
    }

    /// Adds to the `verdict` of the tags. Only damage has the parity read, beyond its two ends.
    /// With `unlocker`, what it would rebuild is held against the tags too.
    pub fn after_tags<T>(
        &self,
        verdict: Result<T>,
        unlocker: Option<&Unlocker>,
        findings: &mut Findings,
    ) -> Result<T> {
        let protected = match find(self.job, self.input) {
            Ok(Ok(own)) => own.protected,
            Ok(Err(lack)) => {
                return verdict.and_then(|passed| self.mention(&lack).map(|()| passed));
            }
            Err(error) => {
                self.warn(&failure::message(&error));
                return verdict;
            }
        };
        match verdict {
            Ok(passed) => {
                findings.repairable = Some(true);
                self.compare_ends(&protected)
                    .unwrap_or_else(|error| self.warn(&failure::message(&error)));
                Ok(passed)
            }
            Err(error) if failure::is_damage(&error) => {
                Err(match self.advice(&protected, unlocker, findings) {
                    Ok(Some(advice)) => Failure::of(error).hint(advice).into(),
                    Ok(None) => error,
                    Err(unreadable) => {
                        self.warn(&format!(
                            "its parity could not be checked: {}",
                            failure::message(&unreadable)
                        ));
                        error
                    }
                })
            }
            Err(error) => Err(error),
        }
    }

    /// Nothing, if the parity has no more to say than the error has.
    fn advice(
        &self,
        protected: &ProtectedFile,
        unlocker: Option<&Unlocker>,
        findings: &mut Findings,
    ) -> Result<Option<String>> {
        self.reporter.add_work(self.job.size.unwrap_or(0));
        let scrub = self.scrub(protected, findings)?;
        let advice = words::advice(&scrub, protected.header().is_some());
        if !words::disagrees(&scrub) {
            findings.repairable = Some(false);
            let unseen = format!(
                "its parity cannot repair that, and may have been made after the damage. {}",
                words::SALVAGE
            );
            return Ok((!scrub.headers_differ).then_some(unseen));
        }
        let Some(unlocker) = unlocker.filter(|_| scrub.is_repairable()) else {
            return Ok(Some(advice));
        };
        findings.repairable = Some(false);
        if !(Tags { unlocker, threads: self.threads, reporter: self.reporter })
            .lost_with_parity(protected)?
            .is_empty()
        {
            return Ok(Some(format!(
                "its parity does not rebuild authentic data. {}",
                words::SALVAGE
            )));
        }
        findings.repairable = Some(true);
        Ok(Some(advice))
    }

    fn scrub(&self, protected: &ProtectedFile, findings: &mut Findings) -> Result<Scrub> {
        let scrub = protected.scrub(self.threads, self.reporter.progress())?;
        let scrubbed = Scrubbed {
            worst_group_damaged: scrub.margin.damaged,
            worst_group_parity: scrub.margin.parity,
            unchecked_bytes: scrub.unchecked_len,
            needs_renewal: scrub.parity_needs_renewal,
        };
        *findings = Findings { repairable: Some(scrub.is_repairable()), parity: Some(scrubbed) };
        Ok(scrub)
    }

    fn compare_ends(&self, protected: &ProtectedFile) -> Result<()> {
        let (parity, Some(header)) = (protected.parity(), protected.header()) else {
            return Ok(());
        };
        if parity.saved_header()?.is_some_and(|saved| saved != *header) {
            self.warn("the header in its parity file differs from its own, and may hold removed slots\nhint: `aegisx protect` brings it up to date");
        } else if !parity.has_saved(header)? {
            self.warn(words::NEEDS_RENEWAL);
        }
        Ok(())
    }

    /// Whoever keeps or names a parity file counts on it.
    fn mention(&self, lack: &Lack) -> Result<()> {
        if self.job.named_companion(Kind::Parity).is_some() {
            return Err(lack.failure(FailureKind::Other, "it is sound, but --parity-file is wrong"));
        }
        if let Lack::Stranger(_) | Lack::Foreign(_) = lack {
            self.warn(&lack.reason());
        }
        Ok(())
    }

    pub fn warn(&self, what: &str) {
        self.reporter.warn(format_args!("{}: {what}", self.job.name));
    }
}
