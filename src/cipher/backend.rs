//! The names of the backends.

use std::fmt;

/// A way to compute AES rounds. Every backend runs every cipher, with the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// x86-64 with VAES and AVX-512.
    Vaes512,
    /// x86-64 with VAES and AVX2.
    Vaes256,
    /// x86-64 with AES-NI.
    Aesni,
    /// ARM with its AES instructions.
    Neon,
    /// Any CPU, in constant time.
    Soft,
}

impl Backend {
    /// Best first.
    pub(crate) const ALL: [Self; 5] =
        [Self::Vaes512, Self::Vaes256, Self::Aesni, Self::Neon, Self::Soft];

    /// Its name in lower case, which is also how it displays.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Vaes512 => "vaes512",
            Self::Vaes256 => "vaes256",
            Self::Aesni => "aesni",
            Self::Neon => "neon",
            Self::Soft => "soft",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
