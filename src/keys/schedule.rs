//! The key schedule: everything that derives from a file key, and the slots that hold one.

use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use zeroize::Zeroizing;

use super::{Secret, random};
use crate::cipher::{Cipher, Engine};
use crate::error::Result;
use crate::format::{Fixed, Header, MAC_LEN, Slot, SlotType, TAG_LEN};

/// Each wrapping key is bound to a random slot id and used once, so one nonce serves them all.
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

    /// A new slot that holds this key under `secret`.
    pub(super) fn wrap(
        &self,
        engine: Engine,
        fixed: Fixed,
        kind: SlotType,
        params: Vec<u8>,
        secret: &Secret,
    ) -> Result<Slot> {
        let mut slot = Slot { type_byte: kind as u8, params, id: random()?, wrapped_key: [0; 64] };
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
    /// Calls `cipher` with the key and the nonce of one segment.
    pub fn with_nonce<T>(
        &self,
        index: u64,
        last: bool,
        cipher: impl FnOnce(&[u8], &[u8]) -> T,
    ) -> T {
        let (key, base) = self.0.split_at(self.0.len() / 2);
        let mut nonce = Zeroizing::new([0; 32]);
        nonce[..8].copy_from_slice(&index.to_le_bytes());
        nonce[8] = last.into();
        for (byte, base) in nonce.iter_mut().zip(base) {
            *byte ^= base;
        }
        cipher(key, &nonce[..base.len()])
    }
}

fn wrapping_key(secret: &Secret, fixed: Fixed, slot: &Slot) -> Secret {
    let mut key = Secret::zeroed();
    kdf(secret, &[b"aegisx v1 slot", &fixed.to_bytes(), &slot.context()], key.bytes_mut());
    key
}

fn kdf(secret: &Secret, info: &[&[u8]], output: &mut [u8]) {
    Hkdf::<Sha256>::new(None, secret.bytes())
        .expand_multi_info(info, output)
        .expect("at most 64 bytes are asked for, of the 8,160 that HKDF can give");
}
