//! A stored file that is open for a rekey, and the order in which it and its companions change.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::companions::{CompanionUpdate, FileOptions, StrayParity, remove, signatures_of};
use super::resign::{Resigner, SignedOriginal};
use super::waiting_signature;
use crate::companion::Companions;
use crate::file::{EncryptedFile, Rekey, UnlockedFile, VerifiedFile};
use crate::format::Header;
use crate::fs::direct::DirectIo;
use crate::fs::locked::{LockedFile, RewriteMessages};
use crate::fs::staged::{Durability, Staged};
use crate::io::Source;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::select::Job;
use crate::stored::damage::with_recovery_hint;
use crate::stored::file::StoredFile;
use crate::stored::undo_files_with_slots;
use crate::sys::{self, Metadata};

const KEEP_BOTH: &str = "keep both the old and the new credentials, and run the same command again";
const REWRITING: RewriteMessages =
    RewriteMessages { links_keep: "the old slots and contents", if_unsynced: KEEP_BOTH };

/// How a file is held: [`LockedFile`] for a change, or as a plain [`File`] for a dry run.
pub(crate) trait Handle {
    fn file(&self) -> &File;
    fn is_writable(&self) -> bool;
}

impl Handle for LockedFile {
    fn file(&self) -> &File {
        self.file()
    }

    fn is_writable(&self) -> bool {
        self.is_writable()
    }
}

impl Handle for File {
    fn file(&self) -> &File {
        self
    }

    /// A dry run assumes that the real run could write.
    fn is_writable(&self) -> bool {
        true
    }
}

/// A file with its companions. Only a `FileToRekey<LockedFile>` can be changed.
pub(crate) struct FileToRekey<'a, H> {
    job: &'a Job,
    handle: H,
    companions: CompanionUpdate<'a>,
    options: FileOptions<'a>,
}

/// A change that has passed every check, and is ready for [`FileToRekey::write`].
pub(crate) struct Change<'a> {
    rekey: Rekey<'a>,
    is_armored: bool,
    /// Present if the result is to be signed.
    original: Option<SignedOriginal<'a>>,
}

impl<'a> Change<'a> {
    /// The old file, if it has been checked against its signature.
    pub fn signed_original(&self) -> Option<&VerifiedFile<'a>> {
        self.original.as_ref().map(|original| &original.file)
    }
}

/// What [`FileToRekey::write`] leaves for [`FileToRekey::commit`].
#[derive(Default)]
#[must_use]
pub(crate) struct Written {
    /// The new file, unless the old one was changed in place or needed no change.
    replacement: Option<Staged>,
    is_signed: bool,
}

/// Lets `look` read the file of `job`, with no lock and without its companions.
pub(crate) fn look_at(job: &Job, look: impl FnOnce(EncryptedFile) -> Result<()>) -> Result<()> {
    look(EncryptedFile::open_to_rekey(&File::open(regular_path(job)?)?)?)
}

fn regular_path(job: &Job) -> Result<&Path> {
    job.path.as_deref().filter(|_| job.size.is_some()).context("only regular files can be changed")
}

impl<'a> FileToRekey<'a, File> {
    pub fn read_only(job: &'a Job, options: FileOptions<'a>) -> Result<Self> {
        Self::new(job, File::open(regular_path(job)?)?, options)
    }
}

impl<'a, H: Handle> FileToRekey<'a, H> {
    fn new(job: &'a Job, handle: H, options: FileOptions<'a>) -> Result<Self> {
        let companions =
            CompanionUpdate::of(job.companions(options.companions), handle.file(), options)?;
        Ok(Self { job, handle, companions, options })
    }

    fn lookup(&self) -> Companions<'a> {
        self.job.companions(self.options.companions)
    }

    /// Reads both headers.
    pub fn open(&self) -> Result<EncryptedFile<'_>> {
        Ok(EncryptedFile::open_to_rekey(self.handle.file())?)
    }

    pub fn metadata(&self) -> Result<Metadata> {
        Ok(sys::metadata_of(self.handle.file())?)
    }

    /// Whether `rekey` would overwrite just the headers. Otherwise the whole file is rewritten.
    pub fn can_write_in_place(&self, rekey: &Rekey) -> bool {
        self.handle.is_writable() && rekey.fits_in_place()
    }

    pub fn has_signature(&self) -> bool {
        self.companions.has_signature()
    }

    /// The most hard links that one of its parity files has.
    pub fn parity_links(&self) -> u64 {
        self.companions.parity_links()
    }

    pub fn stray_parity(&self) -> Vec<StrayParity> {
        self.companions.stray_parity.clone()
    }

    /// The names of the undo files that would keep slots of `header`. A new payload removes them.
    pub fn undo_files_keeping(&self, header: &Header) -> Vec<String> {
        if self.options.replaces_payload || !self.companions.has_undo_files() {
            return Vec::new();
        }
        undo_files_with_slots(self.lookup(), header).iter().map(show).collect()
    }

    /// Adds a hint at `repair` to an error about damage, if the file has parity.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        self.companions.explain(error)
    }

    /// Makes the last check, and writes nothing: with a `resigner`, the whole of `file` must be
    /// what a trusted signer has signed.
    pub fn prepare<'f>(
        &self,
        file: &mut UnlockedFile<'f>,
        rekey: Rekey<'f>,
        resigner: Option<&'f Resigner>,
    ) -> Result<Change<'f>> {
        let original = resigner.map(|resigner| self.check_signature(file, resigner)).transpose()?;
        Ok(Change { rekey, is_armored: file.is_armored(), original })
    }

    fn check_signature<'f>(
        &self,
        file: &mut UnlockedFile<'f>,
        Resigner { trust, signer }: &'f Resigner,
    ) -> Result<SignedOriginal<'f>> {
        let (job, reporter) = (self.job, &self.options.setup.reporter);
        let input = job.open_input()?;
        let stored = StoredFile::new(job, &input, self.options.companions, 1, reporter);
        let statement = stored.claim(trust, file.header())?.statement.clone();
        anyhow::ensure!(
            self.has_signature(),
            "its signature is not a regular file, and so cannot be replaced"
        );
        signer.prepare()?;
        stored.add_pass();
        let file = file.verify_first(Some(statement.digest()), reporter.progress())?;
        Ok(SignedOriginal { file, statement, signer })
    }
}

