//! The settings for new files.

use std::io::{Read, Write};

use crate::cipher::{Cipher, Engine, Family};
use crate::error::{Error, Result};
use crate::format::{Argon2Cost, Fixed, SegmentSize};
use crate::keys::{self, FileKey, Locks, Passphrase, Recipient, SecretKey, Stretcher};
use crate::stream::armor::ArmorSink;
use crate::stream::{self, Blocking, NewFile, Run, Source, WriteSink, Writer};

/// Encrypts to a set of credentials, any one of which opens the result.
///
/// One encryptor can write any number of files. Each gets a new key, and they share their Argon2
/// salt, so a passphrase is stretched once.
#[derive(Clone, Debug)]
#[must_use]
pub struct Encryptor {
    pub(crate) locks: Locks,
    pub(crate) stretcher: Stretcher,
    pub(crate) engine: Option<Engine>,
    cipher: Option<Cipher>,
    segment_size: Option<SegmentSize>,
    pad: bool,
    armor: bool,
}

impl Default for Encryptor {
    fn default() -> Self {
        Self::new()
    }
}

impl Encryptor {
    /// An encryptor with the default settings and no credential yet.
    pub fn new() -> Self {
        Self {
            locks: Locks::default(),
            stretcher: Stretcher::default(),
            engine: None,
            cipher: None,
            segment_size: Some(SegmentSize::DEFAULT),
            pad: false,
            armor: false,
        }
    }

    /// Adds a passphrase.
    pub fn passphrase(mut self, passphrase: &Passphrase) -> Self {
        self.locks.add_passphrase(passphrase);
        self
    }

    /// Adds a symmetric key, or the public half of a key pair.
    pub fn key(mut self, key: &SecretKey) -> Self {
        self.locks.add_key(key);
        self
    }

    /// Adds a public key. Post-quantum and X25519 recipients cannot share a file.
    pub fn recipient(mut self, recipient: &Recipient) -> Self {
        self.locks.add_recipient(recipient);
        self
    }

    /// Sets the cipher. The default is AEGIS-256X, with the ν that suits this CPU.
    pub fn cipher(mut self, cipher: Cipher) -> Self {
        self.cipher = Some(cipher);
        self
    }

    /// Sets the segment size: a power of two from 4 KiB to 16 MiB. The default is 64 KiB.
    pub fn segment_size(mut self, bytes: usize) -> Self {
        self.segment_size = SegmentSize::from_bytes(bytes as u64);
        self
    }

    /// Sets whether padding hides the length of the data.
    pub fn pad(mut self, pad: bool) -> Self {
        self.pad = pad;
        self
    }

    /// Sets whether the output is text.
    pub fn armor(mut self, armor: bool) -> Self {
        self.armor = armor;
        self
    }

    /// Sets the Argon2id cost of passphrase slots. The default is 256 MiB, 3 passes and 4 lanes.
    pub fn kdf_cost(mut self, memory_kib: u32, passes: u32, lanes: u32) -> Self {
        self.locks.cost = Argon2Cost { memory_kib, passes, lanes };
        self
    }

    /// Refuses a cost that [`Decryptor::kdf_limit`](crate::Decryptor::kdf_limit) would.
    pub fn kdf_limit(mut self, bytes: u64) -> Self {
        self.stretcher.limit = bytes;
        self
    }

    /// Sets the most threads to use. The default is one for each core that this process may use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.stretcher.threads = threads.max(1);
        self
    }

    /// Starts a file in `output`. It is complete only after [`Writer::finish`].
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSettings`] for no credential or a setting out of range, and
    /// [`Error::KdfLimit`] or [`Error::OverLimit`] for a file that a reader would refuse.
    pub fn writer<W: Write>(&self, output: W) -> Result<Writer<W>> {
        Writer::new(self.new_file()?, output, self.armor)
    }

    /// Encrypts all of `input` in parallel, flushes `output`, and returns the length of the data.
    ///
    /// `progress` is told, in order and from any of the threads, how many bytes are done so far.
    ///
    /// # Errors
    ///
    /// Those of [`Self::writer`], [`Error::Read`] and [`Error::Write`]. What was written by then
    /// never verifies.
    pub fn encrypt(
        &self,
        input: impl Read + Send,
        output: impl Write + Send,
        progress: impl FnMut(u64) + Send,
    ) -> Result<u64> {
        let run =
            Run { threads: self.stretcher.threads, progress: &mut stream::running_total(progress) };
        let mut sink = ArmorSink::new(WriteSink(output), self.armor);
        stream::encrypt(self.new_file()?, Source::stream(Blocking(input)), &mut sink, run)
    }

    /// Draws the key and the id of one file, and makes its slots.
    pub(crate) fn new_file(&self) -> Result<NewFile> {
        let engine = self.engine.map_or_else(|| stream::best_engine(drop), Ok)?;
        let fixed = Fixed {
            cipher: self.cipher.unwrap_or_else(|| engine.preferred(Family::Aegis256X)),
            segment_size: self.segment_size.ok_or(Error::InvalidSettings(SegmentSize::RULE))?,
            padded: self.pad,
            file_id: keys::random()?,
        };
        let file_key = FileKey::generate()?;
        let slots = self.locks.slots(Vec::new(), &file_key, fixed, engine, &self.stretcher)?;
        Ok(NewFile { engine, fixed, file_key, slots })
    }
}
