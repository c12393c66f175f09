//! The settings for reading files.

use std::io::{Read, Write};

use crate::error::Result;
use crate::format::Header;
use crate::keys::{Passphrase, Search, SecretKey, Stretcher};
use crate::stream::{
    self, Blocking, Extent, Opened, Payload, Reader, Run, Sink, Source, WriteSink,
};

/// Decrypts with a set of credentials, of which one has to fit. It detects armor and padding.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Decryptor {
    keys: Vec<SecretKey>,
    passphrases: Vec<Passphrase>,
    stretcher: Stretcher,
}

impl Decryptor {
    /// A decryptor with the default settings and no credential yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a passphrase to try, after the keys.
    pub fn passphrase(mut self, passphrase: &Passphrase) -> Self {
        self.passphrases.push(passphrase.clone());
        self
    }

    /// Adds a key to try.
    pub fn key(mut self, key: &SecretKey) -> Self {
        self.keys.push(key.clone());
        self
    }

    /// Sets the most Argon2 memory that a file may ask for. The default is 2 GiB. Memory × passes,
    /// summed over the slots tried, may be 8 times that.
    pub fn kdf_limit(mut self, bytes: u64) -> Self {
        self.stretcher.limit = bytes;
        self
    }

    /// Sets the most threads to use. The default is one for each core that this process may use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.stretcher.threads = threads.max(1);
        self
    }

    /// Reads and authenticates the header of `input`, and returns a reader of its data.
    ///
    /// # Errors
    ///
    /// [`WrongKey`](crate::Error::WrongKey), [`KdfLimit`](crate::Error::KdfLimit),
    /// [`Unsupported`](crate::Error::Unsupported), [`Read`](crate::Error::Read), or
    /// [damage](crate::Error::is_damage).
    pub fn reader<R: Read>(&self, input: R) -> Result<Reader<R>> {
        let (header, input) = stream::open_stream(input)?;
        Reader::new(self.unlock(header)?, input)
    }

    /// Decrypts all of `input` in parallel, flushes `output`, and returns the length of the data.
    ///
    /// `progress` is told, in order and from any of the threads, how many bytes are done so far,
    /// padding included.
    ///
    /// # Errors
    ///
    /// Those of [`Self::reader`], and [`Write`](crate::Error::Write). What was written by then is
    /// authentic, but only the start of the data.
    pub fn decrypt(
        &self,
        input: impl Read + Send,
        output: impl Write + Send,
        progress: impl FnMut(u64) + Send,
    ) -> Result<u64> {
        let Opened { header, source, .. } = stream::open(Source::stream(Blocking(input)))?;
        let run =
            Run { threads: self.stretcher.threads, progress: &mut stream::running_total(progress) };
        let mut sink = Counted { sink: WriteSink(output), len: 0 };
        stream::decrypt(&self.unlock(header)?, source, Extent::Whole, &mut sink, run)?;
        Ok(sink.len)
    }

    fn unlock(&self, header: Header) -> Result<Payload> {
        let engine = stream::best_engine(drop)?;
        let search = Search { copies: &[header], engine, stretcher: &self.stretcher };
        let unlocked = match search.with_keys(&self.keys)? {
            None => search.with_passphrases(&self.passphrases)?,
            unlocked => unlocked,
        };
        let unlocked =
            unlocked.ok_or_else(|| search.refusal(&self.keys, !self.passphrases.is_empty()))?;
        Ok(Payload::new(engine, unlocked))
    }
}

struct Counted<S> {
    sink: S,
    len: u64,
}

impl<S: Sink> Sink for Counted<S> {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        self.len += stream::total_len(pieces) as u64;
        self.sink.put(pieces)
    }

    fn finish(&mut self) -> Result<()> {
        self.sink.finish()
    }
}
