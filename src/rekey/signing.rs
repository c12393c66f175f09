//! Gives a file that is encrypted anew a new signature, or takes the old one away.
//!
//! A file and its signature cannot be replaced in one step, and neither signature fits the other
//! file. So the new signature waits under a second name while the file is replaced. Wherever a run
//! is cut off, one of the two fits, and the next run keeps that one.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::companions::{Companions, places};
use crate::companion::{Companion, Kind, fixed_of};
use crate::credentials::signing::Notary;
use crate::file::{EncryptedFile, VerifiedFile};
use crate::fs::paths::{folder_of, followed};
use crate::fs::staged::{Durability, Staged, sync_name};
use crate::io::Sink;
use crate::payload::Digest;
use crate::report::Reporter;
use crate::report::names::show;
use crate::select::plan::Job;
use crate::signature::Statement;
use crate::stored::trust::Trust;
use crate::sys::{self, Access};

/// `--signer` and `--signing-key`.
pub(super) struct Signing {
    pub trust: Trust,
    pub notary: Notary,
}

/// A file that has passed `--signer`.
pub(super) struct Checked<'a, 'f> {
    /// It gives only the bytes that passed, even if the file is changed meanwhile.
    pub file: VerifiedFile<'f>,
    statement: Statement,
    notary: &'a Notary,
}

impl Signing {
    pub fn check<'f>(
        &self,
        job: &Job,
        file: &mut EncryptedFile<'f>,
        companions: &Companions,
        reporter: &Reporter,
    ) -> Result<Checked<'_, 'f>> {
        let statement = self.trust.claim(job, file.header())?.statement;
        anyhow::ensure!(
            !companions.signatures.is_empty(),
            "its signature is not a regular file, and so cannot be replaced"
        );
        self.notary.prepare()?;
        reporter.add_work(job.size.unwrap_or(0));
        let file = file.verify_first(Some(statement.digest()), reporter.progress())?;
        Ok(Checked { file, statement, notary: &self.notary })
    }
}

impl Checked<'_, '_> {
    /// Signs the new file, and leaves that signature waiting beside each of the `old` ones. The label
    /// and the time stay, so that an old backup never passes `--max-age` as a fresh one.
    pub fn sign(&self, digest: Digest, old: &[Companion]) -> Result<()> {
        let statement =
            Statement::new(digest, self.statement.time(), self.statement.label().cloned())?;
        let signature = self.notary.signature_of(&statement)?.to_bytes();
        let write = |old: &Path, waiting: &Path| {
            let mut staged = Staged::create(waiting, Access::Owner)?;
            staged.put(&[&signature])?;
            staged.finish()?;
            sys::copy_access(&sys::metadata(old)?, &followed(old), staged.file())?;
            staged.settle(Durability::Synced)?;
            // A symlink may lead to a signature that has had its turn.
            staged.take_name(Companion::at(Kind::Signature, waiting)?.is_some())?;
            sync_name(waiting)
        };
        old.iter().try_for_each(|Companion { path, .. }| {
            let waiting = waiting_name(path);
            write(path, &waiting).with_context(|| show(&waiting))
        })
    }
}

fn waiting_name(signature: &Path) -> PathBuf {
    followed(signature).with_added_extension("rekey")
}

/// Puts a waiting signature in the old one's place if it is that of `file`, which must be locked.
/// Any other was made for a file that never got its name, and is removed.
pub(super) fn settle(job: &Job, file: &File) -> Result<()> {
    for place in places(job, Kind::Signature) {
        let Ok(Some(waiting)) = Companion::at(Kind::Signature, &waiting_name(&place)) else {
            continue;
        };
        let settled = match fixed_of(file) {
            Some(fixed) if fixed == waiting.fixed => fs::rename(&waiting.path, followed(&place)),
            Some(_) => fs::remove_file(&waiting.path),
            None => continue,
        };
        (settled.and_then(|()| sys::sync_folder(folder_of(&waiting.path))))
            .with_context(|| show(&waiting.path))?;
    }
    Ok(())
}
