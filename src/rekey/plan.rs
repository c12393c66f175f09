//! Works out the change to one file, and writes nothing.

use anyhow::Result;

use super::changes::{Effect, SlotChanges, Slots};
use super::context::Planner;
use super::options::Mode;
use super::outcome::{RekeyOutcome, Warning};
use super::resume::Resumption;
use super::rules::{self, FileFacts, Finding};
use super::secrets_inside::slots_opened_from_inside;
use crate::credentials::owners::SlotInfo;
use crate::error::Error;
use crate::file::{EncryptedFile, Rekey, UnlockedFile};
use crate::report::failure::FailureKind;
use crate::stored::damage::with_recovery_hint;
use crate::stored::rekey::{Change, FileToRekey, Handle};
use crate::sys;

pub(super) struct FilePlan<'a> {
    /// What will have come of the file once `change` is written.
    pub outcome: RekeyOutcome,
    pub change: Option<Change<'a>>,
}

impl FilePlan<'_> {
    fn without_change(outcome: RekeyOutcome) -> Self {
        Self { outcome, change: None }
    }
}

impl Planner<'_> {
    pub(super) fn plan<'a>(&'a self, stored: &'a FileToRekey<impl Handle>) -> Result<FilePlan<'a>> {
        self.plan_unexplained(stored).map_err(|error| stored.explain(error))
    }

    fn plan_unexplained<'a>(
        &'a self,
        stored: &'a FileToRekey<impl Handle>,
    ) -> Result<FilePlan<'a>> {
        let mut file = stored.open()?;
        if self.request.mode == Mode::Repair {
            file.prefer_spare();
        }
        let (mut file, old_opens_it) = match self.keys.decryptor.unlock(&mut file) {
            Ok(file) => (file, true),
            Err(error) if is_wrong_key(&error) => match self.resume(file, error)? {
                Resumption::Repeat(file) => (*file, false),
                Resumption::Settled(outcome) => return Ok(FilePlan::without_change(outcome)),
            },
            Err(error) => return Err(error),
        };
        let mut rekey = file.rekey().map_err(with_recovery_hint)?;
        let mut before = self.keys.known.identify(&mut file)?;
        if old_opens_it {
            self.survey.record(&before);
        }
        if let Some(refusal) = self.edit_slots(&mut file, &mut before, &mut rekey)? {
            return Ok(FilePlan::without_change(RekeyOutcome::Refused(refusal)));
        }

        let mut changes = self.compare(&mut file, &before, &rekey);
        if changes.effect == Effect::Unchanged {
            // Slots may have been made anew for the same owners, which is not worth a write.
            rekey = file.rekey().map_err(with_recovery_hint)?;
            if !rekey.is_sound() {
                changes.effect = Effect::Mended;
            }
        }

        let is_rewritten = changes.effect.is_written() && !stored.can_write_in_place(&rekey);
        let metadata = stored.metadata()?;
        let links = sys::link_count(&metadata);
        let facts = FileFacts {
            opened_from_inside: slots_opened_from_inside(
                &mut file,
                metadata.len(),
                &rekey,
                &changes,
                self.keys,
            )?,
            is_armored: file.is_armored(),
            leaves_hard_links: is_rewritten
                && self.links.misses_some(links.max(stored.parity_links()), &metadata),
            cannot_be_signed_anew: stored.has_signature() && self.resigner.is_none(),
            stray_parity: stored.stray_parity(),
            undo_files: stored.undo_files_keeping(file.header()),
        };
        let mut findings = rules::of_slots(&self.request, &before, &changes);
        findings.extend(rules::of_file(&self.request, &changes, facts));
        findings.extend(self.weigh_other_header(&file, &rekey, &mut changes));

        let is_written = changes.effect.is_written();
        let mut outcome = RekeyOutcome::of(changes, rules::verdict(findings, self.request.force));
        if matches!(outcome, RekeyOutcome::Refused(_)) {
            return Ok(FilePlan::without_change(outcome));
        }
        // A real run warns of the links as it rewrites the file.
        if self.is_dry_run && is_rewritten && links > 1 {
            outcome.warn(Warning::WouldLeaveHardLinks);
        }
        let change = stored.prepare(&mut file, rekey, self.resigner.as_ref())?;
        Ok(FilePlan { outcome, change: is_written.then_some(change) })
    }

    fn compare(&self, file: &mut EncryptedFile, before: &[SlotInfo], rekey: &Rekey) -> SlotChanges {
        let old = Slots { stored: file.header().slots(), info: before };
        let new = Slots { stored: rekey.slots(), info: &self.keys.known.identify_after(rekey) };
        let mut changes = SlotChanges::between(old, new, self.request.mode);
        // Tokens and protected keys take a touch or a prompt, so they are tried only as a last resort.
        // A key that fails has not shown that it opens anything.
        if changes.locks_out()
            && let Ok(opened) = file.slots_opened_after(rekey, self.keys.decryptor.decryptor())
        {
            for slot in changes.kept.iter_mut().chain(&mut changes.added) {
                slot.is_yours = opened[slot.position];
            }
        }
        changes
    }

    /// If an interrupted rekey has left two different headers, a repair counts the other header's
    /// slots into `changes`, and any other mode gets a finding.
    fn weigh_other_header(
        &self,
        file: &UnlockedFile,
        rekey: &Rekey,
        changes: &mut SlotChanges,
    ) -> Option<Finding> {
        let (headers, unlocked) = (file.headers(), file.header());
        let other = headers.iter().find(|&other| other != unlocked)?;
        if self.request.mode == Mode::Repair {
            let info = &self.keys.known.identify_in(other, file)?;
            changes.set_against(Slots { stored: other.slots(), info }, unlocked.slots());
            return None;
        }
        let (first, spare) = (&headers[0], &headers[1]);
        Some(rules::of_interruption(first.slots(), spare.slots(), rekey.slots(), unlocked == first))
    }
}

/// Credentials that could not be loaded were never tried, so their failure says nothing of the file.
fn is_wrong_key(error: &anyhow::Error) -> bool {
    FailureKind::of(error) == FailureKind::WrongKey
        && !matches!(error.downcast_ref(), Some(Error::Credential(_)))
}
