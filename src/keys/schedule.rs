//! The key schedule: everything that derives from a file key, and the slots that hold one.

use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::{Secret, Seed, Wrap, random};
use crate::cipher::{Cipher, Engine};
use crate::error::Result;
use crate::format::{Fixed, Header, MAC_LEN, Slot, TAG_LEN};

/// One nonce serves every wrapping key, because none of them seals two messages. Each is bound to a
/// slot id, which is either random or derived from the very file key that it seals.
const WRAP_NONCE: [u8; 32] = [0; 32];

/// The root of a file's keys. A new one is drawn for each payload.
#[derive(Clone)]
pub(crate) struct FileKey(Secret);

impl FileKey {
    pub fn generate() -> Result<Self> {
        Secret::random().map(Self)
    }

    #[cfg(test)]
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    /// A new slot for `owner`, which holds this key under `secret`.
    pub(super) fn wrap(
        &self,
        engine: Engine,
        fixed: Fixed,
        owner: &dyn Wrap,
        params: Vec<u8>,
        secret: &Secret,
    ) -> Result<Slot> {
        let type_byte = owner.slot_format() as u8;
        let mut slot = Slot { type_byte, params, id: [0; 16], wrapped_key: [0; 64] };
        slot.id = match owner.public_key() {
            Some(public_key) => self.slot_id(fixed, &slot, public_key),
            None => random()?,
        };
        let key = wrapping_key(secret, fixed, &slot);
        let (body, tag) = slot.wrapped_key.split_at_mut(32);
        body.copy_from_slice(self.0.bytes());
        tag.copy_from_slice(&engine.seal::<TAG_LEN>(
            Cipher::Aegis256,
            key.bytes(),
            &WRAP_NONCE,
            &[],
            body,
        ));
        Ok(slot)
    }

    /// Whether the id of `slot` says that it was made for `owner`, in any of that key's formats.
    pub fn is_owner(&self, fixed: Fixed, slot: &Slot, owner: &dyn Wrap) -> bool {
        slot.slot_type() == Some(owner.slot_type())
            && owner
                .public_key()
                .is_some_and(|key| self.slot_id(fixed, slot, key).ct_eq(&slot.id).into())
    }

    fn slot_id(&self, fixed: Fixed, slot: &Slot, public_key: &[u8]) -> [u8; 16] {
        let mut id = [0; 16];
        kdf(&self.0, &[b"aegisx v1 slot id", &fixed.to_bytes(), &slot.head(), public_key], &mut id);
        id
    }

    /// The key in `slot`, if `secret` is the one that it was wrapped under.
    pub(super) fn unwrap(
        engine: Engine,
        fixed: Fixed,
        slot: &Slot,
        secret: &Secret,
    ) -> Option<Self> {
        let key = wrapping_key(secret, fixed, slot);
        let (body, tag) = slot.wrapped_key.split_last_chunk::<TAG_LEN>()?;
        let mut file_key = Secret::from_slice(body)?;
        engine
            .open(Cipher::Aegis256, key.bytes(), &WRAP_NONCE, &[], file_key.bytes_mut(), tag)
            .ok()?;
        Some(Self(file_key))
    }

    /// An authentic header of `len` bytes.
    pub fn header(&self, fixed: Fixed, slots: &[Slot], len: usize) -> Result<Header> {
        Header::build(fixed, slots, len, |covered| self.mac(fixed, covered))
    }

    pub fn mac(&self, fixed: Fixed, covered: &[u8]) -> [u8; MAC_LEN] {
        self.hmac(fixed, covered).finalize().into_bytes().into()
    }

    pub fn authenticates(&self, header: &Header) -> bool {
        let (covered, mac) = header.split_mac();
        self.hmac(header.fixed, covered).verify_slice(mac).is_ok()
    }

    fn hmac(&self, fixed: Fixed, covered: &[u8]) -> Hmac<Sha256> {
        let mut key = Secret::zeroed();
        kdf(&self.0, &[b"aegisx v1 header", &fixed.to_bytes()], key.bytes_mut());
        Hmac::new_from_slice(key.bytes())
            .expect("HMAC takes a key of any length")
            .chain_update(covered)
    }

    pub fn payload_key(&self, fixed: Fixed) -> PayloadKey {
        let mut material = Zeroizing::new(vec![0; 2 * fixed.cipher.key_len()]);
        kdf(&self.0, &[b"aegisx v1 payload", &fixed.to_bytes()], &mut material);
        PayloadKey(material)
    }
}

/// The key and the base nonce of a file's segments.
pub(crate) struct PayloadKey(Zeroizing<Vec<u8>>);

impl PayloadKey {
    /// The key of every segment.
    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.0.len() / 2]
    }

    /// The nonce of one segment.
    pub fn nonce(&self, index: u64, last: bool) -> Nonce {
        let base = &self.0[self.0.len() / 2..];
        let mut nonce = Nonce { bytes: Zeroizing::new([0; 32]), len: base.len() };
        nonce.bytes[..8].copy_from_slice(&index.to_le_bytes());
        nonce.bytes[8] = last.into();
        for (byte, base) in nonce.bytes.iter_mut().zip(base) {
            *byte ^= base;
        }
        nonce
    }
}

/// A segment's nonce. It is derived from the file key, and so is wiped like a key.
pub(crate) struct Nonce {
    bytes: Zeroizing<[u8; 32]>,
    len: usize,
}

impl std::ops::Deref for Nonce {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

fn wrapping_key(secret: &Secret, fixed: Fixed, slot: &Slot) -> Secret {
    let mut key = Secret::zeroed();
    kdf(secret, &[b"aegisx v1 slot", &fixed.to_bytes(), &slot.context()], key.bytes_mut());
    key
}

fn kdf(secret: &Secret, info: &[&[u8]], output: &mut [u8]) {
    kdf_of(secret.bytes(), info, output);
}

/// The secret of a slot that holds age's stanzas, from the seed that those wrap.
pub(super) fn secret_of(seed: &Seed) -> Secret {
    let mut secret = Secret::zeroed();
    kdf_of(&**seed, &[b"aegisx v1 plugin"], secret.bytes_mut());
    secret
}

fn kdf_of(material: &[u8], info: &[&[u8]], output: &mut [u8]) {
    Hkdf::<Sha256>::new(None, material)
        .expand_multi_info(info, output)
        .expect("at most 64 bytes are asked for, of the 8,160 that HKDF can give");
}
