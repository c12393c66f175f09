//! Opens an encrypted archive, and finds the tar in it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::bytes::Bytes;
use super::decompressed::{Decompressed, seek_table};
use super::plaintext::Plaintext;
use super::reader::Members;
use super::tar;
use super::wanted::Wanted;
use crate::companion::NamedCompanions;
use crate::convert::blame;
use crate::credentials::{CredentialOptions, Credentials};
use crate::fs::identity::Identity;
use crate::fs::input::Input;
use crate::fs::paths::is_stdin;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::show;
use crate::select::{Job, Plan, Selection};
use crate::setup::Setup;
use crate::stored::{ReadOptions, StoredFile, Trust, TrustOptions};
use crate::{sys, zstd};

const OTHER_COMPRESSORS: [(&[u8], &str); 4] =
    [(b"\x1f\x8b", "gzip"), (b"\xfd7zXZ\0", "xz"), (b"BZh", "bzip2"), (b"\x04\x22\x4d\x18", "lz4")];

/// Which archive to read, and how.
pub(crate) struct ArchiveOptions {
    /// `-` is stdin.
    pub path: PathBuf,
    /// The members that are wanted. With none, all are.
    pub members: Vec<OsString>,
    pub credentials: CredentialOptions,
    pub trust: TrustOptions,
    pub companions: NamedCompanions,
    pub verify_first: bool,
}

pub(super) struct OpenArchive<'a> {
    /// The name that messages show.
    pub name: &'a str,
    pub members: Members<'a>,
    pub wanted: Wanted,
    /// The archive, its companions and the credentials, none of which a member may replace.
    pub own_files: Vec<Identity>,
}

/// Opens the archive, and hands it to `work`. `verb` labels the progress bar, if there is to be one.
pub(super) fn with_archive(
    options: ArchiveOptions,
    verb: Option<&'static str>,
    setup: &Setup,
    work: impl FnOnce(OpenArchive) -> Result<()>,
) -> Result<()> {
    let ArchiveOptions { path, members, credentials, trust, companions, verify_first } = options;
    let reporter = &setup.reporter;
    let mut wanted = Wanted::new(&members)?;
    refuse_folder(&path)?;
    let selection = Selection::new(vec![path], None);
    let plan = Plan::to_read(&selection, reporter)?;
    let job = &plan.jobs[0];

    let mut credentials = Credentials::load(&credentials, selection.reads_stdin(), reporter)?;
    let trust = Trust::new(&trust, &companions, &mut credentials, selection.reads_stdin())?;
    let input = job.open_input()?;
    if let Some(verb) = verb {
        reporter.begin_progress(verb, job.size, false);
    }
    let unlocker = credentials.decryptor(setup.decryptor());
    let read_options = ReadOptions { unlocker, trust, verify_first };
    let file = StoredFile::new(job, &input, &companions, setup.threads, reporter);
    let mut members = (file.reader(&read_options))
        .and_then(|reader| tar_in(Plaintext::new(reader, reporter.progress()), setup.threads))
        .map_err(|error| blame(job, error))?;
    wanted.settle(&mut members);

    let mut own_files = files_of_archive(job, &input, &companions);
    own_files.extend(credentials.files.iter().cloned());
    let result = work(OpenArchive { name: &job.name, members, wanted, own_files });
    let has_lost_data = result.is_ok() && reporter.failures().last() == Some(&FailureKind::Damaged);
    file.report_use_of_parity(has_lost_data);
    result
}

fn refuse_folder(path: &Path) -> Result<()> {
    if path.is_dir() && !is_stdin(path) {
        let failure = Failure::new("is a folder").hint("name the archive first; -C names a folder");
        return Err(failure).context(show(path));
    }
    Ok(())
}

fn files_of_archive(job: &Job, input: &Input, named: &NamedCompanions) -> Vec<Identity> {
    let companions = job.companions(named).own().into_iter().map(|companion| companion.path);
    let identity = |path: PathBuf| Some(Identity::at(&path, &sys::metadata(&path).ok()?));
    let by_name = companions.chain(job.path.clone()).filter_map(identity);
    by_name.chain(Identity::of(&input.file).ok()).collect()
}

/// The members of the tar in `plaintext`, which may be compressed.
fn tar_in<'a>(mut plaintext: impl Bytes + 'a, threads: usize) -> Result<Members<'a>> {
    let is_compressed = match plaintext.at(0) {
        Ok(start) if tar::starts_tar(start) => false,
        Ok(start) if zstd::starts_zstd(start) => true,
        Ok(start) => {
            let other = OTHER_COMPRESSORS.iter().find(|(magic, _)| start.starts_with(magic));
            return Err(other
                .map_or_else(tar::not_a_tar, |(_, name)| {
                    Failure::new(format!("it is compressed with {name}, and only zstd is built in"))
                        .hint(format!("pipe `aegisx decrypt -o -` into `{name} -d | tar x`"))
                })
                .into());
        }
        Err(error) => {
            // The start is damaged, so only the end can tell whether the rest is compressed.
            plaintext.past_damage().ok_or(error)?;
            seek_table(&mut plaintext).is_some()
        }
    };
    Ok(Members::new(tar::Members::new(match is_compressed {
        true => Box::new(Decompressed::new(plaintext, threads)?),
        false => Box::new(plaintext),
    })))
}
