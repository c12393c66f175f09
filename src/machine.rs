//! What this machine lends to the work: a cipher backend and threads.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::cipher::{self, Backend, BackendError, Cipher, Engine, Family};
use crate::error::{Error, Result};
use crate::format::TAG_LEN;
use crate::io::Buffer;
use crate::sys;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    /// None stands for the best one that works.
    pub backend: Option<Backend>,
    pub threads: usize,
}

impl Default for Machine {
    fn default() -> Self {
        Self { backend: None, threads: sys::available_cores() }
    }
}

impl Machine {
    pub fn engine(self) -> Result<Engine> {
        self.backend.map_or_else(|| Backend::best(drop), Ok)?.engine()
    }
}

impl Backend {
    /// Every backend, the best first. This CPU may lack some.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter()
    }

    /// The best backend that works. Better ones that fail their check are reported on the way.
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`] if none works.
    pub fn best(on_failed_check: impl FnMut(Self)) -> Result<Self> {
        let none =
            || Error::Unavailable("no cipher backend passes its self-test on this CPU".into());
        Engine::auto(on_failed_check).map(Engine::backend).ok_or_else(none)
    }

    /// Checks that this CPU has the instructions, and that they give known answers.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSettings`] if it lacks them, and [`Error::Unavailable`] for a wrong answer.
    pub fn check(self) -> Result<()> {
        self.engine().map(drop)
    }

    /// The member of `family` that suits this backend.
    ///
    /// # Errors
    ///
    /// Those of [`Self::check`].
    pub fn preferred(self, family: Family) -> Result<Cipher> {
        Ok(self.engine()?.preferred(family))
    }

    /// The features of this CPU that decide which backends it can run.
    pub fn cpu_features() -> Vec<&'static str> {
        cipher::cpu_features()
    }

    pub(crate) fn engine(self) -> Result<Engine> {
        Engine::new(self).map_err(|error| match error {
            BackendError::Unsupported => {
                Error::InvalidSettings("this CPU lacks the instructions of that backend")
            }
            BackendError::FailedSelfTest => {
                Error::Unavailable(format!("the {self} backend gives wrong answers on this CPU"))
            }
        })
    }
}

/// Times the ciphers on messages in memory, under a key that is no secret.
#[derive(Default)]
pub struct Stopwatch(Buffer);

impl Stopwatch {
    /// How long it takes to seal `count` messages of `len` bytes, and then to open them, with
    /// initialization and tag.
    ///
    /// One buffer is sealed over and over and then opened in reverse, so every `open` is a real one
    /// that succeeds, and nothing is copied.
    ///
    /// # Errors
    ///
    /// Those of [`Backend::check`], and [`Error::Unavailable`] if memory is short.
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

    /// How long the AES rounds alone take that `family` spends on `len` bytes, when none waits for
    /// another. No code on `backend` can beat that. [`Backend::Soft`] has no such limit.
    ///
    /// # Errors
    ///
    /// Those of [`Backend::check`].
    pub fn time_aes(
        &mut self,
        backend: Backend,
        family: Family,
        len: usize,
    ) -> Result<Option<Duration>> {
        let engine = backend.engine()?;
        let start = Instant::now();
        Ok(engine.spin_aes(family, len as u64).then(|| start.elapsed()))
    }
}

impl std::fmt::Debug for Stopwatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Stopwatch").finish_non_exhaustive()
    }
}
