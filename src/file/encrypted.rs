//! An encrypted file whose key is not known yet.

use std::fmt;
use std::sync::Arc;

use super::landmarks::Landmarks;
use super::opening::{Candidates, open_strictly};
use super::recovery::{Purpose, Recovery};
use crate::decryptor::Decryptor;
use crate::error::{Error, Result};
use crate::format::{Header, PREFIX_LEN};
use crate::io::armor::{self, Decoding};
use crate::io::{SharedStorage, Source, Storage, StorageExt, Tolerant, copy, spool};
use crate::keys::Answers;
use crate::payload::Payload;

/// An encrypted file that has been opened, but not unlocked.
///
/// With no key it can be inspected, and checked against a signature. [`Self::unlock`] gives an
/// [`UnlockedFile`](crate::UnlockedFile), which can be decrypted, verified, salvaged and rekeyed.
///
/// A file in [storage](Source::storage) can be read any number of times. Any other can be read
/// once, unless it was opened by [`Self::recover`].
///
/// ```
/// use aegisx::{Decryptor, EncryptedFile, Encryptor, KeyType, SecretKey, Source};
///
/// # fn main() -> aegisx::Result<()> {
/// let key = SecretKey::generate(KeyType::Symmetric)?;
/// let mut stored = Vec::new();
/// Encryptor::new().key(&key).encrypt(&[7; 200_000][..], &mut stored, drop)?;
/// stored[100_000] ^= 1;
///
/// let mut file = EncryptedFile::open(Source::storage(&stored)?)?;
/// let mut file = file.unlock(&Decryptor::new().key(&key))?;
/// assert!(file.verify(drop).is_err());
///
/// let mut data = Vec::new();
/// let lost = file.salvage(&mut data, drop)?.lost;
/// assert_eq!((data.len(), lost[0].offset, lost[0].len), (200_000, 65_536, Some(65_536)));
/// # Ok(())
/// # }
/// ```
pub struct EncryptedFile<'a> {
    /// The whole input, if it can be read again.
    pub(super) storage: Option<Arc<Tolerant<'a>>>,
    /// The binary form from the first segment on, until something reads it.
    pub(super) unread: Option<Source<'a>>,
    pub(super) armored: bool,
    /// The headers that may be this file's. There is at least one.
    pub(super) headers: Vec<Header>,
    /// What was found out about a file that was not opened strictly.
    pub(super) recovery: Option<Recovery<'a>>,
    pub(super) answers: Answers,
    /// The most threads for a read. None stands for one on each core.
    pub(super) threads: Option<usize>,
    /// Set in the file that an `UnlockedFile` wraps, so that `header` gives the one that opened.
    pub(super) payload: Option<Arc<Payload>>,
}

impl<'a> EncryptedFile<'a> {
    /// Takes off any armor, and reads the first header.
    ///
    /// # Errors
    ///
    /// [`Error::Read`], [`Error::Unsupported`], or [damage](Error::is_damage).
    pub fn open(source: Source<'a>) -> Result<Self> {
        let storage = source.stored().map(|(storage, _)| Arc::new(Tolerant::new(storage)));
        let (header, unread, armored) = open_strictly(source)?;
        Ok(Self { unread: Some(unread), armored, ..Self::new(storage, vec![header]) })
    }

    /// Opens the first file in `source`, by whatever is left of its armor and of its two headers.
    ///
    /// Armor, and a source that is not storage, are first copied to a temporary file, still
    /// encrypted.
    ///
    /// # Errors
    ///
    /// Those of [`Self::open`], [`Error::LostHeaders`] and [`Error::TemporaryFile`].
    pub fn recover(mut source: Source<'a>) -> Result<Self> {
        let storage = match source.stored() {
            Some((storage, _)) => Tolerant::new(storage),
            None => {
                let (file, copied) = spool(|sink| copy(&mut source, sink))?;
                copied.map(|()| Tolerant::new(file))?
            }
        };
        let mut file = Self::new(Some(Arc::new(storage)), Vec::new());
        file.start_recovery()?;
        Ok(file)
    }

    pub(super) fn new(storage: Option<Arc<Tolerant<'a>>>, headers: Vec<Header>) -> Self {
        Self {
            storage,
            unread: None,
            armored: false,
            headers,
            recovery: None,
            answers: Answers::default(),
            threads: None,
            payload: None,
        }
    }

