//! The params of a plugin's slot: one byte of flags, and then the plugin's stanzas.

use std::collections::BTreeSet;

use super::stanza::Stanza;
use crate::format::Slot;

/// What a plugin says about its slot, to keep it from sharing a file with weaker ones.
pub(crate) type Labels = BTreeSet<String>;

pub(crate) const POST_QUANTUM: &str = "postquantum";
/// The one flag in the first byte of a slot's params.
pub(super) const IS_POST_QUANTUM: u8 = 1;

/// The flags and the stanzas of a plugin's slot, unless they are malformed.
pub(crate) fn parse_params(slot: &Slot) -> Option<(u8, Vec<Stanza>)> {
    let (&flags, text) = slot.params.split_first()?;
    let stanzas = Stanza::parse_all(text).filter(|stanzas| !stanzas.is_empty())?;
    (flags & !IS_POST_QUANTUM == 0).then_some((flags, stanzas))
}

/// Those of its labels that a plugin's slot records.
pub(crate) fn stored_labels(slot: &Slot) -> Option<Labels> {
    let is_post_quantum = parse_params(slot)?.0 == IS_POST_QUANTUM;
    Some(is_post_quantum.then(|| POST_QUANTUM.into()).into_iter().collect())
}
