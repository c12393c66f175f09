//! What the other files of a run show.
//!
//! A file that the old credentials do not open may have been finished by an earlier run, or the
//! credentials may be mistaken. The same holds for a recipient to remove who has no slot. One file
//! cannot tell these cases apart, but any other file in which the key is found rules out a mistake.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use super::keys::RekeyKeys;
use crate::credentials::owners::SlotInfo;
use crate::keys::Recipient;
use crate::select::Job;
use crate::stored::rekey::look_at;

pub(super) struct Survey<'a> {
    keys: &'a RekeyKeys,
    /// These are looked at only as far as needed, and from the end, where an interrupted run did
    /// not get.
    unseen: Cell<&'a [Job]>,
    old_opens_a_file: Cell<bool>,
    /// Everyone who had a slot in a file that the old credentials opened.
    owners: RefCell<HashSet<Recipient>>,
}

impl<'a> Survey<'a> {
    pub fn new(jobs: &'a [Job], keys: &'a RekeyKeys) -> Self {
        let unseen = Cell::new(if jobs.len() > 1 { jobs } else { &[] });
        Self { keys, unseen, old_opens_a_file: Cell::new(false), owners: RefCell::default() }
    }

    /// Records the slots of a file that the old credentials open.
    pub fn record(&self, slots: &[SlotInfo]) {
        self.old_opens_a_file.set(true);
        let owners = slots.iter().flat_map(|slot| &slot.owner);
        self.owners.borrow_mut().extend(owners.map(|owner| owner.recipient.clone()));
    }

    pub fn old_opens_some_file(&self) -> bool {
        self.look_until(|| self.old_opens_a_file.get())
    }

    pub fn has_slot_in_some_file(&self, recipient: &Recipient) -> bool {
        self.look_until(|| self.owners.borrow().contains(recipient))
    }

    fn look_until(&self, is_shown: impl Fn() -> bool) -> bool {
        while !is_shown() {
            let Some((job, rest)) = self.unseen.get().split_last() else { return false };
            self.unseen.set(rest);
            // Whatever is wrong with that file is reported in its turn.
            let _ = look_at(job, |mut file| {
                let mut file = self.keys.decryptor.unlock(&mut file)?;
                self.keys.known.identify(&mut file).map(|slots| self.record(&slots))
            });
        }
        true
    }
}
