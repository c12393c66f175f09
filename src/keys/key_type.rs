//! The kinds of key, and how the text of each starts.

use zeroize::Zeroizing;

use crate::format::SlotType;

pub(super) const IDENTITY_PREFIX: &str = "AGE-PLUGIN-";
/// How the base64 of every OpenSSH private key starts.
const SSH_FIRST_SYMBOLS: &str = "b3BlbnNzaC1rZXktdjE";

/// The kinds that need no plugin.
pub(super) const KEY_TYPES: [KeyType; 3] =
    [KeyType::Symmetric, KeyType::X25519, KeyType::PostQuantum];

/// The kinds of secret key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KeyType {
    /// One key both encrypts and decrypts.
    Symmetric,
    /// An X25519 key pair, as `age-keygen` makes, or as an SSH Ed25519 key maps to.
    X25519,
    /// An MLKEM768-X25519 key pair, as `age-keygen -pq` makes.
    PostQuantum,
    /// The identity of an age plugin, `AGE-PLUGIN-…`. Only that plugin can make one.
    Plugin,
}

impl KeyType {
    pub(super) fn secret_prefix(self) -> &'static str {
        match self {
            Self::Symmetric => "AEGISX-KEY-1",
            Self::X25519 => "AGE-SECRET-KEY-1",
            Self::PostQuantum => "AGE-SECRET-KEY-PQ-1",
            Self::Plugin => IDENTITY_PREFIX,
        }
    }

    pub(super) fn scheme(self) -> Option<Scheme> {
        match self {
            Self::Symmetric | Self::Plugin => None,
            Self::X25519 => Some(Scheme::X25519),
            Self::PostQuantum => Some(Scheme::PostQuantum),
        }
    }
}

/// The kinds of key pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scheme {
    X25519,
    /// MLKEM768-X25519.
    PostQuantum,
}

impl Scheme {
    pub(super) fn public_prefix(self) -> &'static str {
        match self {
            Self::X25519 => "age1",
            Self::PostQuantum => "age1pq1",
        }
    }

    pub(super) fn public_key_len(self) -> usize {
        match self {
            Self::X25519 => 32,
            Self::PostQuantum => 1216,
        }
    }

    pub(super) fn slot_type(self) -> SlotType {
        match self {
            Self::X25519 => SlotType::X25519,
            Self::PostQuantum => SlotType::PostQuantum,
        }
    }
}

/// Whether `text` seems to hold a secret key, even a mistyped one, and so must not be shown.
/// Hex and base64 don't count, since they are also the names of many files.
pub(super) fn holds_secret_key(text: &str) -> bool {
    let upper = Zeroizing::new(text.to_ascii_uppercase());
    let continues_as_key = |prefix: &str| {
        upper
            .split(prefix)
            .skip(1)
            .any(|rest| rest.bytes().take_while(u8::is_ascii_alphanumeric).count() >= 20)
    };
    KEY_TYPES.iter().any(|kind| continues_as_key(kind.secret_prefix()))
        || (upper.contains(IDENTITY_PREFIX) && continues_as_key("-1"))
        || text.contains(SSH_FIRST_SYMBOLS)
}
