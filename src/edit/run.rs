//! The steps of one edit, from the lock on the file to the removal of the plaintext.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zeroize::Zeroizing;

use super::draft::Draft;
use super::editor::Editor;
use super::slots::encryptor_for_same_people;
use crate::archive;
use crate::companion::NamedCompanions;
use crate::credentials::{CredentialOptions, Credentials, RecipientList, RecipientOptions};
use crate::encryptor::Encryptor;
use crate::error::Error;
use crate::file::VerifiedFile;
use crate::fs::locked::LockedFile;
use crate::fs::paths::folder_of;
use crate::io::Source;
use crate::report::failure::{self, Failure};
use crate::report::names::show;
use crate::select::Job;
use crate::setup::Setup;
use crate::stored::TrustOptions;
use crate::stored::damage::{FINISH_REKEY, with_recovery_hint};
use crate::stored::rekey::{FileOptions, FileToRekey, Resigner};
use crate::sys;
use crate::zstd::{self, Compressor, Decompressor, ProgressReader};

pub(crate) struct EditOptions {
    pub credentials: CredentialOptions,
    /// The public keys of the others who can open the file.
    pub team: RecipientOptions,
    /// For a signed file: whose signature it must have, and the key that signs the result.
    pub signing: Option<(TrustOptions, PathBuf)>,
    pub companions: NamedCompanions,
}

pub(crate) fn edit(job: &Job, options: &EditOptions, setup: &Setup) -> Result<()> {
    let reporter = &setup.reporter;
    let editor = Editor::from_environment()?;
    let mut own = Credentials::load(&options.credentials, false, reporter)?;
    let team = RecipientList::load_owners(&options.team, false, reporter)?;
    let resigner = (options.signing.as_ref())
        .map(|(trust, key)| Resigner::load(trust, key, &options.companions, &mut own, reporter))
        .transpose()?;
    let run = || {
        let path = job.path.as_deref().context("only regular files can be changed")?;
        let file_options = FileOptions {
            companions: &options.companions,
            replaces_payload: true,
            force: false,
            preserve: false,
            setup,
        };
        let stored = FileToRekey::lock(job, file_options)?;
        Edit { job, path, editor, own, team, resigner, setup }.run(stored)
    };
    run().with_context(|| job.name.clone())
}

/// The name that the editor sees, whose extension chooses its syntax.
fn plain_name(path: &Path) -> &OsStr {
    let mut name = Path::new(path.file_name().unwrap_or_default());
    for extension in ["aegisx", "zst"] {
        let stem = name.file_stem().filter(|_| name.extension() == Some(extension.as_ref()));
        name = stem.filter(|&stem| stem != "." && stem != "..").map_or(name, Path::new);
    }
    name.as_os_str()
}

/// Enough of the start of some data to tell what it is.
fn start_of(data: impl Read) -> Result<Zeroizing<Vec<u8>>> {
    const LEN: usize = 512;
    let mut start = Zeroizing::new(Vec::with_capacity(LEN));
    data.take(LEN as u64).read_to_end(&mut start)?;
    Ok(start)
}

struct Edit<'a> {
    job: &'a Job,
    path: &'a Path,
    editor: Editor,
    own: Credentials,
    team: RecipientList,
    resigner: Option<Resigner>,
    setup: &'a Setup,
}

