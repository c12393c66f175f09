//! Verifies one file by its tags or by its signature, and brings in what its parity says.

use anyhow::Result;

use super::findings::Findings;
use crate::companion::Kind;
use crate::credentials::CredentialDecryptor;
use crate::error::Error;
use crate::file::{EncryptedFile, Salvaged};
use crate::report::failure::{self, Failure, FailureKind};
use crate::stored::damage::with_recovery_hint;
use crate::stored::file::{ReadOptions, StoredFile};
use crate::stored::repair::suggest_undo;
use crate::stored::salvage::recover;
use crate::stored::signatures::SignatureHealth;
use crate::stored::trust::Trust;

/// How a file is checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// With a key: every segment.
    Whole,
    /// With a key: only both headers and the last segment.
    Ends,
    /// With no key: against the parity, and against the signature if a signer is required.
    Companions,
}

impl StoredFile<'_> {
    /// A damaged signature fails the file, which is still checked in every other way.
    pub fn verify(
        mut self,
        options: &ReadOptions,
        depth: Depth,
        findings: &mut Findings,
    ) -> Result<()> {
        let SignatureHealth { damage, loss, doubts } = self.signature_health();
        // If a signer is required, a loss or a doubt becomes an error when its claim is read.
        let damage = damage.or(loss.filter(|_| options.trust.is_none()));
        doubts.iter().filter(|_| options.trust.is_none()).for_each(|doubt| self.warn(doubt));
        let trust = options.trust.as_ref().filter(|_| damage.is_none());
        let verdict = match depth {
            Depth::Companions if damage.is_some() => self.verify_by_parity(true, findings),
            Depth::Companions => self.verify_by_companions(trust, findings),
            Depth::Whole | Depth::Ends => {
                let verdict = self.verify_by_tags(&options.unlocker, trust, depth, findings);
                let unlocker = (depth == Depth::Whole).then_some(&options.unlocker);
                self.consult_parity(verdict, unlocker, findings)
                    .map_err(|error| suggest_undo(self.companions, error))
            }
        };
        let Some(damage) = damage else {
            findings.claim = self.claim.take().filter(|_| verdict.is_ok());
            return verdict;
        };
        if verdict.is_err() {
            self.warn(damage);
            return verdict;
        }
        // Parity does not cover the signature.
        findings.repairable = findings.repairable.and(Some(false));
        Err(damage.into())
    }

    fn verify_by_companions(&self, trust: Option<&Trust>, findings: &mut Findings) -> Result<()> {
        let Some(trust) = trust else { return self.verify_by_parity(false, findings) };
        let Err(rejection) = self.verify_by_signature(trust) else {
            return self.check_parity_of_signed_file(findings);
        };
        match self.verify_by_parity(true, findings) {
            // Rot may be why the signature fails, and a repair would then make it hold again.
            Err(rot) if failure::is_damage(&rot) => {
                let remedy = failure::hint(&rot).map(|it| format!("; {it}")).unwrap_or_default();
                Err(Failure::of(rejection)
                    .hint(format!("{}{remedy}", failure::message(&rot)))
                    .into())
            }
            _ => Err(rejection),
        }
    }

    fn verify_by_signature(&self, trust: &Trust) -> Result<()> {
        let mut file = self.open()?;
        let signed = self.claim(trust, file.header())?.statement.digest();
        file.set_threads(self.threads);
        file.verify_digest_without_key(signed, self.reporter.progress()).map_err(with_recovery_hint)
    }

    /// After damage, `findings` gets what salvage would report, unless only the ends are checked.
    fn verify_by_tags(
        &self,
        unlocker: &CredentialDecryptor,
        trust: Option<&Trust>,
        depth: Depth,
        findings: &mut Findings,
    ) -> Result<()> {
        let is_surveyed =
            |error: &Error| depth == Depth::Whole && (error.is_damage() || error.is_bad_sector());
        let mut locked = match EncryptedFile::open(self.source()?) {
            Ok(file) => file,
            Err(error) => {
                if is_surveyed(&error) {
                    findings.add_survey(self.survey_without_header(unlocker).unwrap_or_default());
                }
                return Err(with_recovery_hint(error));
            }
        };
        let claim = trust.map(|trust| self.claim(trust, locked.header())).transpose()?;
        let mut file = match self.unlock(&mut locked, unlocker) {
            Err(error)
                if depth == Depth::Whole && FailureKind::of(&error) == FailureKind::Damaged =>
            {
                let survey =
                    locked.survey_despite_header(unlocker.decryptor(), self.reporter.progress());
                findings.add_survey(survey.unwrap_or_default());
                return Err(error);
            }
            unlocked => unlocked?,
        };
        let verdict = match claim {
            Some(claim) => file.verify_digest(claim.statement.digest(), self.reporter.progress()),
            None if depth == Depth::Ends => file.verify_end(),
            None => file.verify(self.reporter.progress()),
        };
        if verdict.as_ref().is_err_and(is_surveyed) {
            findings.add_survey(file.survey(self.reporter.progress())?);
        }
        verdict.map_err(with_recovery_hint)
    }

    fn survey_without_header(&self, unlocker: &CredentialDecryptor) -> Option<Salvaged> {
        // A parity file that was named by mistake holds a header too, but has lost nothing.
        if matches!(Kind::Parity.fixed_in(self.store.storage()?), Ok(Some(_))) {
            return None;
        }
        recover(self.source(), unlocker).ok()?.survey(self.reporter.progress()).ok()
    }
}
