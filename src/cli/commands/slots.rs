//! How `inspect` and `rekey` show slots and their owners.

use serde::Serialize;

use crate::credentials::owners::{Owner, SlotInfo};
use crate::format::SlotType;
use crate::report::names::show;

/// A longer name is cut in messages.
const NAME_LEN: usize = 60;
/// How much of each end of a public key stands for it in messages.
const KEY_END_LEN: usize = 10;

/// The same words as `keygen --type` takes.
pub(super) fn type_name(slot_type: Option<SlotType>) -> &'static str {
    match slot_type {
        Some(SlotType::Passphrase) => "passphrase",
        Some(SlotType::Symmetric) => "symmetric",
        Some(SlotType::X25519) => "x25519",
        Some(SlotType::PostQuantum) => "pq",
        Some(SlotType::Plugin) => "plugin",
        _ => "unknown",
    }
}

pub(super) fn name_or_key(owner: &Owner) -> String {
    short_name(owner).unwrap_or_else(|| short_key(owner))
}

pub(super) fn name_and_key(owner: &Owner) -> String {
    short_name(owner).map(|name| name + ", ").unwrap_or_default() + &short_key(owner)
}

fn short_name(owner: &Owner) -> Option<String> {
    let name = owner.name.as_ref()?;
    let cut = name.char_indices().nth(NAME_LEN).map(|(end, _)| show(&name[..end]) + "…");
    Some(cut.unwrap_or_else(|| show(name)))
}

fn short_key(owner: &Owner) -> String {
    let key = owner.recipient.to_string();
    let end = key.len().saturating_sub(KEY_END_LEN);
    match (key.get(..KEY_END_LEN + 1), key.get(end..)) {
        (Some(start), Some(rest)) if start.len() < end => format!("{start}…{rest}"),
        _ => key,
    }
}

/// The fields of a slot in JSON that say whose it is.
#[derive(Serialize)]
pub(super) struct OwnerJson {
    owner: Option<String>,
    recipient: Option<String>,
    yours: bool,
}

impl OwnerJson {
    pub fn of(slot: &SlotInfo) -> Self {
        let recipient = slot.owner.as_ref().map(|owner| owner.recipient.to_string());
        let name = slot.owner.as_ref().and_then(|owner| owner.name.clone());
        Self { owner: name.or_else(|| recipient.clone()), recipient, yours: slot.is_yours }
    }
}
