//! Times single runs of a cipher, and of the AES rounds in it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::cipher::{Backend, Cipher, Family};
use crate::error::{Error, Result};
use crate::format::TAG_LEN;
use crate::io::Buffer;

/// Times the ciphers on messages in memory, under a key that is no secret.
#[derive(Default)]
pub(super) struct Stopwatch(Buffer);

impl Stopwatch {
    /// How long it takes to seal `count` messages of `len` bytes, and then to open them, with
    /// initialization and tag.
    ///
    /// One buffer is sealed over and over and then opened in reverse, so every `open` is a real one
    /// that succeeds, and nothing is copied.
    pub fn time(
        &mut self,
        backend: Backend,
        cipher: Cipher,
        len: usize,
        count: u16,
    ) -> Result<[Duration; 2]> {
        let engine = backend.engine()?;
        self.0.grow(len)?;
        let data = black_box(&mut self.0[..len]);
        let key = &[0x5a; 32][..cipher.key_len()];
        let nonce = |number: usize| [number as u8; 32];
        let mut tags = vec![[0; TAG_LEN]; count.into()];
        let start = Instant::now();
        for (number, tag) in tags.iter_mut().enumerate() {
            *tag = engine.seal(cipher, key, &nonce(number)[..key.len()], &[], data);
        }
        let sealed = Instant::now();
        for (number, tag) in tags.iter().enumerate().rev() {
            engine.open(cipher, key, &nonce(number)[..key.len()], &[], data, tag).map_err(
                |_| Error::Unavailable(format!("{cipher} on {backend} cannot open what it sealed")),
            )?;
        }
        Ok([sealed - start, sealed.elapsed()])
    }
}

/// How long the AES rounds alone take that `family` spends on `len` bytes, when none waits for
/// another. No code on `backend` can beat that. [`Backend::Soft`] has no such limit.
pub(super) fn time_aes(backend: Backend, family: Family, len: usize) -> Result<Option<Duration>> {
    let engine = backend.engine()?;
    let start = Instant::now();
    Ok(engine.spin_aes(family, len as u64).then(|| start.elapsed()))
}
