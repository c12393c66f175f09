//! age's `X25519` and `mlkem768x25519` stanzas (c2sp.org/age), around the seed of a slot's secret.
//!
//! A token's plugin may hand out a plain age recipient, and it can then open nothing but these
//! stanzas. So the slot of every age recipient holds one.

#[cfg(test)]
mod tests;

use base64ct::{Base64Unpadded, Encoding};
use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit, Nonce};
use hkdf::Hkdf;
use hpke::aead::{AeadTag, ChaCha20Poly1305 as HpkeAead};
use hpke::kdf::HkdfSha256;
use hpke::kem::XWing;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use sha2::Sha256;
use x25519_dalek::{PublicKey, SharedSecret, StaticSecret};

use super::invalid::invalid;
use super::key_type::Scheme;
use super::plugin::params::parse_params;
use super::plugin::stanza::Stanza;
use super::{Secret, Seed};
use crate::error::Result;
use crate::format::{Slot, SlotFormat};

const X25519_INFO: &[u8] = b"age-encryption.org/v1/X25519";
const POST_QUANTUM_INFO: &[u8] = b"age-encryption.org/mlkem768x25519";
/// The encrypted seed and its tag.
const BODY_LEN: usize = 32;

impl Scheme {
    /// The first argument of its stanzas.
    fn stanza_type(self) -> &'static str {
        match self {
            Self::X25519 => "X25519",
            Self::PostQuantum => "mlkem768x25519",
        }
    }

    pub(super) fn is_type_of(self, stanza: &Stanza) -> bool {
        stanza.words()[0] == self.stanza_type()
    }
}

/// The stanzas that `slot` holds. There are none in a slot of another format, or a malformed one.
pub(super) fn stanzas_of(slot: &Slot) -> Vec<Stanza> {
    let scheme = match slot.format() {
        Some(SlotFormat::AgeX25519) => Scheme::X25519,
        Some(SlotFormat::AgePostQuantum) => Scheme::PostQuantum,
        Some(SlotFormat::Plugin) => return parse_params(slot).unwrap_or_default().1,
        _ => return Vec::new(),
    };
    let stanza = |(share, body): (_, &[u8; BODY_LEN])| {
        Stanza::new(&[scheme.stanza_type(), &Base64Unpadded::encode_string(share)], body)
    };
    slot.params.split_last_chunk().map(stanza).into_iter().collect()
}

/// Wraps `seed` in a new stanza, and returns that as a slot's params: the share, and then the body.
pub(super) fn wrap(scheme: Scheme, public_key: &[u8], seed: &Seed) -> Result<Vec<u8>> {
    match scheme {
        Scheme::X25519 => wrap_x25519(&Secret::random()?, public_key, seed),
        Scheme::PostQuantum => wrap_post_quantum(public_key, seed),
    }
    .ok_or_else(|| invalid("not a valid public key"))
}

/// The seed in `stanza`, if that is well-formed and was made for `secret_key`.
pub(super) fn unwrap(scheme: Scheme, secret_key: &Secret, stanza: &Stanza) -> Option<Seed> {
    if !scheme.is_type_of(stanza) || stanza.body.len() != BODY_LEN {
        return None;
    }
    let [_, share] = stanza.words()[..] else { return None };
    let share = Base64Unpadded::decode_vec(share).ok()?;
    let (encrypted, tag) = stanza.body.split_first_chunk()?;
    let mut seed = Seed::new(*encrypted);
    match scheme {
        Scheme::X25519 => open_x25519(secret_key, &share, &mut seed, tag),
        Scheme::PostQuantum => open_post_quantum(secret_key, &share, &mut seed, tag),
    }?;
    Some(seed)
}

fn wrap_x25519(ephemeral: &Secret, public_key: &[u8], seed: &Seed) -> Option<Vec<u8>> {
    let (ephemeral, recipient) = (StaticSecret::from(*ephemeral.bytes()), point(public_key)?);
    let share = PublicKey::from(&ephemeral);
    let cipher = x25519_cipher(&ephemeral.diffie_hellman(&recipient), &share, &recipient)?;
    let mut body = seed.clone();
    let tag =
        cipher.encrypt_inout_detached(&Nonce::default(), &[], body[..].as_mut().into()).ok()?;
    Some([share.as_bytes(), &body[..], &tag].concat())
}

fn open_x25519(secret_key: &Secret, share: &[u8], seed: &mut Seed, tag: &[u8]) -> Option<()> {
    let (identity, share) = (StaticSecret::from(*secret_key.bytes()), point(share)?);
    let cipher = x25519_cipher(&identity.diffie_hellman(&share), &share, &(&identity).into())?;
    let buffer = seed[..].as_mut().into();
    cipher.decrypt_inout_detached(&Nonce::default(), &[], buffer, tag.try_into().ok()?).ok()
}

fn point(bytes: &[u8]) -> Option<PublicKey> {
    <[u8; 32]>::try_from(bytes).ok().map(PublicKey::from)
}

/// The cipher of one stanza's body. Each share is new, which is what allows the zero nonce.
fn x25519_cipher(
    shared: &SharedSecret,
    share: &PublicKey,
    recipient: &PublicKey,
) -> Option<ChaCha20Poly1305> {
    // A point of small order gives a shared secret that everyone knows.
    if !shared.was_contributory() {
        return None;
    }
    let salt = [share.to_bytes(), recipient.to_bytes()].concat();
    let mut key = Secret::zeroed();
    Hkdf::<Sha256>::new(Some(&salt), shared.as_bytes())
        .expand(X25519_INFO, key.bytes_mut())
        .ok()?;
    Some(ChaCha20Poly1305::new(key.bytes().into()))
}

fn wrap_post_quantum(public_key: &[u8], seed: &Seed) -> Option<Vec<u8>> {
    let public_key = <XWing as Kem>::PublicKey::from_bytes(public_key).ok()?;
    let (enc, body) = hpke::single_shot_seal::<HpkeAead, HkdfSha256, XWing>(
        &OpModeS::Base,
        &public_key,
        POST_QUANTUM_INFO,
        &**seed,
        &[],
    )
    .ok()?;
    Some([&enc.to_bytes()[..], &body].concat())
}

fn open_post_quantum(secret_key: &Secret, enc: &[u8], seed: &mut Seed, tag: &[u8]) -> Option<()> {
    hpke::single_shot_open_inout_detached::<HpkeAead, HkdfSha256, XWing>(
        &OpModeR::Base,
        &<XWing as Kem>::PrivateKey::from_bytes(secret_key.bytes()).ok()?,
        &<XWing as Kem>::EncappedKey::from_bytes(enc).ok()?,
        POST_QUANTUM_INFO,
        seed[..].as_mut().into(),
        &[],
        &AeadTag::from_bytes(tag).ok()?,
    )
    .ok()
}
