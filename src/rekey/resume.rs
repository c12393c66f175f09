//! Tells by its slots whether an earlier run of the same command has finished a file.
//!
//! Only slots that all belong to the new credentials prove that. Anything less is reported as what
//! it is.

use std::collections::HashSet;

use anyhow::Result;

use super::Rekeying;
use super::account::{Account, State};
use super::owners::Holder;
use super::report::Outcome;
use super::request::Mode;
use super::rules;
use super::words;
use crate::credentials::Credentials;
use crate::credentials::passphrase::Origin;
use crate::decryptor::Decryptor;
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::fs::locked::open_to_look;
use crate::keys::{PassphraseSource, Recipient};
use crate::report::failure::{self, Failure, FailureKind};
use crate::select::plan::Job;

/// What the other files of the run show.
pub(super) struct Survey<'a> {
    /// They are looked at only as far as needed, and from the end, where a run that was interrupted
    /// did not get.
    unseen: &'a [Job],
    old_opens_one: bool,
    /// The recipients to remove who have had a slot in some file.
    found: HashSet<Recipient>,
}

impl<'a> Survey<'a> {
    pub fn of(jobs: &'a [Job]) -> Self {
        let unseen = if jobs.len() > 1 { jobs } else { &[] };
        Self { unseen, old_opens_one: false, found: HashSet::new() }
    }
}

/// What a file has in which every new credential opens a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    OnlyNewSlots,
    OtherSlotsToo,
}

pub(super) fn prompts(credentials: &Credentials) -> bool {
    credentials.passphrase.as_ref().is_some_and(|source| matches!(source.origin, Origin::Prompt))
}

