//! Whose each slot is, as far as the keys and the lists on the command line can tell.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use serde::Serialize;

use crate::credentials::passphrase::Origin;
use crate::credentials::{Credentials, LazyProtectedKey, RecipientList, is_plugin};
use crate::decryptor::Decryptor;
use crate::file::{EncryptedFile, Rekey};
use crate::format::{Header, Slot, SlotType};
use crate::keys::{Recipient, SecretKey};
use crate::report::names::show;
use crate::setup::Setup;

/// A longer name is cut in messages.
const NAME_LEN: usize = 60;
/// How much of each end of a public key stands for it in messages.
const KEY_END_LEN: usize = 10;

/// Every key that a run knows of.
pub(crate) struct Roster {
    recipients: Vec<Recipient>,
    names: HashMap<Recipient, String>,
    keys: Vec<Key>,
    /// These count only once something else has had them opened.
    protected: Vec<(Arc<LazyProtectedKey>, OnceLock<Vec<Key>>)>,
    public_halves: Vec<Recipient>,
    /// One that was given beside keys, and can be had without troubling anyone.
    passphrase: Option<Decryptor>,
    settings: Decryptor,
}

/// A secret key, to be tried on its own.
struct Key {
    recipient: Option<Recipient>,
    decryptor: Decryptor,
    is_plugin: bool,
    /// Its position among the keys of `--new-key`.
    new: Option<usize>,
}

impl Key {
    /// Plugins are left out: a name in a report is not worth a touch or a PIN.
    fn of_own(keys: &[SecretKey], settings: &Decryptor) -> Vec<Self> {
        let key = |key: &SecretKey| Self {
            recipient: key.recipient(),
            decryptor: settings.clone().key(key),
            is_plugin: false,
            new: None,
        };
        keys.iter().filter(|key| !is_plugin(key)).map(key).collect()
    }
}

impl Roster {
    /// `own` opens the files, `new` is going to, and `others` only have names to give.
    pub fn new(
        own: &Credentials,
        new: Option<&Credentials>,
        others: &[&RecipientList],
        setup: &Setup,
    ) -> Self {
        let settings = setup.decryptor();
        let mut keys = Key::of_own(&own.keys, &settings);
        if let Some(new) = new {
            keys.extend(new.keys.iter().enumerate().map(|(position, key)| Key {
                recipient: key.recipient(),
                decryptor: new.decryptor_of_key(key, settings.clone()),
                is_plugin: is_plugin(key),
                new: Some(position),
            }));
        }
        let public_halves: Vec<_> =
            [own].iter().chain(&new).flat_map(|it| it.public_halves()).collect();

        let has_keys = !(own.keys.is_empty() && own.protected.is_empty());
        let passphrase = own.passphrase.clone().filter(|source| {
            has_keys && matches!(source.origin, Origin::File { .. } | Origin::Env(_))
        });

        let lists = || others.iter().copied().chain(new.map(|new| &new.recipients));
        let mut seen = HashSet::new();
        let recipients = (lists().flat_map(|list| &list.keys))
            .chain(keys.iter().filter_map(|key| key.recipient.as_ref()))
            .chain(&public_halves)
            .filter(|&recipient| seen.insert(recipient));
        Self {
            recipients: recipients.cloned().collect(),
            names: lists().flat_map(|list| list.names.clone()).collect(),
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

    pub fn owner<'a>(&'a self, recipient: &'a Recipient) -> Owner<'a> {
        Owner { recipient, name: self.names.get(recipient).map(String::as_str) }
    }

    /// Whether `recipient` is the public half of a secret key that the user gave.
    pub fn has_secret_of(&self, recipient: &Recipient) -> bool {
        self.public_halves.contains(recipient)
            || self.keys().any(|key| key.recipient.as_ref() == Some(recipient))
    }

    /// One for each slot of an unlocked file. Only a plugin of `--new-key` may ask anything.
    pub fn holders(&self, file: &mut EncryptedFile) -> Result<Vec<Holder<'_>>> {
        let stated = file.slot_owners(&self.recipients)?;
        let mut holders = self.as_stated(file.header().slots(), stated);
        for (position, holder) in holders.iter_mut().enumerate() {
            holder.is_yours = file.unlocked_slot() == Some(position)
                || self.public_halves.iter().any(|half| holder.is_owned_by(half));
        }
        // That a key opens a slot, or does not, counts for more than what the slot's id says.
        for key in self.keys() {
            let owner = key.recipient.as_ref().map(|recipient| self.owner(recipient));
            let stated = file.slot_owners(key.recipient.as_slice())?;
            let opened = file.slots_opened_by(&key.decryptor)?;
            for (holder, (stated, opens)) in holders.iter_mut().zip(stated.iter().zip(opened)) {
                holder.stated = holder.stated.or(stated.and(owner));
                if opens {
                    holder.is_yours = true;
                    // A plugin's slot may be shared, and a plugin's identity may open many people's.
                    if holder.kind != "plugin" && !key.is_plugin {
                        holder.owner = owner.or(holder.owner);
                        holder.new_key = holder.new_key.or(key.new);
                    }
                } else if owner.is_some() && holder.owner == owner {
                    (holder.owner, holder.is_yours) = (None, false);
                }
            }
        }
        Ok(holders)
    }

    /// For each slot, whether the key of `--new-key` at `position` opens it. After
    /// [`Self::holders`], no plugin is asked again.
    pub fn slots_of_new_key(&self, position: usize, file: &mut EncryptedFile) -> Result<Vec<bool>> {
        let key = self.keys.iter().find(|key| key.new == Some(position));
        Ok(key.map(|key| file.slots_opened_by(&key.decryptor)).transpose()?.unwrap_or_default())
    }

    /// Finds the slots of a passphrase that a key made needless. That costs an Argon2 run for each.
    pub fn try_passphrase(&self, file: &mut EncryptedFile, holders: &mut [Holder]) {
        // It is only for the report, so a passphrase that cannot be tried is no failure.
        let opened = self.passphrase.as_ref().and_then(|it| file.slots_opened_by(it).ok());
        for (holder, opens) in holders.iter_mut().zip(opened.unwrap_or_default()) {
            holder.is_yours |= opens;
        }
    }

    /// One for each slot of another header of the file, by their ids alone, if it is authentic.
    pub fn holders_in(&self, header: &Header, file: &EncryptedFile) -> Option<Vec<Holder<'_>>> {
        Some(self.as_stated(header.slots(), file.slot_owners_in(header, &self.recipients).ok()?))
    }

