//! The settings for reading files.

use std::io::{Read, Write};
use std::sync::Arc;

use crate::cipher::Backend;
use crate::error::{Error, Result};
use crate::format::Header;
use crate::io::armor::Decoded;
use crate::io::{Sink, Source, read_header};
use crate::keys::{
    Answers, DeferredKeys, KeySource, Passphrase, PassphraseCredential, PassphraseSource,
    PluginHost, SecretKey, Unwrapped, Unwrappers,
};
use crate::machine::Machine;
use crate::payload::{Extent, Payload, Reader, Run, Walk, running_total};

/// Decrypts with a set of credentials, of which one has to fit. It detects armor and padding.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Decryptor {
    pub(crate) unwrappers: Unwrappers,
    pub(crate) machine: Machine,
}

impl Decryptor {
    /// A decryptor with the default settings and no credential yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a passphrase to try, after the keys.
    pub fn passphrase(self, passphrase: &Passphrase) -> Self {
        self.passphrase_from(Arc::new(passphrase.clone()))
    }

    /// Adds a source of passphrases, which is asked only for a file that no key opens.
    pub fn passphrase_from(mut self, source: Arc<dyn PassphraseSource>) -> Self {
        self.unwrappers.list.push(Arc::new(PassphraseCredential::new(source)));
        self
    }

    /// Adds a key to try.
    pub fn key(mut self, key: &SecretKey) -> Self {
        self.unwrappers.list.push(key.unwrapper());
        self
    }

    /// Adds a source of keys, which is asked only for a file that no key at hand opens. Sources of
    /// keys and of passphrases are asked in the order in which they were added.
    pub(crate) fn keys_from(mut self, source: Arc<dyn KeySource>) -> Self {
        self.unwrappers.list.push(Arc::new(DeferredKeys::new(source)));
        self
    }

    /// Lets the age plugins run that its keys name. They are looked for in `PATH`, and are tried
    /// after the other keys, in their turn among the sources. A file never chooses a plugin.
    pub fn plugins(mut self, host: Arc<dyn PluginHost>) -> Self {
        self.unwrappers.plugins = Some(host);
        self
    }

    /// Sets the most Argon2 memory that a file may ask for. The default is 2 GiB. Memory × passes,
    /// summed over the slots tried, may be 8 times that.
    pub fn kdf_limit(mut self, bytes: u64) -> Self {
        self.unwrappers.stretcher.limit = bytes;
        self
    }

    /// Sets the most threads to use. The default is one for each core that this process may use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.machine.threads = threads.max(1);
        self.unwrappers.stretcher.threads = self.machine.threads;
        self
    }

    /// Sets the cipher backend. The default is the best one that works on this CPU.
    pub(crate) fn backend(mut self, backend: Backend) -> Self {
        self.machine.backend = Some(backend);
        self
    }

    /// Has `observer` told `true` when Argon2id starts, and `false` when it ends.
    pub(crate) fn on_kdf(mut self, observer: impl Fn(bool) + Send + Sync + 'static) -> Self {
        self.unwrappers.stretcher.observer = Some(Arc::new(observer));
        self
    }

    /// Reads and authenticates the header of `input`, and returns a reader of its data.
    ///
    /// # Errors
    ///
    /// [`WrongKey`](Error::WrongKey), [`KdfLimit`](Error::KdfLimit),
    /// [`Unsupported`](Error::Unsupported), [`Read`](Error::Read), or
    /// [damage](Error::is_damage).
    pub fn reader<R: Read>(&self, input: R) -> Result<Reader<R>> {
        let (header, input) = read_header(input)?;
        let payload = self.payload(&[header], &mut Answers::default(), false)?;
        Ok(Reader::new(Arc::new(payload), input))
    }

    /// Decrypts all of `input` in parallel, flushes `output`, and returns the length of the data.
    ///
    /// `progress` is told, in order and from any of the threads, how many bytes are done so far,
    /// padding included.
    ///
    /// # Errors
    ///
    /// Those of [`Self::reader`], and [`Write`](Error::Write). What was written by then is
    /// authentic, but only the start of the data.
    pub fn decrypt(
        &self,
        input: impl Read + Send,
        mut output: impl Write + Send,
        progress: impl FnMut(u64) + Send,
    ) -> Result<u64> {
        let (header, segments) = read_header(Source::reader(input))?;
        let segments = match segments {
            Decoded::Binary(rest) => rest,
            Decoded::Armored(text) => Source::armor(text),
        };
        let payload = self.payload(&[header], &mut Answers::default(), false)?;
        let mut walk = Walk::new(Arc::new(payload), Extent::WHOLE, None);
        let run = Run { threads: self.machine.threads, progress: &mut running_total(progress) };
        walk.run(segments, &mut output, run)?;
        output.finish()?;
        Ok(walk.released_len())
    }

    /// Unlocks the first of `headers` that opens. Salvage can do without a mac, since a slot vouches
    /// for all that the segments depend on.
    pub(crate) fn payload(
        &self,
        headers: &[Header],
        answers: &mut Answers,
        is_salvage: bool,
    ) -> Result<Payload> {
        let engine = self.machine.engine()?;
        let Unwrapped { header, slot, file_key, is_authentic } =
            self.unwrappers.file_key(headers, engine, answers)?;
        if !is_authentic && !is_salvage {
            return Err(Error::DamagedHeader("its mac is wrong, so it was altered"));
        }
        Ok(Payload::new(engine, header, slot, file_key))
    }
}