impl Rekeying<'_> {
    /// Records a file that the old credentials open.
    pub(super) fn note_opened(&self, holders: &[Holder]) {
        let mut survey = self.survey.borrow_mut();
        survey.old_opens_one = true;
        let had_slot = |it: &&Recipient| holders.iter().any(|holder| holder.is_owned_by(it));
        survey.found.extend(self.request.removals.iter().filter(had_slot).cloned());
    }

    pub(super) fn old_opens_some_file(&self) -> bool {
        self.look_until(|survey| survey.old_opens_one)
    }

    pub(super) fn is_in_some_file(&self, removed: &Recipient) -> bool {
        self.look_until(|survey| survey.found.contains(removed))
    }

    fn look_until(&self, is_shown: impl Fn(&Survey) -> bool) -> bool {
        while !is_shown(&self.survey.borrow()) {
            let Some(job) = self.survey.borrow_mut().unseen.split_off_last() else { return false };
            // Whatever is wrong with that file is reported in its turn.
            let _ = self.look_at(job);
        }
        true
    }

    fn look_at(&self, job: &Job) -> Result<()> {
        let handle = open_to_look(job)?;
        let mut file = EncryptedFile::open_to_rekey(&handle)?;
        self.unlocker.unlock(&mut file)?;
        self.note_opened(&self.roster.holders(&mut file)?);
        Ok(())
    }

    /// What it means that the old credentials do not open a file. With no outcome, the new ones
    /// have unlocked it, and the change is to be made again.
    pub(super) fn explain_wrong_key(
        &self,
        file: &mut EncryptedFile,
        wrong_key: anyhow::Error,
    ) -> Result<Option<Outcome<'_>>> {
        let mode = self.request.mode;
        let has_secrets = !self.new.keys.is_empty() || self.new.passphrase.is_some();
        let may_be_done = mode.replaces_opener() && has_secrets && file.headers().len() == 1;
        match may_be_done.then(|| self.evidence_of_slots(file)).flatten() {
            // Slots cannot show that a payload is new, and a slot's id may name the wrong owner.
            Some((Evidence::OnlyNewSlots, _)) if mode.drops_every_slot() => Ok(None),
            Some((Evidence::OnlyNewSlots, holders)) => {
                self.done_before(file, Account::keeping(holders, State::DoneBefore)).map(Some)
            }
            Some((Evidence::OtherSlotsToo, holders)) if mode == Mode::Replace => {
                // A mistaken old credential looks the same, and the right one would keep its slot.
                if !self.old_opens_some_file() {
                    let hint = "the new credentials open it, so if this repeats an interrupted rekey, that one has finished this file; otherwise check the old credential";
                    return Ok(Some(Outcome::Refused(Failure::of(wrong_key).hint(hint))));
                }
                self.done_before(file, Account::keeping(holders, State::Unchanged)).map(Some)
            }
            _ if self.may_have_locked_out(file, has_secrets) => {
                let doubt = "the credentials given do not open it; an earlier run may have finished it, but without a key that does, such a file cannot be told from a stranger's";
                let hint = failure::hint(&wrong_key).unwrap_or_else(|| {
                    "check the credential; someone who should have access now can tell with `aegisx inspect -k KEY -R FILE`".into()
                });
                Ok(Some(Outcome::Refused(
                    Failure::of_kind(FailureKind::WrongKey, doubt).hint(hint),
                )))
            }
            _ => Err(wrong_key),
        }
    }

    fn done_before<'a>(&self, file: &EncryptedFile, account: Account<'a>) -> Result<Outcome<'a>> {
        // It may have been cut off halfway through the first copy, which only a credential of
        // that header may mend.
        if !file.has_both_headers()? {
            return Err(Failure::new(
                "an earlier rekey had made this change already, but one header copy is still bad",
            )
            .hint("run `aegisx rekey --repair` with a new credential")
            .into());
        }
        let findings = rules::of_slots(&self.request, &account.kept, &account);
        let verdict = words::verdict(&self.request, &self.roster, &findings);
        let has_other_slots = account.state == State::Unchanged;
        let mut outcome = verdict.map_or_else(Outcome::Refused, |it| Outcome::Done(account, it));
        if has_other_slots {
            outcome.warn_of(vec!["the new credentials open it and the old do not, as after an earlier run; its other slots stay".into()]);
        }
        Ok(outcome)
    }

    /// What the slots show, and their holders, if every new credential has one.
    fn evidence_of_slots(&self, file: &mut EncryptedFile) -> Option<(Evidence, Vec<Holder<'_>>)> {
        if prompts(&self.new) && !self.old_opens_some_file() {
            return None;
        }
        let is_secret = self.slots_of_new_secrets(file)?;
        let mut holders = self.roster.holders(file).ok()?;
        let has_slot = |recipient| holders.iter().any(|holder| holder.is_owned_by(recipient));
        if !self.new.recipients.keys.iter().all(has_slot) {
            return None;
        }
        let mut evidence = Evidence::OnlyNewSlots;
        for (holder, is_secret) in holders.iter_mut().zip(is_secret) {
            holder.is_yours |= is_secret;
            if !is_secret && !self.request.includes(holder) {
                evidence = Evidence::OtherSlotsToo;
            }
        }
        Some((evidence, holders))
    }

    /// For each slot, whether a new key or passphrase opens it. None unless each of them opens one,
    /// a passphrase at the cost that is asked for. A file that was locked is unlocked by them.
    fn slots_of_new_secrets(&self, file: &mut EncryptedFile) -> Option<Vec<bool>> {
        let mut any = vec![false; file.header().slots().len()];
        let mut secrets: Vec<_> = self
            .new
            .keys
            .iter()
            .map(|key| self.new.decryptor_of_key(key, self.setup.decryptor()))
            .collect();
        if self.new.passphrase.is_some() {
            self.slot_of_new_passphrase(file, &vec![true; any.len()]).ok()??;
            secrets.extend(self.new_passphrase().ok()?);
        }
        for secret in &secrets {
            let opened = file.slots_opened_by(secret).ok().filter(|it| it.contains(&true))?;
            any.iter_mut().zip(opened).for_each(|(any, opened)| *any |= opened);
            if file.unlocked_slot().is_none() {
                file.unlock(secret).ok()?;
            }
        }
        Some(any)
    }

    /// The position of a slot that is `kept`, and that the new passphrase opens at the cost that is asked for.
    pub(super) fn slot_of_new_passphrase(
        &self,
        file: &mut EncryptedFile,
        kept: &[bool],
    ) -> Result<Option<usize>> {
        let slots = file.header().slots().iter().zip(kept);
        let candidates: Vec<_> =
            slots.map(|(slot, &is_kept)| is_kept && slot.cost() == Some(self.cost)).collect();
        if !candidates.contains(&true) {
            return Ok(None);
        }
        match self.new_passphrase()?.map(|passphrase| file.slots_opened_by(&passphrase)) {
            None | Some(Err(Error::KdfLimit(_))) => Ok(None),
            Some(opened) => {
                Ok(opened?.iter().zip(candidates).position(|(&opens, may)| opens && may))
            }
        }
    }

    fn new_passphrase(&self) -> Result<Option<Decryptor>> {
        let Some(source) = &self.new.passphrase else { return Ok(None) };
        Ok(Some(self.setup.decryptor().passphrase(&source.for_new_slot()?)))
    }

    /// Whether this command leaves files like this one, which none of the user's credentials open.
    fn may_have_locked_out(&self, file: &EncryptedFile, has_secrets: bool) -> bool {
        let is_own = |recipient| self.roster.has_secret_of(recipient);
        let slots =
            self.roster.as_stated(file.header().slots(), vec![None; file.header().slots().len()]);
        let (public, wanted) =
            (slots.iter().filter(|slot| slot.is_public).count(), self.request.new_recipients.len());
        match self.request.mode {
            Mode::RemoveRecipients => self.request.removals.iter().any(is_own),
            _ if has_secrets || self.new.recipients.keys.iter().any(is_own) => false,
            Mode::Replace => public >= wanted,
            Mode::Only | Mode::Reencrypt => public == wanted && slots.len() == wanted,
            _ => false,
        }
    }
}
