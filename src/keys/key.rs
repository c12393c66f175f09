//! Secret keys and recipients.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::sync::Arc;

use ssh_key::PublicKey;
use ssh_key::public::{Ed25519PublicKey, KeyData};
use zeroize::Zeroizing;

use super::key_type::holds_secret_key;
use super::pair::{PublicHalf, SecretHalf};
use super::plugin::{PluginIdentity, PluginRecipient};
use super::symmetric::Symmetric;
use super::{KeyType, Secret, Unwrap, Wrap, Wrappers, encoding};
use crate::error::{Error, Result};
use crate::format::SlotType;

/// A symmetric key, the secret half of a key pair, or the identity of an age plugin. It is wiped
/// when dropped.
///
/// [`str::parse`] reads one key, and [`SecretKey::read_file`] a key file.
#[derive(Clone)]
pub struct SecretKey(pub(super) Private);

#[derive(Clone)]
pub(super) enum Private {
    Native {
        kind: KeyType,
        secret: Secret,
        /// The Ed25519 public key, if it comes from an SSH key.
        ssh: Option<[u8; 32]>,
    },
    Plugin(PluginIdentity),
}

impl SecretKey {
    /// Draws a new key from the system's random source.
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`] if that source fails, and [`Error::InvalidSettings`] for
    /// [`KeyType::Plugin`].
    pub fn generate(kind: KeyType) -> Result<Self> {
        if kind == KeyType::Plugin {
            return Err(Error::InvalidSettings("only an age plugin can make its identities"));
        }
        Ok(Self::new(kind, Secret::random()?))
    }

    pub(super) fn new(kind: KeyType, secret: Secret) -> Self {
        Self(Private::Native { kind, secret, ssh: None })
    }

    /// What kind of key this is.
    pub fn key_type(&self) -> KeyType {
        match self.0 {
            Private::Native { kind, .. } => kind,
            Private::Plugin(_) => KeyType::Plugin,
        }
    }

    /// The public half. A symmetric key has none, and a plugin's identity does not show it.
    pub fn recipient(&self) -> Option<Recipient> {
        let Private::Native { kind, ref secret, ssh } = self.0 else { return None };
        let scheme = kind.scheme()?;
        let public_key = scheme.public_key(secret)?;
        Some(Recipient(Public::Pair(PublicHalf { scheme, public_key, ssh })))
    }

    /// Writes the key as one line of a key file. An SSH key is written as the X25519 key that it
    /// maps to.
    ///
    /// # Errors
    ///
    /// Those of `output`.
    pub fn write_to(&self, mut output: impl Write) -> io::Result<()> {
        let text = match &self.0 {
            Private::Native { kind, secret, .. } => {
                &encoding::encode(kind.secret_prefix(), secret.bytes())
            }
            Private::Plugin(identity) => &identity.text,
        };
        output.write_all(Zeroizing::new([text, "\n"].concat()).as_bytes())
    }

    /// Whether `text` seems to hold a secret key, even a mistyped one, and so must not be shown.
    pub(crate) fn appears_in(text: &str) -> bool {
        holds_secret_key(text)
    }

    /// Adds this key, or the public half of a key pair.
    pub(crate) fn add_to(&self, wrappers: &mut Wrappers) {
        match (self.recipient(), &self.0) {
            (Some(recipient), _) => recipient.add_to(wrappers),
            (_, Private::Native { secret, .. }) => wrappers.add(Symmetric(secret.clone())),
            (_, Private::Plugin(identity)) => wrappers.add(identity.clone()),
        }
    }

    pub(crate) fn unwrapper(&self) -> Arc<dyn Unwrap> {
        match (self.key_type().scheme(), &self.0) {
            (Some(scheme), Private::Native { secret, .. }) => {
                Arc::new(SecretHalf(scheme, secret.clone()))
            }
            (_, Private::Native { secret, .. }) => Arc::new(Symmetric(secret.clone())),
            (_, Private::Plugin(identity)) => Arc::new(identity.clone()),
        }
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").field("type", &self.key_type()).finish_non_exhaustive()
    }
}

/// A public key to encrypt to. It parses from, and displays as, age's `age1…` or `age1pq1…`, an age
/// plugin's `age1NAME1…`, or OpenSSH's `ssh-ed25519 …`. An SSH key equals the X25519 key that it
/// maps to.
#[derive(Clone)]
pub struct Recipient(pub(super) Public);

#[derive(Clone)]
pub(super) enum Public {
    Pair(PublicHalf),
    Plugin(PluginRecipient),
}

impl Recipient {
    pub(crate) fn add_to(&self, wrappers: &mut Wrappers) {
        match self.0.clone() {
            Public::Pair(half) => wrappers.add(half),
            Public::Plugin(recipient) => wrappers.add(recipient),
        }
    }

    pub(crate) fn wrapper(&self) -> &dyn Wrap {
        match &self.0 {
            Public::Pair(half) => half,
            Public::Plugin(recipient) => recipient,
        }
    }

    fn compared_parts(&self) -> (SlotType, Option<&[u8]>) {
        (self.wrapper().slot_type(), self.wrapper().public_key())
    }
}

impl PartialEq for Recipient {
    fn eq(&self, other: &Self) -> bool {
        self.compared_parts() == other.compared_parts()
    }
}

impl Eq for Recipient {}

impl Hash for Recipient {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.compared_parts().hash(state);
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Public::Pair(PublicHalf { ssh: Some(edwards), .. }) => {
                f.write_str(&ssh_public_line(*edwards)?)
            }
            Public::Pair(PublicHalf { scheme, public_key, .. }) => {
                f.write_str(&encoding::encode(scheme.public_prefix(), public_key))
            }
            Public::Plugin(recipient) => f.write_str(&recipient.text),
        }
    }
}

impl fmt::Debug for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recipient({self})")
    }
}

/// The line of a `.pub` file, with no comment.
fn ssh_public_line(edwards: [u8; 32]) -> Result<String, fmt::Error> {
    PublicKey::from(KeyData::from(Ed25519PublicKey(edwards))).to_openssh().map_err(|_| fmt::Error)
}
