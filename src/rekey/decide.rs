//! Works out the change to one file, and writes nothing.

use std::fs::File;

use anyhow::Result;

use super::Rekeying;
use super::account::{Account, State, select};
use super::companions::Companions;
use super::owners::{Holder, Owner};
use super::report::Outcome;
use super::request::Mode;
use super::rules::{self, Facts};
use super::signing::Checked;
use super::slot_id::SlotId;
use super::words::{UNKNOWN_SLOTS, list, verdict};
use crate::credentials::is_plugin;
use crate::error::Error;
use crate::file::{EncryptedFile, Rekey};
use crate::format::Slot;
use crate::report::failure::{Failure, FailureKind};
use crate::select::plan::Job;
use crate::stored::damage::with_recovery_hint;
use crate::sys;

const WOULD_LEAVE_LINKS: &str =
    "it would be rewritten, so its other hard links would keep the old slots";

/// One file of the run, opened.
pub(super) struct Subject<'s, 'f> {
    pub job: &'s Job,
    pub handle: &'f File,
    pub is_writable: bool,
    pub companions: &'s Companions<'s>,
}

pub(super) struct Decision<'a, 'f> {
    pub outcome: Outcome<'a>,
    /// What to write, if anything.
    pub change: Option<Change<'a, 'f>>,
}

pub(super) struct Change<'a, 'f> {
    pub rekey: Rekey<'f>,
    pub is_in_place: bool,
    pub is_armored: bool,
    /// Only if the result is to be signed.
    pub checked: Option<Checked<'a, 'f>>,
}

impl<'a> From<Outcome<'a>> for Decision<'a, '_> {
    fn from(outcome: Outcome<'a>) -> Self {
        Self { outcome, change: None }
    }
}

