//! Tests of every flavour of every backend that this CPU can run.
//!
//! A backend that the CPU lacks is skipped, so two variables say what to expect. Each holds names
//! such as `vaes256`, `aesni+avx` or `neon+sha3`, separated by spaces:
//!
//! - `AEGISX_EXPECT_BACKENDS`: these must run.
//! - `AEGISX_EXPECT_BROKEN`: these must fail their known-answer check, and no others may.

mod batch;
mod behaviour;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod libaegis;
mod paper;
mod reference;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod registers;
mod rfc;
mod selection;

use std::env;
use std::sync::LazyLock;

use super::engine::Forged;
use super::flavour::Flavour;
use super::{Cipher, Engine};

/// The working flavours, by name.
static ENGINES: LazyLock<Vec<(&str, Engine)>> = LazyLock::new(|| {
    let (mut engines, mut broken) = (Vec::new(), Vec::new());
    for flavour in Flavour::detect() {
        match Engine::check(flavour) {
            Ok(engine) => engines.push((flavour.name(), engine)),
            Err(_) => broken.push(flavour.name()),
        }
    }
    assert_eq!(broken, names_in("AEGISX_EXPECT_BROKEN"), "failed the check");
    for expected in names_in("AEGISX_EXPECT_BACKENDS") {
        let ran = engines.iter().any(|&(name, _)| name == expected);
        assert!(ran, "{expected} does not run here");
    }
    engines
});

fn names_in(variable: &str) -> Vec<String> {
    let list = env::var(variable).unwrap_or_default();
    list.split_whitespace().map(String::from).collect()
}

fn report(what: &str) {
    let names: Vec<_> = ENGINES.iter().map(|&(name, _)| name).collect();
    println!("{what} passed on: {}", names.join(" "));
}

/// Bytes with no short period, the same on every run.
fn noise(seed: usize, len: usize) -> Vec<u8> {
    let mut state = seed as u64;
    let next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        (state >> 56) as u8
    };
    std::iter::repeat_with(next).take(len).collect()
}

#[derive(Debug)]
struct Message {
    cipher: Cipher,
    key: Vec<u8>,
    nonce: Vec<u8>,
    ad: Vec<u8>,
    plaintext: Vec<u8>,
}

#[derive(Debug, PartialEq)]
struct Sealed {
    ciphertext: Vec<u8>,
    short_tag: [u8; 16],
    long_tag: [u8; 32],
}

impl Message {
    fn from_seed(cipher: Cipher, seed: usize, ad_len: usize, len: usize) -> Self {
        let mut bytes = noise(seed, 2 * cipher.key_len() + ad_len + len).into_iter();
        let mut take = |len| bytes.by_ref().take(len).collect();
        Self {
            cipher,
            key: take(cipher.key_len()),
            nonce: take(cipher.key_len()),
            ad: take(ad_len),
            plaintext: take(len),
        }
    }

    /// Asserts that every engine seals this as `expected` and opens it again, with both tag sizes,
    /// in a buffer that starts `misalignment` bytes into a cache line.
    fn assert_seals_as(&self, expected: &Sealed, misalignment: usize) {
        const GUARD: u8 = 0xa5;
        let len = self.plaintext.len();
        let mut buffer = vec![GUARD; 64 + misalignment + len + 64];
        let start = 64 - buffer.as_ptr().addr() % 64 + misalignment;
        let data = &mut buffer[start..][..len];
        data.copy_from_slice(&self.plaintext);

        self.assert_round_trips(data, &expected.ciphertext, &expected.short_tag);
        self.assert_round_trips(data, &expected.ciphertext, &expected.long_tag);

        buffer.drain(start..start + len);
        assert!(buffer.iter().all(|&byte| byte == GUARD), "wrote outside");
    }

    fn assert_round_trips<const TAG: usize>(
        &self,
        data: &mut [u8],
        ciphertext: &[u8],
        tag: &[u8; TAG],
    ) {
        let Self { cipher, key, nonce, ad, plaintext } = self;
        for (name, engine) in &*ENGINES {
            let case = format!("{cipher} on {name}, {} + {} bytes", ad.len(), data.len());
            assert_eq!(&engine.seal(*cipher, key, nonce, ad, data), tag, "{case}");
            assert!(data == ciphertext, "wrong ciphertext: {case}");
            let verdict = engine.open(*cipher, key, nonce, ad, data, tag);
            assert_eq!(verdict, Ok(()), "{case}");
            assert!(data == plaintext, "wrong plaintext: {case}");
        }
    }

    /// Asserts that every engine refuses `ciphertext` under this key, nonce and associated data,
    /// and wipes it.
    fn assert_refuses<const TAG: usize>(&self, ciphertext: &[u8], tag: &[u8; TAG]) {
        let Self { cipher, key, nonce, ad, .. } = self;
        for (name, engine) in &*ENGINES {
            let mut data = ciphertext.to_vec();
            let verdict = engine.open(*cipher, key, nonce, ad, &mut data, tag);
            assert_eq!(verdict, Err(Forged), "{cipher} on {name}");
            assert!(data.iter().all(|&byte| byte == 0), "{cipher} on {name} left data");
        }
    }
}
