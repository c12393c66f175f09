//! Handles a file that the old credentials do not open, as when an interrupted run is repeated.
//!
//! Only slots that all belong to the new credentials prove that an earlier run has finished the file.
//! Anything less is reported as the doubt that it is.

use anyhow::Result;

use super::changes::{Effect, SlotChanges};
use super::context::Planner;
use super::options::Mode;
use super::outcome::{Refusal, RekeyOutcome, Warning};
use super::rules;
use crate::credentials::owners::SlotInfo;
use crate::file::{EncryptedFile, UnlockedFile};
use crate::format::{Header, SlotType};
use crate::report::failure::{self, Failure, FailureKind};

pub(super) enum Resumption<'a> {
    /// The new credentials have unlocked the file, and the change is to be made again.
    Repeat(Box<UnlockedFile<'a>>),
    /// There is nothing to write.
    Settled(RekeyOutcome),
}

/// A file in which every new credential has a slot.
struct OpenedByNew<'a> {
    file: UnlockedFile<'a>,
    slots: Vec<SlotInfo>,
    /// Whether it also has slots that belong to none of the new credentials.
    has_other_slots: bool,
}

impl Planner<'_> {
    /// Fails with `wrong_key`, the error of the old credentials, unless an earlier run may explain it.
    pub(super) fn resume<'a>(
        &self,
        file: EncryptedFile<'a>,
        wrong_key: anyhow::Error,
    ) -> Result<Resumption<'a>> {
        let refused =
            |failure| Ok(Resumption::Settled(RekeyOutcome::Refused(Refusal::NotOpened(failure))));
        if self.may_have_locked_out(file.header()) {
            let doubt = "the credentials given do not open it; an earlier run may have finished it, but without a key that does, such a file cannot be told from a stranger's";
            let hint = failure::hint(&wrong_key).unwrap_or_else(|| {
                "check the credential; someone who should have access now can tell with `aegisx inspect -k KEY -R FILE`".into()
            });
            return refused(Failure::of_kind(FailureKind::WrongKey, doubt).hint(hint));
        }
        let Some(opened) = self.open_with_new_credentials(file) else { return Err(wrong_key) };
        match (self.request.mode.drops_every_slot(), opened.has_other_slots) {
            // Slots cannot show that a payload is new, and a slot's id may state the wrong owner.
            (true, false) => Ok(Resumption::Repeat(Box::new(opened.file))),
            (true, true) => Err(wrong_key),
            // A mistaken old credential looks the same, and the right one would keep its slot.
            (false, true) if !self.survey.old_opens_some_file() => {
                let hint = "the new credentials open it, so if this repeats an interrupted rekey, that one has finished this file; otherwise check the old credential";
                refused(Failure::of(wrong_key).hint(hint))
            }
            (false, _) => self.done_before(opened).map(Resumption::Settled),
        }
    }

    fn done_before(&self, opened: OpenedByNew) -> Result<RekeyOutcome> {
        // The earlier run may have been cut off halfway through the first header copy, which only a
        // credential of that header may mend.
        if !opened.file.has_both_headers()? {
            return Err(Failure::new(
                "an earlier rekey had made this change already, but one header copy is still bad",
            )
            .hint("run `aegisx rekey --repair` with a new credential")
            .into());
        }
        let effect = if opened.has_other_slots { Effect::Unchanged } else { Effect::DoneBefore };
        let changes = SlotChanges::keeping(opened.slots, effect);
        let findings = rules::of_slots(&self.request, &changes.kept, &changes);
        let mut outcome = RekeyOutcome::of(changes, rules::verdict(findings, self.request.force));
        if opened.has_other_slots {
            outcome.warn(Warning::OtherSlotsStay);
        }
        Ok(outcome)
    }

    /// Unlocks the file, if it has one header and each new credential has a slot in that. A
    /// passphrase must have its slot at the new cost.
    fn open_with_new_credentials<'a>(
        &self,
        mut file: EncryptedFile<'a>,
    ) -> Option<OpenedByNew<'a>> {
        let keys = self.keys;
        if !self.request.mode.replaces_old_credentials() || file.headers().len() > 1 {
            return None;
        }
        // Nobody is asked for a new passphrase while the old credentials may simply be wrong.
        if keys.new.prompts() && !self.survey.old_opens_some_file() {
            return None;
        }
        let slot_count = file.header().slots().len();
        let mut secrets: Vec<_> = keys.known.new_keys().cloned().collect();
        if keys.new.passphrase.is_some() {
            keys.slot_of_new_passphrase(&mut file, &vec![true; slot_count]).ok()??;
            secrets.extend(keys.new_passphrase().ok()?);
        }
        let mut is_of_secret = vec![false; slot_count];
        for secret in &secrets {
            let opened = file.slots_opened_by(secret).ok().filter(|it| it.contains(&true))?;
            is_of_secret.iter_mut().zip(opened).for_each(|(any, opens)| *any |= opens);
        }

        let mut file = file.unlock(secrets.first()?).ok()?;
        let mut slots = keys.known.identify(&mut file).ok()?;
        let has_slot = |recipient| slots.iter().any(|slot| slot.is_owned_by(recipient));
        if !keys.new.recipients.keys.iter().all(has_slot) {
            return None;
        }
        slots.iter_mut().for_each(|slot| slot.is_yours |= is_of_secret[slot.position]);
        let is_new = |slot: &SlotInfo| is_of_secret[slot.position] || self.request.includes(slot);
        Some(OpenedByNew { file, has_other_slots: !slots.iter().all(is_new), slots })
    }

    /// Whether this command leaves files with such a header, which none of the user's credentials open.
    fn may_have_locked_out(&self, header: &Header) -> bool {
        let is_own = |recipient| self.keys.known.has_secret_of(recipient);
        let stays_in =
            self.keys.has_new_secrets() || self.keys.new.recipients.keys.iter().any(is_own);
        let slots = header.slots();
        let is_secret = |kind| matches!(kind, Some(SlotType::Passphrase | SlotType::Symmetric));
        let public = slots.iter().filter(|slot| !is_secret(slot.slot_type())).count();
        let wanted = self.request.new_recipients.len();
        match self.request.mode {
            Mode::RemoveRecipients => self.request.removals.iter().any(|it| is_own(&it.recipient)),
            Mode::Replace => !stays_in && public >= wanted,
            Mode::Only | Mode::Reencrypt => !stays_in && public == wanted && slots.len() == wanted,
            Mode::Add | Mode::RemoveSlot(_) | Mode::Repair => false,
        }
    }
}
