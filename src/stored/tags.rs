//! Checks a file against its authentication tags, which alone show that what parity rebuilds is right.

use anyhow::Result;

use super::damage::with_recovery_hint;
use super::file::StoredFile;
use crate::credentials::CredentialDecryptor;
use crate::error::Error;
use crate::file::{EncryptedFile, Loss};
use crate::io::{SharedStorage, Source, Storage};
use crate::parity::ProtectedFile;

impl StoredFile<'_> {
    /// Fails unless the file is whole and authentic as it is stored.
    pub(super) fn check_tags(&self, unlocker: &CredentialDecryptor) -> Result<()> {
        let mut file = self.unlock(&mut self.open()?, unlocker)?;
        self.add_pass();
        file.verify(self.reporter.progress()).map_err(with_recovery_hint)
    }

    /// What is still lost once the parity has rebuilt what it can. The header must be authentic.
    pub(super) fn lost_with_parity(
        &self,
        protected: &ProtectedFile,
        unlocker: &CredentialDecryptor,
    ) -> Result<Vec<Loss>> {
        let file = EncryptedFile::open(Source::storage(protected)?)?;
        let lost = self.lost_in(file, protected, unlocker);
        protected.forget_rebuilt();
        lost
    }

    /// What salvage would lose of the file as it is stored in `storage`.
    pub(super) fn lost_without_parity(
        &self,
        storage: &SharedStorage,
        unlocker: &CredentialDecryptor,
    ) -> Result<Vec<Loss>> {
        self.lost_in(EncryptedFile::recover(Source::storage(storage)?)?, storage, unlocker)
    }

    fn lost_in(
        &self,
        mut file: EncryptedFile,
        storage: &dyn Storage,
        unlocker: &CredentialDecryptor,
    ) -> Result<Vec<Loss>> {
        let mut file = unlocker.unlock(&mut file)?;
        file.set_threads(self.threads);
        self.reporter.add_work(storage.size().unwrap_or(0));
        match file.verify(self.reporter.progress()) {
            Ok(()) | Err(Error::HeadersDiffer) => Ok(Vec::new()),
            Err(error) if error.is_damage() || error.is_bad_sector() => {
                Ok(file.survey(self.reporter.progress())?.lost)
            }
            Err(error) => Err(error.into()),
        }
    }
}
