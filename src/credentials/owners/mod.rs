//! Tells whose each slot of a file is, as far as the keys and the lists of a run can show it.

mod known_keys;
mod slot_id;
mod slot_info;

pub(crate) use self::known_keys::KnownKeys;
pub(crate) use self::slot_id::SlotId;
pub(crate) use self::slot_info::{Owner, SlotInfo};