impl<'a> FileToRekey<'a, LockedFile> {
    /// Locks the file, and settles any signature that an interrupted run has left waiting.
    pub fn lock(job: &'a Job, options: FileOptions<'a>) -> Result<Self> {
        let locked = LockedFile::lock(regular_path(job)?, options.preserve)?;
        waiting_signature::settle(job.companions(options.companions), locked.file())?;
        Self::new(job, locked, options)
    }

    /// Brings the parity up to date, and only then changes the file in place, or leaves its
    /// replacement for [`Self::commit`]. With no `change`, it does the writes and the syncs that an
    /// interrupted run may have missed.
    pub fn write(&self, change: Option<Change>) -> Result<Written> {
        self.write_with(change, None)
    }

    /// Does what [`Self::write`] does for a change that encrypts anew, but stores `data` in place
    /// of the old data.
    pub fn write_edited(&self, change: Change, data: Source) -> Result<Written> {
        self.write_with(Some(change), Some(data))
    }

    /// Fails if no new file can be made in the file's folder.
    pub fn check_replaceable(&self) -> Result<()> {
        self.handle.stage(DirectIo::Never).map(drop)
    }

    fn write_with(&self, change: Option<Change>, edited: Option<Source>) -> Result<Written> {
        let (locked, companions) = (&self.handle, &self.companions);
        let Some(Change { rekey, is_armored, original }) = change else {
            companions.save_header_of(locked)?;
            return locked.sync().map(|()| Written::default());
        };
        let header = rekey.header().cloned();
        if let Some(header) = header.as_ref().filter(|_| self.can_write_in_place(&rekey)) {
            companions.save_header(locked, header, true)?;
            locked.change_in_place(|| {
                Ok(rekey.write_in_place().map_err(|error| Failure::of(error).hint(KEEP_BOTH))?)
            })?;
            return Ok(Written::default());
        }

        let staged = self.stage_replacement(rekey, original.as_ref(), edited)?;
        match header {
            Some(header) => companions.save_header(locked, &header, false)?,
            None => {
                companions.remove_undo_files(locked)?;
                match is_armored {
                    true => companions.remove_parity(locked)?,
                    false => companions.make_parity_anew(locked, staged.file())?,
                }
            }
        }
        Ok(Written { replacement: Some(staged), is_signed: original.is_some() })
    }

    /// Writes the whole new file under no name, and leaves its signature waiting.
    fn stage_replacement(
        &self,
        rekey: Rekey,
        original: Option<&SignedOriginal>,
        edited: Option<Source>,
    ) -> Result<Staged> {
        let mut staged = self.handle.stage(self.options.setup.direct_io)?;
        let progress = self.options.setup.reporter.progress();
        // New data is signed as of now. The same data keeps its time, so that an old backup never
        // passes `--max-age` as a fresh one.
        let signed_at = edited.as_ref().map(|_| SystemTime::now());
        let copied = match edited.or_else(|| Some(Source::reader(original?.file.reader()))) {
            Some(data) => rekey.encrypt_instead(data, &mut staged, progress).map(Some),
            None => rekey.copy_to(&mut staged, progress).map(|()| None),
        };
        let digest = copied.map_err(|error| self.explain(with_recovery_hint(error)))?;
        // A full disk must show before a companion is given up, and the long sync must not come
        // while `commit` keeps other runs waiting.
        if self.companions.has_parity() || self.options.replaces_payload {
            staged.settle(Durability::Synced)?;
        }
        if let Some((original, digest)) = original.zip(digest) {
            self.companions.stage_signature(&original.sign_replacement(digest, signed_at)?)?;
        }
        Ok(staged)
    }

    /// Gives the replacement the file's name, if there is one, and then replaces or removes a
    /// signature that no longer fits. Returns what the new file lacks that the old one had.
    pub fn commit(self, written: Written) -> Result<Vec<String>> {
        let Some(staged) = written.replacement else { return Ok(Vec::new()) };
        if !self.options.replaces_payload {
            return self.handle.rewrite(staged, &REWRITING);
        }
        let lookup = self.lookup();
        let _name_lock = self.handle.lock_name()?;
        if written.is_signed {
            let lost = self.handle.rewrite(staged, &REWRITING)?;
            waiting_signature::settle(lookup, &File::open(regular_path(self.job)?)?)?;
            return Ok(lost);
        }
        // `sign` does not wait for the file's lock, so it may have signed the old file meanwhile.
        let signatures = signatures_of(lookup, self.handle.file(), self.options);
        let mut lost = self.handle.rewrite(staged, &REWRITING)?;
        signatures.iter().try_for_each(|signature| remove(signature, &signature.path))?;
        if !signatures.is_empty() && !self.companions.has_signature() {
            lost.push("it was signed during the rekey, and that signature was removed".into());
        }
        Ok(lost)
    }
}