    /// Opens the file again, as [`Self::recover`] does.
    pub(super) fn start_recovery(&mut self) -> Result<()> {
        let needs_storage = "a stream can be salvaged only if `recover` opened it";
        let storage = self.storage.clone().ok_or(Error::InvalidSettings(needs_storage))?;
        let decoded = armor::recover(&*storage)?;
        self.armored = decoded.is_some();
        let (binary, decoding) = match decoded {
            Some((binary, decoding)) => (Arc::new(Tolerant::new(binary)), Some(decoding)),
            None => (storage, None),
        };
        // If the two ends fit each other, nothing lies between them but this file.
        let mut landmarks = Landmarks::at_ends(&*binary)?;
        let prefix = |offset| binary.bytes_at(offset, PREFIX_LEN);
        let is_one_file = match (&landmarks.magics[..], &landmarks.marks[..]) {
            (&[0, spare], [mark]) => mark.origin() == 0 && prefix(0)? == prefix(spare)?,
            _ => false,
        };
        if !is_one_file {
            landmarks = Landmarks::everywhere(&*binary)?;
        }
        self.open_copies(binary, landmarks, decoding, Purpose::Salvage)
    }

    /// Takes as its headers the copies that `landmarks` lead to in `binary`.
    pub(super) fn open_copies(
        &mut self,
        binary: Arc<Tolerant<'a>>,
        landmarks: Landmarks,
        decoding: Option<Decoding>,
        purpose: Purpose<'a>,
    ) -> Result<()> {
        let Candidates { headers, late_start } = Candidates::find(&*binary, &landmarks)?;
        self.headers = headers;
        self.recovery = Some(Recovery { binary, landmarks, decoding, late_start, purpose });
        Ok(())
    }

    /// The header that was unlocked, or until then the likeliest, which is not authenticated.
    pub fn header(&self) -> &Header {
        self.payload.as_ref().map_or(&self.headers[0], |payload| &payload.header)
    }

    /// Every header that unlocking tries, in order. After [`Self::open`] there is one.
    pub(crate) fn headers(&self) -> &[Header] {
        &self.headers
    }

    /// Whether the file is text.
    pub fn is_armored(&self) -> bool {
        self.armored
    }

    /// For each slot of [`Self::header`], whether a credential of `decryptor` opens it.
    ///
    /// # Errors
    ///
    /// [`Error::KdfLimit`] if a slot costs too much to try, and [`Error::Credential`].
    pub fn slots_opened_by(&mut self, decryptor: &Decryptor) -> Result<Vec<bool>> {
        let header = self.header().clone();
        decryptor.unwrappers.opened_slots(&header, decryptor.machine.engine()?, &mut self.answers)
    }

    /// Sets the most threads for this file alone, as when several are read at once. This outranks
    /// the setting of the decryptor that unlocks it.
    pub(crate) fn set_threads(&mut self, threads: usize) {
        self.threads = Some(threads.max(1));
    }

    /// Finds the file key with the credentials of `decryptor`.
    pub(super) fn find_key(&mut self, decryptor: &Decryptor) -> Result<Arc<Payload>> {
        let payload = match &self.recovery {
            Some(recovery) => recovery.unlock(decryptor, &self.headers, &mut self.answers),
            None => decryptor.payload(&self.headers, &mut self.answers, false),
        };
        payload.map(Arc::new)
    }

    /// A second handle on the same input. It shares the storage, but not what can be read only once.
    pub(super) fn share(&self) -> Self {
        Self {
            armored: self.armored,
            recovery: self.recovery.clone(),
            answers: self.answers.clone(),
            threads: self.threads,
            ..Self::new(self.storage.clone(), self.headers.clone())
        }
    }

    /// The input as it was given, with no tolerance for bad sectors.
    fn strict_storage(&self) -> Option<&SharedStorage<'a>> {
        self.storage.as_ref().map(|storage| &*storage.inner as _)
    }

    /// The input, if it is stored and not armored.
    pub(super) fn binary_storage(&self) -> Option<&dyn Storage> {
        self.strict_storage().filter(|_| !self.armored).map(|storage| storage as _)
    }

    /// Gives `read` the binary form from the first segment on.
    pub(super) fn with_segments<T>(&mut self, read: impl FnOnce(Source) -> Result<T>) -> Result<T> {
        if let Some(unread) = self.unread.take() {
            return read(unread);
        }
        let storage = self.strict_storage().ok_or(Error::Poisoned)?;
        let (first, segments, _) = open_strictly(Source::storage(storage)?)?;
        if first != *self.header() {
            return Err(Error::DamagedHeader("it is not the copy that was unlocked"));
        }
        read(segments)
    }
}

impl fmt::Debug for EncryptedFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EncryptedFile").field("fixed", &self.header().fixed).finish_non_exhaustive()
    }
}
