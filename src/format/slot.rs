//! The syntax of slots. `keys` fills and opens them.

use super::{MAX_SLOTS, field};
use crate::error::{Error, Result};

const ID_LEN: usize = 16;
const WRAPPED_LEN: usize = 64;

/// The kind of credential that a slot was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SlotType {
    /// A passphrase.
    Passphrase = 1,
    /// A symmetric key.
    Symmetric = 2,
    /// An X25519 secret key.
    X25519 = 3,
    /// An MLKEM768-X25519 secret key.
    PostQuantum = 4,
    /// The identity of an age plugin, as for a hardware token.
    Plugin = 5,
}

impl SlotType {
    pub(crate) const ALL: [Self; 5] =
        [Self::Passphrase, Self::Symmetric, Self::X25519, Self::PostQuantum, Self::Plugin];
}

/// What the params of a slot hold. The values are the type numbers of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotFormat {
    Passphrase = 1,
    Symmetric = 2,
    /// SSH keys get this one. Release 0.1 also wrote it for age's recipients.
    HpkeX25519 = 3,
    /// Only release 0.1 wrote this one.
    HpkePostQuantum = 4,
    Plugin = 5,
    AgeX25519 = 6,
    AgePostQuantum = 7,
}

impl SlotFormat {
    const ALL: [Self; 7] = [
        Self::Passphrase,
        Self::Symmetric,
        Self::HpkeX25519,
        Self::HpkePostQuantum,
        Self::Plugin,
        Self::AgeX25519,
        Self::AgePostQuantum,
    ];

    pub fn slot_type(self) -> SlotType {
        match self {
            Self::Passphrase => SlotType::Passphrase,
            Self::Symmetric => SlotType::Symmetric,
            Self::HpkeX25519 | Self::AgeX25519 => SlotType::X25519,
            Self::HpkePostQuantum | Self::AgePostQuantum => SlotType::PostQuantum,
            Self::Plugin => SlotType::Plugin,
        }
    }

    /// Whether it is one of age's own stanzas, which a plugin can open as well as a secret key can.
    pub fn is_age_stanza(self) -> bool {
        matches!(self, Self::AgeX25519 | Self::AgePostQuantum)
    }

    fn params_len(self) -> Option<usize> {
        match self {
            Self::Passphrase => Some(Argon2Params::LEN),
            Self::Symmetric => Some(0),
            Self::HpkeX25519 => Some(32),
            Self::HpkePostQuantum => Some(1120),
            Self::Plugin => None,
            Self::AgeX25519 => Some(64),
            Self::AgePostQuantum => Some(1152),
        }
    }
}

/// The file key, wrapped under one credential.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Kept as a byte, so that a type from a later release survives `rekey`.
    pub(crate) type_byte: u8,
    pub(crate) params: Vec<u8>,
    pub(crate) id: [u8; ID_LEN],
    pub(crate) wrapped_key: [u8; WRAPPED_LEN],
}

impl Slot {
    /// Its type, unless only a later release knows that.
    pub fn slot_type(&self) -> Option<SlotType> {
        self.format().map(SlotFormat::slot_type)
    }

    pub(crate) fn format(&self) -> Option<SlotFormat> {
        SlotFormat::ALL.into_iter().find(|&known| known as u8 == self.type_byte)
    }

    /// The number of its type in the format. [`SlotType::X25519`] has the numbers 3 and 6, and
    /// [`SlotType::PostQuantum`] has 4 and 7.
    pub fn type_number(&self) -> u8 {
        self.type_byte
    }

    /// Bytes that no other slot has.
    pub fn id(&self) -> [u8; ID_LEN] {
        self.id
    }

    /// The Argon2 cost of trying it, if it is a passphrase slot.
    pub fn cost(&self) -> Option<Argon2Cost> {
        self.argon2().map(|params| params.cost)
    }

    pub(crate) fn argon2(&self) -> Option<Argon2Params> {
        let params = self.params.as_slice().try_into().ok()?;
        (self.slot_type() == Some(SlotType::Passphrase)).then(|| Argon2Params::from_bytes(params))
    }

    /// Everything before the id.
    pub(crate) fn head(&self) -> Vec<u8> {
        let params_len = (self.params.len() as u16).to_le_bytes();
        [&[self.type_byte][..], &params_len, &self.params].concat()
    }

    /// Everything before the wrapped key. The wrapping key is bound to it.
    pub(crate) fn context(&self) -> Vec<u8> {
        [&self.head()[..], &self.id].concat()
    }

    pub(super) fn len(&self) -> usize {
        3 + self.params.len() + ID_LEN + WRAPPED_LEN
    }

    pub(super) fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.context());
        bytes.extend(self.wrapped_key);
    }

    /// What is wrong with it, if anything.
    fn flaw(&self) -> Option<&'static str> {
        if self
            .format()
            .and_then(SlotFormat::params_len)
            .is_some_and(|len| len != self.params.len())
        {
            Some("a slot has the wrong size for its type")
        } else {
            let is_impossible = self.cost().is_some_and(|cost| !cost.is_valid());
            is_impossible.then_some("a slot has impossible Argon2 parameters")
        }
    }

    fn split_first(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (&[type_byte, low, high], rest) = bytes.split_first_chunk()?;
        let (params, rest) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())?;
        let (&id, rest) = rest.split_first_chunk()?;
        let (&wrapped_key, rest) = rest.split_first_chunk()?;
        Some((Self { type_byte, params: params.to_vec(), id, wrapped_key }, rest))
    }
}

/// Parses the slots and the room: everything between the header's length field and the mac.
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
        if let Some(flaw) = slot.flaw() {
            return damaged(flaw);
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

/// The slots of a damaged list that could still open, and how many bytes the list seems to take.
pub(super) fn parse_remains(bytes: &[u8]) -> (Vec<Slot>, usize) {
    let (mut slots, mut rest) = (Vec::new(), bytes);
    // A flipped bit in the room would pass for a slot, but for its key of zeros.
    while let Some((slot, after)) = Slot::split_first(rest)
        && slot.wrapped_key.iter().filter(|&&byte| byte != 0).count() > WRAPPED_LEN / 2
        && slots.len() < MAX_SLOTS
    {
        if slot.type_byte != 0 && slot.flaw().is_none() {
            slots.push(slot);
        }
        rest = after;
    }
    (slots, bytes.len() - rest.len())
}

/// What one run of Argon2id takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Argon2Cost {
    /// The memory, in KiB.
    pub memory_kib: u32,
    /// The passes over that memory.
    pub passes: u32,
    /// The lanes, which can run side by side.
    pub lanes: u32,
}

impl Default for Argon2Cost {
    /// Fixed, never tuned to the host: a file made on a server must open on a laptop.
    fn default() -> Self {
        Self { memory_kib: 256 << 10, passes: 3, lanes: 4 }
    }
}

impl Argon2Cost {
    /// The bounds of RFC 9106, section 3.1.
    pub(crate) fn is_valid(self) -> bool {
        (1..1 << 24).contains(&self.lanes) && self.passes >= 1 && self.memory_kib >= 8 * self.lanes
    }

    pub(crate) fn memory_bytes(self) -> u64 {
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
