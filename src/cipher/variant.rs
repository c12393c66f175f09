//! The names and parameters of the six ciphers.

use std::fmt;

/// A variant of AEGIS, as specified in RFC 10032.
///
/// `X2` and `X4` run two or four lanes of AEGIS-128L or AEGIS-256 side by side, which is faster
/// on a CPU with wide AES instructions. Every variant runs on every CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cipher {
    /// AEGIS-128L: a 128-bit key, one lane.
    Aegis128L,
    /// AEGIS-128X2: a 128-bit key, two lanes.
    Aegis128X2,
    /// AEGIS-128X4: a 128-bit key, four lanes.
    Aegis128X4,
    /// AEGIS-256: a 256-bit key, one lane.
    Aegis256,
    /// AEGIS-256X2: a 256-bit key, two lanes.
    Aegis256X2,
    /// AEGIS-256X4: a 256-bit key, four lanes.
    Aegis256X4,
}

/// The ciphers that differ only in ν, their number of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// AEGIS-128L and its wider forms.
    Aegis128X,
    /// AEGIS-256 and its wider forms.
    Aegis256X,
}

impl Family {
    /// The AES rounds, of one block each, that `len` bytes take at any ν.
    pub(super) const fn aes_rounds(self, len: u64) -> u64 {
        match self {
            Self::Aegis128X => len.div_ceil(32) * 8,
            Self::Aegis256X => len.div_ceil(16) * 6,
        }
    }
}

impl Cipher {
    pub(crate) const ALL: [Self; 6] = [
        Self::Aegis128L,
        Self::Aegis128X2,
        Self::Aegis128X4,
        Self::Aegis256,
        Self::Aegis256X2,
        Self::Aegis256X4,
    ];

    /// Every cipher, by family and then by ν.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter()
    }

    /// The member of `family` with `nu` lanes, if there is one.
    pub fn new(family: Family, nu: u8) -> Option<Self> {
        Self::all().find(|cipher| cipher.family() == family && cipher.nu() == nu)
    }

    /// Its family.
    pub const fn family(self) -> Family {
        match self {
            Self::Aegis128L | Self::Aegis128X2 | Self::Aegis128X4 => Family::Aegis128X,
            Self::Aegis256 | Self::Aegis256X2 | Self::Aegis256X4 => Family::Aegis256X,
        }
    }

    /// The number of lanes.
    pub const fn nu(self) -> u8 {
        match self {
            Self::Aegis128L | Self::Aegis256 => 1,
            Self::Aegis128X2 | Self::Aegis256X2 => 2,
            Self::Aegis128X4 | Self::Aegis256X4 => 4,
        }
    }

    /// The length of the key in bytes, which is also that of the nonce.
    pub(crate) const fn key_len(self) -> usize {
        match self.family() {
            Family::Aegis128X => 16,
            Family::Aegis256X => 32,
        }
    }
}

impl fmt::Display for Cipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Aegis128L => "aegis-128l",
            Self::Aegis128X2 => "aegis-128x2",
            Self::Aegis128X4 => "aegis-128x4",
            Self::Aegis256 => "aegis-256",
            Self::Aegis256X2 => "aegis-256x2",
            Self::Aegis256X4 => "aegis-256x4",
        })
    }
}
