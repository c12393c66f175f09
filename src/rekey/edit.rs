//! Makes the slots that each mode asks for, in memory.

use anyhow::Result;

use super::changes::select;
use super::context::Planner;
use super::options::Mode;
use super::outcome::{Absence, Refusal};
use crate::credentials::owners::{SlotId, SlotInfo};
use crate::file::{Rekey, UnlockedFile};
use crate::format::Slot;
use crate::report::failure::Failure;

impl Planner<'_> {
    /// Makes the run's change in `rekey`, unless it returns a refusal. `before` describes the slots
    /// of `file`, and gains what is learned about them on the way.
    pub(super) fn edit_slots(
        &self,
        file: &mut UnlockedFile,
        before: &mut [SlotInfo],
        rekey: &mut Rekey,
    ) -> Result<Option<Refusal>> {
        let (mode, encryptor) = (self.request.mode, &self.keys.encryptor);
        let has_other_header = file.headers().len() > 1;
        // These modes may drop a slot that the old passphrase opens, or leave only that one.
        if !matches!(mode, Mode::Replace | Mode::Add | Mode::Repair) {
            self.keys.known.try_passphrase(file, before);
        }
        match mode {
            Mode::Repair => {}
            Mode::Reencrypt => rekey.reencrypt(encryptor)?,
            Mode::Only => rekey.change_slots(|_| false, encryptor)?,
            Mode::Add | Mode::Replace => self.add_new_credentials(file, before, rekey)?,
            Mode::RemoveSlot(id) => {
                let slots = file.header().slots();
                let removed = slot_to_remove(id, slots, has_other_header)?;
                rekey.change_slots(|position| slots[position] != *removed, encryptor)?;
            }
            Mode::RemoveRecipients => {
                if let Some(refusal) = self.check_removals(before, has_other_header)? {
                    return Ok(Some(refusal));
                }
                rekey
                    .change_slots(|position| !self.request.removes(&before[position]), encryptor)?;
            }
        }
        Ok(None)
    }

    /// Gives each new credential one slot, and in the default mode drops the old credentials' slots.
    fn add_new_credentials(
        &self,
        file: &mut UnlockedFile,
        before: &mut [SlotInfo],
        rekey: &mut Rekey,
    ) -> Result<()> {
        let mut replaced = vec![false; before.len()];
        if self.request.mode == Mode::Replace {
            replaced = self.keys.slots_to_replace(file)?;
            self.keys.decryptor.check_passphrase_opens(file.header(), &replaced)?;
        }
        let mut kept = Vec::new();
        for (slot, is_replaced) in before.iter_mut().zip(replaced) {
            slot.is_yours |= is_replaced;
            let mut owners = slot.owner.iter().chain(&slot.stated_owner);
            let is_of_new_credential = slot.new_key.is_some()
                || owners.any(|owner| self.request.new_recipients.contains(&owner.recipient));
            // A new credential's slot that does not show its owner is made anew, not doubled.
            kept.push(if is_of_new_credential { slot.shows_owner() } else { !is_replaced });
        }
        let passphrase_slot = self.keys.slot_of_new_passphrase(file, &kept)?;
        if let Some(position) = passphrase_slot {
            before[position].is_yours = true;
        }
        let encryptor = self.keys.encryptor_for_missing(file, &kept, passphrase_slot.is_some())?;
        Ok(rekey.change_slots(|position| kept[position], &encryptor)?)
    }

    /// Refuses to go on if a recipient who is to be removed has no slot here, and may not be gone.
    fn check_removals(
        &self,
        before: &[SlotInfo],
        has_other_header: bool,
    ) -> Result<Option<Refusal>> {
        let leaving = select(before, |slot| self.request.removes(slot));
        let has_unknown = before.iter().any(|slot| slot.is_public() && slot.has_unknown_owner());
        for owner in &self.request.removals {
            if before.iter().any(|slot| slot.is_owned_by(&owner.recipient)) {
                continue;
            }
            if has_other_header {
                return Err(headers_differ("and the other may hold that recipient").into());
            }
            // Where others are still to leave, no earlier run has been here, and the rules warn of
            // the slots of unknown owner.
            let absence = if leaving.is_empty() && has_unknown {
                Absence::MayBeUnknownSlot
            } else if self.survey.has_slot_in_some_file(&owner.recipient) {
                continue;
            } else if leaving.is_empty() {
                Absence::MistakenOrRemoved
            } else {
                Absence::Mistaken { unremoved: leaving }
            };
            return Ok(Some(Refusal::NoSlotOf(owner.clone(), absence)));
        }
        if leaving.len() == before.len() { Err(last_slot().into()) } else { Ok(None) }
    }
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
    use sha2::{Digest, Sha256};

    use super::*;
    use crate::file::EncryptedFile;
    use crate::io::Source;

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
