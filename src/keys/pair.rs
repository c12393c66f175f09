//! Key pairs as credentials. An age recipient's slot holds [age's stanza](super::age). An SSH key's
//! slot, like those of release 0.1, takes its secret from HPKE (RFC 9180) in base mode, export only.

use hpke::aead::ExportOnlyAead;
use hpke::kdf::HkdfSha256;
use hpke::kem::{X25519HkdfSha256, XWing};
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};

use super::invalid::invalid;
use super::key_type::Scheme;
use super::schedule::secret_of;
use super::secret::random_seed;
use super::{Secret, Trial, Unwrap, Wrap, WrapContext, Wrapped, age};
use crate::error::Result;
use crate::format::{Slot, SlotFormat, SlotType};

const INFO: &[u8] = b"aegisx v1 recipient";

/// The public half of a key pair.
#[derive(Clone, Debug)]
pub(super) struct PublicHalf {
    pub scheme: Scheme,
    pub public_key: Vec<u8>,
    /// The Ed25519 key, if it was given as that.
    pub ssh: Option<[u8; 32]>,
}

impl Wrap for PublicHalf {
    fn slot_format(&self) -> SlotFormat {
        match (self.scheme, self.ssh) {
            (Scheme::X25519, Some(_)) => SlotFormat::HpkeX25519,
            (Scheme::X25519, None) => SlotFormat::AgeX25519,
            (Scheme::PostQuantum, _) => SlotFormat::AgePostQuantum,
        }
    }

    fn identity(&self) -> Option<&[u8]> {
        Some(&self.public_key)
    }

    fn public_key(&self) -> Option<&[u8]> {
        Some(&self.public_key)
    }

    fn wrap(&self, _: &WrapContext) -> Result<Wrapped> {
        if self.slot_format().is_age_stanza() {
            let seed = random_seed()?;
            let params = age::wrap(self.scheme, &self.public_key, &seed)?;
            return Ok(Wrapped::new(params, secret_of(&seed)));
        }
        let (enc, secret) = encapsulate::<X25519HkdfSha256>(&self.public_key)
            .ok_or_else(|| invalid("not a valid public key"))?;
        Ok(Wrapped::new(enc, secret))
    }
}

/// The secret half of a key pair.
#[derive(Debug)]
pub(super) struct SecretHalf(pub Scheme, pub Secret);

impl SecretHalf {
    fn secret_for(&self, slot: &Slot) -> Option<Secret> {
        let Self(scheme, secret_key) = self;
        match slot.format()? {
            SlotFormat::HpkeX25519 => decapsulate::<X25519HkdfSha256>(secret_key, &slot.params),
            SlotFormat::HpkePostQuantum => decapsulate::<XWing>(secret_key, &slot.params),
            _ => (age::stanzas_of(slot).iter())
                .find_map(|stanza| age::unwrap(*scheme, secret_key, stanza))
                .map(|seed| secret_of(&seed)),
        }
    }
}

impl Unwrap for SecretHalf {
    fn may_open(&self, kind: SlotType) -> bool {
        kind == self.0.slot_type()
    }

    fn unwrap(&self, trial: &mut Trial) -> Result<()> {
        trial.try_slots_once(|slot| Ok(self.secret_for(slot))).map(drop)
    }
}

impl Scheme {
    pub fn public_key(self, secret_key: &Secret) -> Option<Vec<u8>> {
        match self {
            Self::X25519 => public_key::<X25519HkdfSha256>(secret_key),
            Self::PostQuantum => public_key::<XWing>(secret_key),
        }
    }
}

fn public_key<K: Kem>(secret_key: &Secret) -> Option<Vec<u8>> {
    let secret_key = K::PrivateKey::from_bytes(secret_key.bytes()).ok()?;
    Some(K::sk_to_pk(&secret_key).to_bytes().to_vec())
}

/// A fresh `enc` and the secret that it stands for, unless `public_key` is invalid.
fn encapsulate<K: Kem>(public_key: &[u8]) -> Option<(Vec<u8>, Secret)> {
    let public_key = K::PublicKey::from_bytes(public_key).ok()?;
    let (enc, context) =
        hpke::setup_sender::<ExportOnlyAead, HkdfSha256, K>(&OpModeS::Base, &public_key, INFO)
            .ok()?;
    let mut secret = Secret::zeroed();
    context.export(&[], secret.bytes_mut()).ok()?;
    Some((enc.to_bytes().to_vec(), secret))
}

fn decapsulate<K: Kem>(secret_key: &Secret, enc: &[u8]) -> Option<Secret> {
    let secret_key = K::PrivateKey::from_bytes(secret_key.bytes()).ok()?;
    let enc = K::EncappedKey::from_bytes(enc).ok()?;
    let context = hpke::setup_receiver::<ExportOnlyAead, HkdfSha256, K>(
        &OpModeR::Base,
        &secret_key,
        &enc,
        INFO,
    )
    .ok()?;
    let mut secret = Secret::zeroed();
    context.export(&[], secret.bytes_mut()).ok()?;
    Some(secret)
}