impl Rekeying<'_> {
    pub(super) fn decide<'f>(&self, subject: &Subject<'_, 'f>) -> Result<Decision<'_, 'f>> {
        let Subject { job, handle, is_writable, companions } = *subject;
        let (request, mode) = (&self.request, self.request.mode);
        let mut file = EncryptedFile::open_to_rekey(handle)?;
        if mode == Mode::Repair {
            file.prefer_spare();
        }
        let old_opens_it = match self.unlocker.unlock(&mut file) {
            Err(error) if is_wrong_key(&error) => match self.explain_wrong_key(&mut file, error)? {
                Some(outcome) => return Ok(outcome.into()),
                None => false,
            },
            unlocked => unlocked.map(|()| true)?,
        };
        let mut rekey = file.rekey().map_err(with_recovery_hint)?;
        let mut before = self.roster.holders(&mut file)?;
        if old_opens_it {
            self.note_opened(&before);
        }
        if !matches!(mode, Mode::Replace | Mode::Add | Mode::Repair) {
            self.roster.try_passphrase(&mut file, &mut before);
        }

        match mode {
            Mode::Repair => {}
            Mode::Reencrypt => rekey.reencrypt(&self.encryptor)?,
            Mode::Only => rekey.change_slots(|_| false, &self.encryptor)?,
            Mode::Add | Mode::Replace => self.admit(&mut file, &mut before, &mut rekey)?,
            Mode::RemoveSlot(id) => {
                let slots = file.header().slots();
                let removed = slot_to_remove(id, slots, file.headers().len() > 1)?;
                rekey.change_slots(|position| slots[position] != *removed, &self.encryptor)?;
            }
            Mode::RemoveRecipients => {
                if let Some(doubt) = self.remove_recipients(&file, &before, &mut rekey)? {
                    return Ok(Outcome::Refused(doubt).into());
                }
            }
        }

        let mut account = self.account(&mut file, &before, &rekey);
        if account.state == State::Unchanged {
            // Slots may have been made anew for the same owners, which is not worth a write.
            rekey = file.rekey().map_err(with_recovery_hint)?;
            if !rekey.is_sound() {
                account.state = State::Mended;
            }
        }
        let is_in_place = is_writable && rekey.fits_in_place();
        let is_rewritten = account.state.is_written() && !is_in_place;
        let metadata = sys::metadata_of(handle)?;
        let links = sys::link_count(&metadata).max(companions.parity_links());
        let facts = Facts {
            locks_key_in: self.locks_key_in(&mut file, handle, &rekey)?,
            // A change that is forced warns of them when it rewrites the file.
            leaves_hard_links: is_rewritten
                && !request.force
                && self.links.are_fewer_than(links, &metadata),
            cannot_be_signed_anew: !companions.signatures.is_empty() && self.signing.is_none(),
            stray_parity: companions.stray_parity.clone(),
        };
        let mut findings = rules::of_slots(request, &before, &account);
        findings.extend(rules::of_file(request, &account, facts));
        if let Some(other) = file.headers().iter().find(|&other| other != file.header()) {
            if mode != Mode::Repair {
                let starts_before = *file.header() == file.headers()[0];
                let copies = [0, 1].map(|copy| file.headers()[copy].slots());
                findings.push(rules::of_interruption(copies, starts_before, rekey.slots()));
            } else if let Some(holders) = self.roster.holders_in(other, &file) {
                account.set_against(other, holders, file.header());
            }
        }
        let mut warnings = match verdict(request, &self.roster, &findings) {
            Ok(warnings) => warnings,
            Err(refusal) => return Ok(Outcome::Refused(refusal).into()),
        };
        if self.is_dry && is_rewritten && sys::link_count(&metadata) > 1 {
            warnings.push(WOULD_LEAVE_LINKS.to_owned().into());
        }

        let checked = (self.signing.as_ref())
            .map(|signing| signing.check(job, &mut file, companions, self.reporter))
            .transpose()?;
        let change = Change { rekey, is_in_place, is_armored: file.is_armored(), checked };
        Ok(Decision {
            change: account.state.is_written().then_some(change),
            outcome: Outcome::Done(account, warnings),
        })
    }

    fn account<'a>(
        &'a self,
        file: &mut EncryptedFile,
        before: &[Holder<'a>],
        rekey: &Rekey,
    ) -> Account<'a> {
        let after = self.roster.holders_after(rekey);
        let (old, new) = ((file.header().slots(), before), (rekey.slots(), &after[..]));
        let mut account = Account::of(self.request.mode, old, new);
        // Tokens and protected keys take a touch or a prompt, so they are tried only as a last resort.
        // One that fails has not shown that it opens anything.
        if account.locks_out()
            && let Ok(opened) = file.slots_opened_after(rekey, self.unlocker.decryptor())
        {
            for holder in account.kept.iter_mut().chain(&mut account.added) {
                holder.is_yours = opened[holder.number - 1];
            }
        }
        account
    }

    /// Gives each new credential one slot, and in the default mode drops those of the old ones.
    fn admit(
        &self,
        file: &mut EncryptedFile,
        before: &mut [Holder],
        rekey: &mut Rekey,
    ) -> Result<()> {
        let replaced = match self.request.mode {
            Mode::Replace => {
                let opened = file.slots_opened_by(self.unlocker.decryptor())?;
                self.unlocker.check_passphrase_opens(file.header(), &opened)?;
                opened
            }
            _ => vec![false; before.len()],
        };
        let is_new = |owner: Option<Owner>| {
            owner.is_some_and(|it| self.request.new_recipients.contains(it.recipient))
        };
        let mut kept = Vec::new();
        for (holder, is_replaced) in before.iter_mut().zip(replaced) {
            holder.is_yours |= is_replaced;
            // A new credential's slot that does not show its owner is made anew, not doubled.
            let is_new = is_new(holder.owner) || is_new(holder.stated) || holder.new_key.is_some();
            kept.push(if is_new { holder.shows_owner() } else { !is_replaced });
        }
        let mut encryptor = match self.slot_of_new_passphrase(file, &kept)? {
            Some(position) => {
                before[position].is_yours = true;
                self.encryptor_of_keys.clone()
            }
            None => self.encryptor_with_passphrase.clone(),
        };
        // A slot that a plugin's identity opens may be someone else's too, so it is never made anew.
        for (position, key) in self.new.keys.iter().enumerate().filter(|(_, key)| is_plugin(key)) {
            let opened = self.roster.slots_of_new_key(position, file)?;
            if !opened.iter().zip(&kept).any(|(&opens, &is_kept)| opens && is_kept) {
                encryptor = encryptor.key(key);
            }
        }
        Ok(rekey.change_slots(|slot| kept[slot], &encryptor)?)
    }

    /// Drops their slots, or says why a recipient who has none may not be gone.
    fn remove_recipients(
        &self,
        file: &EncryptedFile,
        before: &[Holder],
        rekey: &mut Rekey,
    ) -> Result<Option<Failure>> {
        let has_slot = |recipient| before.iter().any(|holder| holder.is_owned_by(recipient));
        let stays =
            |holder: &Holder| !self.request.removals.iter().any(|it| holder.is_owned_by(it));
        let leavers = select(before, |holder| !stays(holder));
        for absent in self.request.removals.iter().filter(|&recipient| !has_slot(recipient)) {
            if file.headers().len() > 1 {
                return Err(headers_differ("and the other may hold that recipient").into());
            }
            let name = self.roster.owner(absent).in_short();
            let no_match = format!("no slot is known to belong to {name}");
            // No earlier run has been here. A warning tells of any slots of unknown owner.
            if !leavers.is_empty() {
                if self.is_in_some_file(absent) {
                    continue;
                }
                let still = list(&leavers, false);
                let doubt =
                    format!("{no_match}, so nothing is removed: it still opens for {still}");
                let hint = "no file shows that key: check it, and leave it out, or use --only";
                return Ok(Some(Failure::new(doubt).hint(hint)));
            }
            if before.iter().any(|holder| holder.is_public && holder.is_unknown()) {
                let doubt = format!(
                    "{no_match}; an earlier run may have removed it, but that cannot be told while slots of unknown owner remain"
                );
                return Ok(Some(Failure::new(doubt).hint(UNKNOWN_SLOTS)));
            }
            // Found elsewhere, the key is not mistaken, and an earlier run may have been here.
            if !self.is_in_some_file(absent) {
                let hint = "either an earlier run has removed it, or the key is mistaken; `aegisx inspect -k KEY -R FILE` names the owners";
                return Ok(Some(Failure::new(no_match).hint(hint)));
            }
        }
        if !before.iter().any(stays) {
            return Err(last_slot().into());
        }
        rekey.change_slots(|slot| stays(&before[slot]), &self.encryptor)?;
        Ok(None)
    }
}

