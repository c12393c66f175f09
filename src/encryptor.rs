//! The settings for new files.

use std::io::{Read, Write};
use std::sync::Arc;

use crate::cipher::{Backend, Cipher, Family};
use crate::error::{Error, Result};
use crate::format::{Argon2Cost, Fixed, SegmentSize, Slot};
use crate::io::Source;
use crate::keys::{
    self, FileKey, Passphrase, PassphraseCredential, PassphraseSource, PluginHost, Recipient,
    SecretKey, Stretcher, Wrappers,
};
use crate::machine::Machine;
use crate::payload::{NewFile, Writer};

/// Encrypts to a set of credentials, any one of which opens the result.
///
/// One encryptor can write any number of files. Each gets a new key, and they share their Argon2
/// salt, so a passphrase is stretched once.
#[derive(Clone, Debug)]
#[must_use]
pub struct Encryptor {
    wrappers: Wrappers,
    stretcher: Stretcher,
    machine: Machine,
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
            wrappers: Wrappers::default(),
            stretcher: Stretcher::default(),
            machine: Machine::default(),
            cipher: None,
            segment_size: Some(SegmentSize::DEFAULT),
            pad: false,
            armor: false,
        }
    }

    /// Adds a passphrase.
    pub fn passphrase(self, passphrase: &Passphrase) -> Self {
        self.passphrase_from(Arc::new(passphrase.clone()))
    }

    /// Adds a passphrase that `source` is asked for when a slot is made.
    pub fn passphrase_from(mut self, source: Arc<dyn PassphraseSource>) -> Self {
        self.wrappers.add(PassphraseCredential::new(source));
        self
    }

    /// Adds a symmetric key, or the public half of a key pair.
    pub fn key(mut self, key: &SecretKey) -> Self {
        key.add_to(&mut self.wrappers);
        self
    }

    /// Adds a public key. Post-quantum and other recipients cannot share a file.
    pub fn recipient(mut self, recipient: &Recipient) -> Self {
        recipient.add_to(&mut self.wrappers);
        self
    }

    /// Lets the age plugins run that its keys and recipients name. They are looked for in `PATH`.
    pub fn plugins(mut self, host: Arc<dyn PluginHost>) -> Self {
        self.wrappers.plugins = Some(host);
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
    pub fn kdf_cost(mut self, cost: Argon2Cost) -> Self {
        self.wrappers.cost = cost;
        self
    }

    /// Refuses a cost that [`Decryptor::kdf_limit`](crate::Decryptor::kdf_limit) would.
    pub fn kdf_limit(mut self, bytes: u64) -> Self {
        self.stretcher.limit = bytes;
        self
    }

    /// Sets the most threads to use. The default is one for each core that this process may use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.machine.threads = threads.max(1);
        self.stretcher.threads = self.machine.threads;
        self
    }

    /// Sets the cipher backend. The default is the best one that works on this CPU.
    pub(crate) fn backend(mut self, backend: Backend) -> Self {
        self.machine.backend = Some(backend);
        self
    }

    /// Has `observer` told `true` when Argon2id starts, and `false` when it ends.
    pub(crate) fn on_kdf(mut self, observer: impl Fn(bool) + Send + Sync + 'static) -> Self {
        self.stretcher.observer = Some(Arc::new(observer));
        self
    }

    /// Refuses settings that no file could be written with. It asks nobody, and does no slow work.
    ///
    /// # Errors
    ///
    /// Those of [`Self::writer`].
    pub(crate) fn check(&self) -> Result<()> {
        self.segment_size.ok_or(Error::InvalidSettings(SegmentSize::RULE))?;
        self.wrappers.check(&[], &self.stretcher)
    }

    /// Starts a file in `output`. It is complete only after [`Writer::finish`].
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSettings`] for no credential or a setting out of range,
    /// [`Error::MixedRecipients`], and [`Error::KdfLimit`] or [`Error::OverLimit`] for a file that a
    /// reader would refuse.
    pub fn writer<W: Write>(&self, output: W) -> Result<Writer<W>> {
        Writer::new(self.new_file()?, output)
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
        mut output: impl Write + Send,
        progress: impl FnMut(u64) + Send,
    ) -> Result<u64> {
        self.new_file()?.encrypt(Source::reader(input), &mut output, progress)
    }

    /// Draws the key and the id of one file, and makes its slots. Any question to the user, and any
    /// Argon2id, comes now.
    ///
    /// # Errors
    ///
    /// Those of [`Self::writer`], and [`Error::Credential`].
    pub fn new_file(&self) -> Result<NewFile> {
        self.new_file_with_id(keys::random()?)
    }

    /// The same with a random id that the caller has drawn, as a mirror does to record its outputs
    /// before they exist. The file key is new on every call, and every nonce is used under a key
    /// that is derived from it or from a slot's id, which is new with it.
    pub(crate) fn new_file_with_id(&self, file_id: [u8; 16]) -> Result<NewFile> {
        let engine = self.machine.engine()?;
        let fixed = Fixed {
            cipher: self.cipher.unwrap_or_else(|| engine.preferred(Family::Aegis256X)),
            segment_size: self.segment_size.ok_or(Error::InvalidSettings(SegmentSize::RULE))?,
            padded: self.pad,
            file_id,
        };
        let file_key = FileKey::generate()?;
        let slots = self.slots(Vec::new(), &file_key, fixed)?;
        Ok(NewFile {
            engine,
            fixed,
            file_key,
            slots,
            armor: self.armor,
            threads: self.machine.threads,
        })
    }

    /// The slots in `kept`, and a new one for each credential that owns none of them. An age
    /// recipient's slot of type 3 or 4 gives way to a new one.
    pub(crate) fn slots(
        &self,
        mut kept: Vec<Slot>,
        file_key: &FileKey,
        fixed: Fixed,
    ) -> Result<Vec<Slot>> {
        kept.retain(|slot| !self.wrappers.renews(slot, file_key, fixed));
        let newcomers = self.wrappers.without_owners_of(&kept, file_key, fixed);
        newcomers.slots(kept, file_key, fixed, self.machine.engine()?, &self.stretcher)
    }
}
