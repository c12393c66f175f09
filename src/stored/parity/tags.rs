//! Checks what the parity makes of a file against the tags, which alone make it authentic.

use anyhow::Result;

use crate::cli::args::Secrets;
use crate::credentials::{Credentials, Unlocker};
use crate::error::Error;
use crate::file::{EncryptedFile, Loss};
use crate::fs::identity::Identity;
use crate::io::{Source, Storage};
use crate::parity::ProtectedFile;
use crate::report::Reporter;
use crate::setup::Setup;

/// The credentials, if a flag gives any, and the files that they came from.
pub(super) fn optional_unlocker(
    secrets: Secrets,
    stdin_is_data: bool,
    setup: &Setup,
    reporter: &Reporter,
) -> Result<(Option<Unlocker>, Vec<Identity>)> {
    let flags = secrets.flags(Default::default());
    if !flags.gives_a_secret() {
        return Ok((None, Vec::new()));
    }
    let credentials = Credentials::load(&flags, stdin_is_data, reporter)?;
    Ok((Some(credentials.unlocker(setup.decryptor())), credentials.files))
}

pub(super) struct Tags<'a> {
    pub unlocker: &'a Unlocker,
    pub threads: usize,
    pub reporter: &'a Reporter,
}

impl Tags<'_> {
    /// What is still lost after rebuilding. The header must be authentic.
    pub fn lost_with_parity(&self, protected: &ProtectedFile) -> Result<Vec<Loss>> {
        let lost = self.lost_in(EncryptedFile::open(Source::storage(protected)?)?, protected);
        protected.forget_rebuilt();
        lost
    }

    /// What salvage would lose of the file as it is stored.
    pub fn lost_without_parity(&self, file: &(dyn Storage + Sync)) -> Result<Vec<Loss>> {
        self.lost_in(EncryptedFile::recover(Source::storage(file)?)?, file)
    }

    fn lost_in(&self, mut file: EncryptedFile, storage: &dyn Storage) -> Result<Vec<Loss>> {
        self.unlocker.unlock(&mut file)?;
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

/// Whether `after` loses nothing that `before` has kept. Both are in order.
pub(super) fn is_no_worse(after: &[Loss], before: &[Loss]) -> bool {
    let end = |loss: &Loss| loss.len.map_or(u64::MAX, |len| loss.offset.saturating_add(len));
    after.iter().all(|loss| {
        let earlier = &before[..before.partition_point(|old| old.offset <= loss.offset)];
        earlier.last().is_some_and(|old| end(old) >= end(loss))
    })
}