/// Credentials that could not be loaded were never tried, so their failure says nothing of the file.
fn is_wrong_key(error: &anyhow::Error) -> bool {
    FailureKind::of(error) == FailureKind::WrongKey
        && !matches!(error.downcast_ref(), Some(Error::Credential(_)))
}

/// The one slot that `id` names. Exact copies of it count as the same slot.
fn slot_to_remove(id: SlotId, slots: &[Slot], has_other_header: bool) -> Result<&Slot, Failure> {
    let named: Vec<_> = slots.iter().filter(|slot| id.names(slot)).collect();
    match named[..] {
        [] if has_other_header => Err(headers_differ("and the other may hold that slot")),
        [] => Err(Failure::new(format!("no slot has the id {id}")).hint(
            "either an earlier run has removed it, or the id is mistaken; `aegisx inspect` lists them",
        )),
        [first, ..] if named.iter().any(|&other| other != first) => {
            let whole = |slot: &&Slot| SlotId::whole(slot).to_string();
            let ids = named.iter().map(whole).collect::<Vec<_>>().join(", ");
            Err(Failure::new(format!("several slots have an id that starts with {id}: {ids}"))
                .hint("give a whole id; if those are equal too, use --remove-recipient or --only"))
        }
        _ if named.len() == slots.len() => Err(last_slot()),
        [first, ..] => Ok(first),
    }
}

fn headers_differ(consequence: &str) -> Failure {
    Failure::new(format!("its two headers differ, {consequence}"))
        .hint("run `aegisx rekey --repair` first")
}

fn last_slot() -> Failure {
    Failure::new("that is its last slot, and nothing would open it any more")
}

#[cfg(test)]
mod tests {
    use crate::io::Source;
    use sha2::{Digest, Sha256};

    use super::*;

    /// Symmetric slots with these ids, and with wrapped keys that are filled with these bytes.
    fn slots(slots: &[(u128, u8)]) -> Vec<Slot> {
        let corpus = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus/format-v1");
        let mut header = std::fs::read(format!("{corpus}/length-0.aegisx")).unwrap()[..32].to_vec();
        header.extend((84 + 83 * slots.len() as u32).to_le_bytes());
        for (id, wrapped) in slots {
            header.extend([&[2, 0, 0][..], &id.to_be_bytes(), &[*wrapped; 64]].concat());
        }
        header.extend([0; 32]);
        header.extend_from_slice(&Sha256::digest(&header)[..16]);
        EncryptedFile::open(Source::storage(&header).unwrap()).unwrap().header().slots().to_vec()
    }

    #[test]
    fn an_id_never_stands_for_two_different_slots() {
        let slots = slots(&[(1, 1), (2, 2), (2, 3), (0xab << 120, 4), (0xab << 120, 4)]);
        let find = |id: &str| {
            slot_to_remove(id.parse().unwrap(), &slots, false).map_err(|error| error.to_string())
        };
        let [first, second] = [1, 2].map(|id| format!("{id:032x}"));
        assert!(find("00000000").unwrap_err().contains(&format!("{first}, {second}")));
        assert_eq!(find(&first), Ok(&slots[0]));
        assert!(find(&second).unwrap_err().contains("several slots"));
        assert_eq!(find("AB000000"), Ok(&slots[3]));
        assert_eq!(find("00000001").unwrap_err(), "no slot has the id 00000001");
        assert!(slot_to_remove(SlotId::of(&slots[3]), &slots[3..], false).is_err());
    }
}
