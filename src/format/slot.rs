//! The syntax of slots. `keys` fills and opens them.

use super::{MAX_SLOTS, field};
use crate::error::{Error, Result};

const ID_LEN: usize = 16;
const WRAPPED_LEN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotType {
    Passphrase = 1,
    Symmetric = 2,
    X25519 = 3,
    PostQuantum = 4,
}

impl SlotType {
    pub const ALL: [Self; 4] = [Self::Passphrase, Self::Symmetric, Self::X25519, Self::PostQuantum];

    fn params_len(self) -> usize {
        match self {
            Self::Passphrase => Argon2Params::LEN,
            Self::Symmetric => 0,
            Self::X25519 => 32,
            Self::PostQuantum => 1120,
        }
    }
}

/// The file key, wrapped under one credential.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    /// Kept as a byte, so that a type from a later release survives `rekey`.
    pub type_byte: u8,
    pub params: Vec<u8>,
    pub id: [u8; ID_LEN],
    pub wrapped_key: [u8; WRAPPED_LEN],
}

impl Slot {
    pub fn known_type(&self) -> Option<SlotType> {
        SlotType::ALL.into_iter().find(|&known| known as u8 == self.type_byte)
    }

    /// The Argon2 parameters, if this is a passphrase slot.
    pub fn argon2(&self) -> Option<Argon2Params> {
        let params = self.params.as_slice().try_into().ok()?;
        (self.known_type() == Some(SlotType::Passphrase)).then(|| Argon2Params::from_bytes(params))
    }

    /// Everything before the wrapped key. The wrapping key is bound to it.
    pub fn context(&self) -> Vec<u8> {
        let params_len = (self.params.len() as u16).to_le_bytes();
        [&[self.type_byte][..], &params_len, &self.params, &self.id].concat()
    }

    pub(super) fn len(&self) -> usize {
        3 + self.params.len() + ID_LEN + WRAPPED_LEN
    }

    pub(super) fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.context());
        bytes.extend(self.wrapped_key);
    }

    fn split_first(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (&[type_byte, low, high], rest) = bytes.split_first_chunk()?;
        let (params, rest) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())?;
        let (&id, rest) = rest.split_first_chunk()?;
        let (&wrapped_key, rest) = rest.split_first_chunk()?;
        Some((Self { type_byte, params: params.to_vec(), id, wrapped_key }, rest))
    }
}

/// Parses the slots and the room: everything between H and the mac.
pub(super) fn parse_list(mut bytes: &[u8]) -> Result<Vec<Slot>> {
    let damaged = |why| Err(Error::DamagedHeader(why));
    let mut slots = Vec::new();
    while bytes.first().is_some_and(|&type_byte| type_byte != 0) {
        if slots.len() == MAX_SLOTS {
            return damaged("it has more than 256 slots");
        }
        let Some((slot, rest)) = Slot::split_first(bytes) else {
            return damaged("a slot runs into the mac");
        };
        if slot.known_type().is_some_and(|known| known.params_len() != slot.params.len()) {
            return damaged("a slot has the wrong size for its type");
        }
        if slot.argon2().is_some_and(|params| !params.cost.is_valid()) {
            return damaged("a slot has impossible Argon2 parameters");
        }
        slots.push(slot);
        bytes = rest;
    }
    if slots.is_empty() {
        return damaged("it has no slot");
    }
    if bytes.iter().any(|&byte| byte != 0) {
        return damaged("the room after its slots is not empty");
    }
    Ok(slots)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Argon2Cost {
    pub memory_kib: u32,
    pub passes: u32,
    pub lanes: u32,
}

impl Argon2Cost {
    /// Fixed, never tuned to the host: a file made on a server must open on a laptop.
    pub const DEFAULT: Self = Self { memory_kib: 256 << 10, passes: 3, lanes: 4 };

    /// The bounds of RFC 9106, section 3.1.
    pub fn is_valid(self) -> bool {
        (1..1 << 24).contains(&self.lanes) && self.passes >= 1 && self.memory_kib >= 8 * self.lanes
    }

    pub fn memory_bytes(self) -> u64 {
        u64::from(self.memory_kib) << 10
    }
}

/// The params of a passphrase slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Argon2Params {
    pub cost: Argon2Cost,
    pub salt: [u8; 16],
}

impl Argon2Params {
    const LEN: usize = 28;

    fn from_bytes(bytes: &[u8; Self::LEN]) -> Self {
        let [memory_kib, passes, lanes] =
            [0, 4, 8].map(|offset| u32::from_le_bytes(field(bytes, offset)));
        Self { cost: Argon2Cost { memory_kib, passes, lanes }, salt: field(bytes, 12) }
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let Argon2Cost { memory_kib, passes, lanes } = self.cost;
        [[memory_kib, passes, lanes].map(u32::to_le_bytes).as_flattened(), &self.salt].concat()
    }
}
