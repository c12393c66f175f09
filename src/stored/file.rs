//! The type through which every reader goes, and the steps that all readers share.

use std::cell::OnceCell;
use std::fmt::Display;

use anyhow::Result;

use super::damage::with_recovery_hint;
use super::store::Store;
use super::trust::Trust;
use crate::companion::{Companions, Kind, NamedCompanions, either_header};
use crate::credentials::CredentialDecryptor;
use crate::file::{EncryptedFile, UnlockedFile};
use crate::io::Source;
use crate::parity::ProtectedFile;
use crate::payload::Digest;
use crate::report::Reporter;
use crate::report::failure::{Failure, FailureKind};
use crate::select::Job;
use crate::signature::Claim;

/// How the files of a run are unlocked and checked.
pub(crate) struct ReadOptions {
    pub unlocker: CredentialDecryptor,
    /// Whose signature each file must have, if anyone's.
    pub trust: Option<Trust>,
    pub verify_first: bool,
}

impl ReadOptions {
    /// Whether no plaintext may be released until the whole file has passed.
    pub fn checks_first(&self) -> bool {
        self.verify_first || self.trust.is_some()
    }
}

/// An encrypted file together with its parity and its signature, which are opened only when they
/// are needed. Its errors do not name the file, but its warnings do.
pub(crate) struct StoredFile<'a> {
    pub(super) name: &'a str,
    /// How much one pass over the file adds to the progress bar. It is unknown for a pipe.
    pub(super) size: Option<u64>,
    pub(super) store: &'a dyn Store,
    pub(super) companions: Companions<'a>,
    pub(super) threads: usize,
    pub(super) reporter: &'a Reporter,
    /// What the accepted signature says. It is kept because it may come through a pipe, which
    /// cannot be read again.
    pub(super) claim: OnceCell<Claim>,
    /// The file as its parity rebuilds it. A reader looks for that only once it has met damage.
    pub(super) rescue: OnceCell<Option<ProtectedFile<'static>>>,
}

impl<'a> StoredFile<'a> {
    /// The input of `job`, to be read on up to `threads` threads. This reads nothing yet.
    pub fn new(
        job: &'a Job,
        store: &'a dyn Store,
        named: &'a NamedCompanions,
        threads: usize,
        reporter: &'a Reporter,
    ) -> Self {
        Self::in_store(&job.name, job.size, store, job.companions(named), threads, reporter)
    }

    pub fn in_store(
        name: &'a str,
        size: Option<u64>,
        store: &'a dyn Store,
        companions: Companions<'a>,
        threads: usize,
        reporter: &'a Reporter,
    ) -> Self {
        let (claim, rescue) = Default::default();
        Self { name, size, store, companions, threads, reporter, claim, rescue }
    }

    /// Reads the first header of the file as it is stored.
    pub fn open(&self) -> Result<EncryptedFile<'a>> {
        self.source().and_then(EncryptedFile::open).map_err(with_recovery_hint)
    }

    /// Unlocks what [`Self::open`] gave, with a hint if the spare header might do better.
    pub fn unlock<'s>(
        &self,
        file: &mut EncryptedFile<'s>,
        unlocker: &CredentialDecryptor,
    ) -> Result<UnlockedFile<'s>> {
        let mut file = unlocker.unlock(file).map_err(|error| self.suggest_spare_header(error))?;
        file.set_threads(self.threads);
        Ok(file)
    }

    fn suggest_spare_header(&self, error: anyhow::Error) -> anyhow::Error {
        if matches!(FailureKind::of(&error), FailureKind::WrongKey | FailureKind::Damaged)
            && self.spare_header_differs() == Some(true)
        {
            let hint = "its spare header differs, and may open: try `aegisx rekey --repair`";
            return Failure::of(error).hint(hint).into();
        }
        error
    }

    /// Whether the two copies of the header differ. Nothing, if that cannot be seen, as in a pipe.
    pub fn spare_header_differs(&self) -> Option<bool> {
        self.store.spare_header_differs()
    }

    /// The start of every strict read: opens `source`, accepts the signature if one is required,
    /// and unlocks the file. The reader must then hold the file to [`Self::signed_digest`].
    pub(super) fn open_to_read<'s>(
        &self,
        source: Source<'s>,
        options: &ReadOptions,
    ) -> Result<UnlockedFile<'s>> {
        let mut file = EncryptedFile::open(source).map_err(with_recovery_hint)?;
        if let Some(trust) = &options.trust {
            self.claim(trust, file.header())?;
        }
        self.unlock(&mut file, &options.unlocker)
    }

    /// The digest that the file must have, once a signature has been accepted.
    pub(super) fn signed_digest(&self) -> Option<&Digest> {
        self.claim.get().map(|claim| claim.statement.digest())
    }

    pub(super) fn source(&self) -> crate::error::Result<Source<'a>> {
        self.store.source(self.reporter)
    }

    /// The `fixed` of either header, which companions repeat. Nothing for a pipe.
    pub(super) fn fixed(&self) -> Option<[u8; 32]> {
        Some(either_header(self.store.storage()?).ok()?.fixed())
    }

    /// The digest of the encrypted file in `source`, which takes one more pass but no key.
    pub(super) fn digest_of(
        &self,
        source: crate::error::Result<Source>,
    ) -> crate::error::Result<Digest> {
        let mut file = EncryptedFile::open(source?)?;
        file.set_threads(self.threads);
        self.add_pass();
        file.digest(self.reporter.progress())
    }

    /// Says that nothing will be read for a while, which frees what a remote file holds.
    pub fn rest(&self) {
        self.store.rest();
    }

    /// Whether some file, whoever's it is, lies where a companion of this kind would.
    pub(super) fn may_have(&self, kind: Kind) -> bool {
        let places = self.companions.places(kind);
        places.iter().any(|place| !matches!(self.store.open_companion(place), Ok(None)))
    }

    /// Tells the progress bar that the file will be read once more than was planned.
    pub(super) fn add_pass(&self) {
        self.reporter.add_work(self.size.unwrap_or(0));
    }

    pub(super) fn warn(&self, what: impl Display) {
        self.reporter.warn(format_args!("{}: {what}", self.name));
    }
}

impl Drop for StoredFile<'_> {
    fn drop(&mut self) {
        self.store.rest();
    }
}
