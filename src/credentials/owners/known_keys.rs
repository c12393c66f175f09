//! Matches the keys that a run knows against the slots of a file.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::slot_info::{Owner, SlotInfo};
use crate::credentials::loaded::Credentials;
use crate::credentials::plugins::is_plugin;
use crate::credentials::protected::LazyProtectedKey;
use crate::credentials::recipients::RecipientList;
use crate::decryptor::Decryptor;
use crate::file::{Rekey, UnlockedFile};
use crate::format::{Header, Slot, SlotType};
use crate::keys::{Recipient, SecretKey};

/// Every public and secret key that a run knows of.
pub(crate) struct KnownKeys {
    recipients: Vec<Recipient>,
    names: HashMap<Recipient, String>,
    keys: Vec<Key>,
    /// The keys in a protected file count only once something else has needed it opened.
    protected: Vec<(Arc<LazyProtectedKey>, OnceLock<Vec<Key>>)>,
    /// The public halves of the protected SSH keys, which show without a passphrase.
    public_halves: Vec<Recipient>,
    /// A passphrase that was given beside keys, if it can be read without troubling the user.
    passphrase: Option<Decryptor>,
    settings: Decryptor,
}

/// A secret key, which is tried on its own.
struct Key {
    recipient: Option<Recipient>,
    decryptor: Decryptor,
    is_plugin: bool,
    /// Its position among the new keys of a rekey.
    new_key: Option<usize>,
}

impl Key {
    /// The identities of plugins are left out: a name in a report is not worth a touch or a PIN.
    fn of_own(keys: &[SecretKey], settings: &Decryptor) -> Vec<Self> {
        let key = |key: &SecretKey| Self {
            recipient: key.recipient(),
            decryptor: settings.clone().key(key),
            is_plugin: false,
            new_key: None,
        };
        keys.iter().filter(|key| !is_plugin(key)).map(key).collect()
    }
}

impl KnownKeys {
    /// `own` are the credentials that open the files, and `new` those that will after a rekey.
    /// The `lists` only name other people. `settings` is a decryptor with no credential.
    pub fn new(
        own: &Credentials,
        new: Option<&Credentials>,
        lists: &[&RecipientList],
        settings: Decryptor,
    ) -> Self {
        let mut keys = Key::of_own(&own.keys, &settings);
        let mut public_halves: Vec<_> = own.public_halves().collect();
        let mut lists = lists.to_vec();
        if let Some(new) = new {
            keys.extend(new.keys.iter().enumerate().map(|(position, key)| Key {
                recipient: key.recipient(),
                decryptor: new.decryptor_of_key(key, settings.clone()),
                is_plugin: is_plugin(key),
                new_key: Some(position),
            }));
            public_halves.extend(new.public_halves());
            lists.push(&new.recipients);
        }
        let passphrase =
            own.passphrase.clone().filter(|source| own.has_keys() && source.origin.is_silent());
        let mut seen = HashSet::new();
        let recipients = (lists.iter().flat_map(|list| &list.keys))
            .chain(keys.iter().filter_map(|key| key.recipient.as_ref()))
            .chain(&public_halves)
            .filter(|&recipient| seen.insert(recipient));
        Self {
            recipients: recipients.cloned().collect(),
            names: lists.iter().flat_map(|list| list.names.clone()).collect(),
            keys,
            protected: own.protected.iter().map(|it| (it.clone(), OnceLock::new())).collect(),
            public_halves,
            passphrase: passphrase.map(|source| settings.clone().passphrase_from(source)),
            settings,
        }
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        let opened = self.protected.iter().filter_map(|(protected, keys)| {
            let secrets = protected.if_opened()?;
            Some(keys.get_or_init(|| Key::of_own(secrets, &self.settings)))
        });
        self.keys.iter().chain(opened.flatten())
    }

    /// A decryptor for each new key of a rekey, in order. A file remembers what a plugin has
    /// answered one of these, so using it again takes no second touch.
    pub fn new_keys(&self) -> impl Iterator<Item = &Decryptor> {
        self.keys.iter().filter(|key| key.new_key.is_some()).map(|key| &key.decryptor)
    }