impl Edit<'_> {
    fn run(&self, stored: FileToRekey<LockedFile>) -> Result<()> {
        let reporter = &self.setup.reporter;
        if stored.has_signature() && self.resigner.is_none() {
            return Err(Failure::new("not edited, because its signature would be lost")
                .hint("--signer FILE with --signing-key KEY checks the old signature and signs the result; or delete the signature")
                .into());
        }
        stored.check_replaceable()?;

        let (draft, encryptor, written) = {
            let explain = |error| stored.explain(with_recovery_hint(error));
            let mut file = stored.open().map_err(|error| stored.explain(error))?;
            let mut file = self.own.decryptor(self.setup.decryptor()).unlock(&mut file)?;
            if file.headers().len() > 1 {
                return Err(Failure::of(Error::HeadersDiffer).hint(FINISH_REKEY).into());
            }
            let mut rekey = file.rekey().map_err(explain)?;
            let encryptor =
                encryptor_for_same_people(&mut file, &self.own, &self.team, self.setup)?;
            let encryptor = encryptor.armor(file.is_armored()).pad(file.header().is_padded());
            rekey.reencrypt(&encryptor)?;
            let change = stored.prepare(&mut file, rekey, self.resigner.as_ref())?;
            let draft = match change.signed_original() {
                Some(original) => self.draft_of(original)?,
                None => self.draft_of(&file.verify_first(None, drop).map_err(explain)?)?,
            };

            let before = draft.hash()?;
            self.editor.run(draft.path(), self.own.secret_variables())?;
            if draft.hash().context("not changed")? == before {
                reporter.note(format_args!(
                    "{}: no change, so nothing was written\n\
                     hint: a graphical editor must wait until you close the file, as `code --wait` does",
                    self.job.name
                ));
                return draft.remove();
            }
            let written = self.with_data(&draft, |data| stored.write_edited(change, data));
            (draft, encryptor, written)
        };

        match written.and_then(|written| stored.commit(written)) {
            Ok(warnings) => {
                for warning in warnings {
                    reporter.warn(format_args!("{}: {warning}", self.job.name));
                }
                reporter.detail(format_args!("{}: saved", self.job.name));
                draft.remove()
            }
            Err(error) => Err(self.rescue(draft, &encryptor, &error).into()),
        }
    }

    fn draft_of(&self, original: &VerifiedFile) -> Result<Draft> {
        let (len, reporter) = (self.job.size.unwrap_or(0), &self.setup.reporter);
        // The name of the encrypted file need not tell, and an editor would ruin either kind.
        let is_compressed = zstd::starts_zstd(&start_of(original.reader())?);
        if is_compressed {
            zstd::check_built_in()?;
        }
        let (mut draft, mut file) = Draft::create(plain_name(self.path), len, reporter)?;
        draft.is_compressed = is_compressed;
        match is_compressed {
            true => original.decrypt(&mut Decompressor::new(&mut file, 1), drop),
            false => original.decrypt(&mut file, drop),
        }
        .with_context(|| show(draft.path()))?;
        if archive::starts_tar(&start_of(draft.open()?)?) {
            let hint = "`aegisx unpack` restores its files, and `aegisx pack` packs them again";
            return Err(Failure::new("an archive cannot be edited").hint(hint).into());
        }
        Ok(draft)
    }

    /// Gives `take` the edited data, in the form in which it is encrypted.
    fn with_data<T>(&self, draft: &Draft, take: impl FnOnce(Source) -> Result<T>) -> Result<T> {
        let file = draft.open()?;
        match draft.is_compressed {
            true => take(Source::reader(Compressor::new(&mut ProgressReader::new(file, drop), 1))),
            false => take(Source::reader(file)),
        }
    }

    /// Keeps an edit that could not be saved: encrypted beside the file if possible, or else
    /// encrypted beside the draft, and as a last resort as the draft itself.
    fn rescue(&self, draft: Draft, encryptor: &Encryptor, error: &anyhow::Error) -> Failure {
        let copy = [folder_of(self.path), draft.place()]
            .into_iter()
            .find_map(|folder| self.write_copy(&draft, encryptor, folder).ok());
        let whereabouts = match copy {
            Some(path) => format!("your edit is in {}, encrypted for the same people", show(path)),
            None => format!("your edit is in {}, which is not encrypted", show(draft.keep())),
        };
        Failure::new(format!("not saved: {}", failure::message(error))).hint(whereabouts)
    }

    fn write_copy(&self, draft: &Draft, encryptor: &Encryptor, folder: &Path) -> Result<PathBuf> {
        let suffix = if draft.is_compressed { ".zst.aegisx" } else { ".aegisx" };
        let mut copy =
            tempfile::Builder::new().prefix("edited-").suffix(suffix).tempfile_in(folder)?;
        let file: &mut File = copy.as_file_mut();
        self.with_data(draft, |data| Ok(encryptor.new_file()?.encrypt(data, &mut *file, drop)?))?;
        sys::sync_if_possible(file)?;
        let (_, path) = copy.keep()?;
        sys::sync_folder(folder)?;
        Ok(folder.join(path.file_name().unwrap_or_default()))
    }
}