    /// One for each slot that the file will have, by their ids alone. This is right for the slots
    /// that `rekey` has made: one with no owner is for a key or a passphrase that the user gave.
    pub fn holders_after(&self, rekey: &Rekey) -> Vec<Holder<'_>> {
        let mut holders = self.as_stated(rekey.slots(), rekey.slot_owners(&self.recipients));
        for holder in &mut holders {
            holder.is_yours = holder.owner.is_none_or(|it| self.has_secret_of(it.recipient));
        }
        holders
    }

    /// One for each of `slots`, given the position in the roster of each one's owner.
    pub fn as_stated(&self, slots: &[Slot], owners: Vec<Option<usize>>) -> Vec<Holder<'_>> {
        let holder = |(number, (slot, owner)): (usize, (&Slot, Option<usize>))| {
            let owner = owner.map(|position| self.owner(&self.recipients[position]));
            Holder {
                number,
                kind: type_name(slot),
                is_public: !matches!(
                    slot.slot_type(),
                    Some(SlotType::Passphrase | SlotType::Symmetric)
                ),
                owner,
                stated: owner,
                is_yours: false,
                new_key: None,
            }
        };
        (1..).zip(slots.iter().zip(owners)).map(holder).collect()
    }
}

/// A slot, and what is known of who can open it.
#[derive(Clone, Copy)]
pub(crate) struct Holder<'a> {
    /// From 1.
    pub number: usize,
    pub kind: &'static str,
    /// Whether it may be a public key's.
    pub is_public: bool,
    pub owner: Option<Owner<'a>>,
    /// The owner that its id gives.
    pub stated: Option<Owner<'a>>,
    /// Whether a credential that the user gave is known to open it.
    pub is_yours: bool,
    /// The first key of `--new-key` that opens it. A plugin's identity does not count: it may open
    /// the slots of many people.
    pub new_key: Option<usize>,
}

impl Holder<'_> {
    pub fn is_owned_by(&self, recipient: &Recipient) -> bool {
        self.owner.is_some_and(|owner| owner.recipient == recipient)
    }

    /// Whether anyone with the file key and the owner's public key would find that owner.
    pub fn shows_owner(&self) -> bool {
        self.owner.is_some() && self.owner == self.stated
    }

    pub fn is_passphrase(&self) -> bool {
        self.kind == "passphrase"
    }

    pub fn is_unknown(&self) -> bool {
        self.owner.is_none() && !self.is_yours
    }

    pub fn ownership(&self) -> Ownership {
        let recipient = self.owner.map(|owner| owner.recipient.to_string());
        let name = self.owner.and_then(|owner| owner.name).map(String::from);
        Ownership { owner: name.or_else(|| recipient.clone()), recipient, yours: self.is_yours }
    }
}

/// The fields of a slot in JSON.
#[derive(Serialize)]
pub(crate) struct Ownership {
    owner: Option<String>,
    recipient: Option<String>,
    yours: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Owner<'a> {
    pub recipient: &'a Recipient,
    name: Option<&'a str>,
}

impl Owner<'_> {
    /// The name, or else the key.
    pub fn in_short(self) -> String {
        self.shown_name().unwrap_or_else(|| self.shown_key())
    }

    /// The name and the key.
    pub fn in_full(self) -> String {
        let name = self.shown_name().map(|name| name + ", ");
        name.unwrap_or_default() + &self.shown_key()
    }

    fn shown_name(self) -> Option<String> {
        let name = self.name?;
        let cut = name.char_indices().nth(NAME_LEN).map(|(end, _)| show(&name[..end]) + "…");
        Some(cut.unwrap_or_else(|| show(name)))
    }

    fn shown_key(self) -> String {
        let key = self.recipient.to_string();
        let end = key.len().saturating_sub(KEY_END_LEN);
        match (key.get(..KEY_END_LEN + 1), key.get(end..)) {
            (Some(start), Some(rest)) if start.len() < end => format!("{start}…{rest}"),
            _ => key,
        }
    }
}

/// The words of `keygen --type`.
pub(crate) fn type_name(slot: &Slot) -> &'static str {
    match slot.slot_type() {
        Some(SlotType::Passphrase) => "passphrase",
        Some(SlotType::Symmetric) => "symmetric",
        Some(SlotType::X25519) => "x25519",
        Some(SlotType::PostQuantum) => "pq",
        Some(SlotType::Plugin) => "plugin",
        _ => "unknown",
    }
}
