//! Parses the text of exactly one key, with nothing around it.

use base64ct::{Base64, Base64Url, Encoding};

use super::encoding::{self, has_prefix};
use super::invalid::{invalid, mistyped};
use super::key::{Private, Public};
use super::key_type::{IDENTITY_PREFIX, KEY_TYPES, Scheme};
use super::pair::PublicHalf;
use super::plugin::{PluginIdentity, PluginRecipient};
use super::ssh::{self, PublicLine};
use super::{KeyType, Recipient, Secret, SecretKey, Seed, SshKey, age};
use crate::error::Result;
use crate::io::armor;

impl SecretKey {
    pub(super) fn parse_one(text: &str) -> Result<Self> {
        if let Some(kind) = secret_type(text) {
            let bytes = encoding::decode(kind.secret_prefix(), 32, text).map_err(mistyped)?;
            let secret =
                Secret::from_slice(&bytes).ok_or_else(|| mistyped("it is not 32 bytes"))?;
            return Ok(Self::new(kind, secret));
        }
        if let Some(secret) = bare_key(text) {
            return Ok(Self::new(KeyType::Symmetric, secret));
        }
        if has_prefix(text, IDENTITY_PREFIX) {
            return Ok(Self(Private::Plugin(PluginIdentity::parse(text)?)));
        }
        if text.starts_with(ssh::BEGIN) {
            return SshKey::from_text(text)?.secret_key();
        }
        let is_public = public_scheme(text).is_some() || PublicLine::split(text).is_some();
        Err(invalid(foreign(text).unwrap_or(if is_public {
            "this is a public key (a recipient), where a secret key is needed"
        } else {
            "not a key: expected AEGISX-KEY-1…, AGE-SECRET-KEY-…, AGE-PLUGIN-…, an OpenSSH private key, 64 hex digits or 44 characters of base64"
        })))
    }
}

impl Recipient {
    /// Parses `age1…`, `age1pq1…`, or a plugin's `age1NAME1…`.
    pub(super) fn parse_age(text: &str) -> Result<Self> {
        if let Some(name) = PluginRecipient::name_in(text) {
            return Ok(Self(Public::Plugin(PluginRecipient::parse(text, name)?)));
        }
        let scheme = public_scheme(text)
            .ok_or_else(|| invalid("not a recipient: expected age1…, age1pq1… or ssh-ed25519 …"))?;
        let public_key = encoding::decode(scheme.public_prefix(), scheme.public_key_len(), text)
            .map_err(mistyped)?;
        // A point of small order, or an ML-KEM key out of range, fails here and not at each file.
        age::wrap(scheme, &public_key, &Seed::default())?;
        Ok(Self(Public::Pair(PublicHalf { scheme, public_key: public_key.to_vec(), ssh: None })))
    }
}

fn secret_type(text: &str) -> Option<KeyType> {
    KEY_TYPES.into_iter().find(|kind| has_prefix(text, kind.secret_prefix()))
}

fn public_scheme(text: &str) -> Option<Scheme> {
    [Scheme::PostQuantum, Scheme::X25519]
        .into_iter()
        .find(|scheme| has_prefix(text, scheme.public_prefix()))
}

/// A symmetric key as `openssl rand -hex 32` or `-base64 32` prints it.
pub(super) fn bare_key(text: &str) -> Option<Secret> {
    let mut secret = Secret::zeroed();
    let bytes = secret.bytes_mut();
    // These decoders neither branch nor index on the symbols, which are the secret.
    let decoded = match text.len() {
        64 => base16ct::mixed::decode(text, bytes).ok().map(<[u8]>::len),
        44 => (Base64::decode(text, bytes).ok().map(<[u8]>::len))
            .or_else(|| Base64Url::decode(text, bytes).ok().map(<[u8]>::len)),
        _ => None,
    };
    (decoded == Some(32)).then_some(secret)
}

/// Names the keys that aegisx doesn't take.
pub(super) fn foreign(text: &str) -> Option<&'static str> {
    if text.as_bytes().starts_with(armor::BEGIN) {
        Some("this is an encrypted file or a protected key, not a key in the clear")
    } else {
        ssh::other_format(text)
    }
}