    pub fn owner(&self, recipient: &Recipient) -> Arc<Owner> {
        Arc::new(Owner { recipient: recipient.clone(), name: self.names.get(recipient).cloned() })
    }

    /// Whether `recipient` is the public half of a secret key that the user gave.
    pub fn has_secret_of(&self, recipient: &Recipient) -> bool {
        self.public_halves.contains(recipient)
            || self.keys().any(|key| key.recipient.as_ref() == Some(recipient))
    }

    /// Describes each slot of `file`. Only a plugin among the new keys may prompt.
    pub fn identify(&self, file: &mut UnlockedFile) -> Result<Vec<SlotInfo>> {
        let stated = file.slot_owners(&self.recipients)?;
        let mut slots = self.as_stated(file.header().slots(), stated);
        for slot in &mut slots {
            slot.is_yours = file.unlocked_slot() == slot.position
                || self.public_halves.iter().any(|half| slot.is_owned_by(half));
        }
        for key in self.keys() {
            self.correct_by_trial(key, file, &mut slots)?;
        }
        Ok(slots)
    }

    /// That a key opens a slot, or does not, counts for more than what the slot's id states.
    fn correct_by_trial(
        &self,
        key: &Key,
        file: &mut UnlockedFile,
        slots: &mut [SlotInfo],
    ) -> Result<()> {
        let owner = key.recipient.as_ref().map(|recipient| self.owner(recipient));
        let stated = file.slot_owners(key.recipient.as_slice())?;
        let opened = file.slots_opened_by(&key.decryptor)?;
        for slot in slots {
            if slot.stated_owner.is_none() && stated[slot.position].is_some() {
                slot.stated_owner = owner.clone();
            }
            if opened[slot.position] {
                slot.is_yours = true;
                // A plugin's slot may be shared, and a plugin's identity may open many people's slots.
                if slot.slot_type != Some(SlotType::Plugin) && !key.is_plugin {
                    slot.owner = owner.clone().or(slot.owner.take());
                    slot.new_key = slot.new_key.or(key.new_key);
                }
            } else if owner.is_some() && slot.owner == owner {
                (slot.owner, slot.is_yours) = (None, false);
            }
        }
        Ok(())
    }

    /// Marks the slots of the user's passphrase, which was not tried if a key opened the file.
    /// That costs an Argon2 run for each passphrase slot.
    pub fn try_passphrase(&self, file: &mut UnlockedFile, slots: &mut [SlotInfo]) {
        // This is only for the report, so a passphrase that cannot be tried is no failure.
        let opened = self.passphrase.as_ref().and_then(|it| file.slots_opened_by(it).ok());
        for (slot, opens) in slots.iter_mut().zip(opened.unwrap_or_default()) {
            slot.is_yours |= opens;
        }
    }

    /// Describes the slots of the file's other header by their ids alone, if it is authentic.
    pub fn identify_in(&self, header: &Header, file: &UnlockedFile) -> Option<Vec<SlotInfo>> {
        Some(self.as_stated(header.slots(), file.slot_owners_in(header, &self.recipients).ok()?))
    }

    /// Describes the slots that a file will have, by their ids alone. That is right for the slots
    /// that `rekey` has made: one with no owner is for a key or a passphrase that the user gave.
    pub fn identify_after(&self, rekey: &Rekey) -> Vec<SlotInfo> {
        let mut slots = self.as_stated(rekey.slots(), rekey.slot_owners(&self.recipients));
        for slot in &mut slots {
            slot.is_yours = slot.owner.as_ref().is_none_or(|it| self.has_secret_of(&it.recipient));
        }
        slots
    }

    /// `owners` has, for each slot, the position in `self.recipients` of the owner that it states.
    fn as_stated(&self, slots: &[Slot], owners: Vec<Option<usize>>) -> Vec<SlotInfo> {
        let described = slots.iter().enumerate().map(|(position, slot)| {
            let owner = owners[position].map(|known| self.owner(&self.recipients[known]));
            SlotInfo {
                position,
                slot_type: slot.slot_type(),
                stated_owner: owner.clone(),
                owner,
                ..SlotInfo::default()
            }
        });
        described.collect()
    }
}
