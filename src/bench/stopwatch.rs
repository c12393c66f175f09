//! Times single runs of a cipher, and of the AES rounds in it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::cipher::{Backend, Cipher, Family, Message};
use crate::error::{Error, Result};
use crate::format::TAG_LEN;
use crate::io::Buffer;

const KEY: [u8; 32] = [0x5a; 32];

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
        let key = &KEY[..cipher.key_len()];
        let nonce = |number: usize| [number as u8; 32];
        let mut tags = vec![[0; TAG_LEN]; count.into()];
        let start = Instant::now();
        for (number, tag) in tags.iter_mut().enumerate() {
            *tag = engine.seal(cipher, key, &nonce(number)[..key.len()], &[], data);
        }
        let sealed = Instant::now();
        for (number, tag) in tags.iter().enumerate().rev() {
            engine
                .open(cipher, key, &nonce(number)[..key.len()], &[], data, tag)
                .map_err(|_| cannot_open(backend, cipher))?;
        }
        Ok([sealed - start, sealed.elapsed()])
    }

    /// The same for one batch of `count` messages, laid out as the segments of a cached file are:
    /// plaintext in one piece, and ciphertext with tags between, off the start of a cache line.
    pub fn time_batch(
        &mut self,
        backend: Backend,
        cipher: Cipher,
        len: usize,
        count: usize,
    ) -> Result<[Duration; 2]> {
        let (engine, key) = (backend.engine()?, &KEY[..cipher.key_len()]);
        self.0.grow(count * (len + TAG_LEN))?;
        let mut plain = batch(&mut self.0, key, len, len, count);
        let start = Instant::now();
        engine.seal_batch(cipher, key, black_box(&mut plain));
        let sealing = start.elapsed();

        let mut sealed = batch(&mut self.0, key, len, len + TAG_LEN, count);
        engine.seal_batch(cipher, key, &mut sealed);
        let start = Instant::now();
        if engine.open_batch(cipher, key, &mut sealed) < count {
            return Err(cannot_open(backend, cipher));
        }
        Ok([sealing, start.elapsed()])
    }
}

fn batch<'a>(
    bytes: &'a mut [u8],
    nonce: &'a [u8],
    len: usize,
    stride: usize,
    count: usize,
) -> Vec<Message<'a>> {
    let messages = bytes.chunks_exact_mut(stride).take(count);
    messages.map(|it| Message { nonce, data: (&mut it[..len]).into(), tag: [0; _] }).collect()
}

fn cannot_open(backend: Backend, cipher: Cipher) -> Error {
    Error::Unavailable(format!("{cipher} on {backend} cannot open what it sealed"))
}

/// How long the AES rounds alone take that `family` spends on `len` bytes, when none waits for
/// another. No code on `backend` can beat that. [`Backend::Soft`] has no such limit.
pub(super) fn time_aes(backend: Backend, family: Family, len: usize) -> Result<Option<Duration>> {
    let engine = backend.engine()?;
    let start = Instant::now();
    Ok(engine.spin_aes(family, len as u64).then(|| start.elapsed()))
}
