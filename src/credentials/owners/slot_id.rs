//! The name of a slot on the command line: the start of its id, in hex.
//!
//! Unlike a slot's number, it stays the same when other slots are removed.

use std::fmt;
use std::str::FromStr;

use crate::format::Slot;

/// `inspect` shows this many digits, and `--remove-slot` takes no fewer.
const SHORT_DIGITS: usize = 8;
const ALL_DIGITS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SlotId {
    value: u128,
    digits: usize,
}

impl SlotId {
    pub fn of(slot: &Slot) -> Self {
        Self::start_of(slot, SHORT_DIGITS)
    }

    pub fn whole(slot: &Slot) -> Self {
        Self::start_of(slot, ALL_DIGITS)
    }

    pub fn names(self, slot: &Slot) -> bool {
        self == Self::start_of(slot, self.digits)
    }

    fn start_of(slot: &Slot, digits: usize) -> Self {
        Self { value: u128::from_be_bytes(slot.id()) >> (4 * (ALL_DIGITS - digits)), digits }
    }
}

impl FromStr for SlotId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_id = (SHORT_DIGITS..=ALL_DIGITS).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        match u128::from_str_radix(text, 16) {
            Ok(value) if is_id => Ok(Self { value, digits: text.len() }),
            _ => Err(
                "expected the slot's id, not its number: 8 hex digits, as `aegisx inspect` shows",
            ),
        }
    }
}

impl fmt::Display for SlotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:01$x}", self.value, self.digits)
    }
}
