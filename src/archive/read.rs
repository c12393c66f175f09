//! Opens an encrypted archive, and finds the tar in it.

use std::cell::Cell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::bytes::Bytes;
use super::decompressed::{Decompressed, seek_table};
use super::index::{NightFacts, Omission};
use super::member::shown;
use super::night::NightInChain;
use super::plaintext::Plaintext;
use super::reader::{Chain, Members, gone};
use super::tar;
use super::wanted::Wanted;
use crate::companion::NamedCompanions;
use crate::convert::blame;
use crate::credentials::{CredentialOptions, Credentials};
use crate::fs::identity::Identity;
use crate::fs::paths::is_stdin;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::show;
use crate::select::{Job, Plan, Selection};
use crate::setup::Setup;
use crate::stored::{Opened, ReadOptions, StoredFile, Trust, TrustOptions};
use crate::{sys, zstd};

const OTHER_COMPRESSORS: [(&[u8], &str); 4] =
    [(b"\x1f\x8b", "gzip"), (b"\xfd7zXZ\0", "xz"), (b"BZh", "bzip2"), (b"\x04\x22\x4d\x18", "lz4")];

/// Which archive to read, and how.
pub(crate) struct ArchiveOptions {
    /// `-` is stdin.
    pub path: PathBuf,
    /// Set if `path` is a backup, or one of the archives in a backup.
    pub night: Option<NightInChain>,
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
    /// If it is an incomplete night of a backup: what that lacks, and last a line that sums this up.
    pub shortfall: Vec<anyhow::Error>,
}

/// Opens the archive, and hands it to `work`. `verb` labels the progress bar, if there is to be one.
pub(super) fn with_archive(
    options: ArchiveOptions,
    verb: Option<&'static str>,
    setup: &Setup,
    work: impl FnOnce(OpenArchive) -> Result<()>,
) -> Result<()> {
    let wanted = Wanted::new(&options.members)?;
    let job = match &options.night {
        Some(night) => night.job.clone(),
        None => {
            refuse_folder(&options.path)?;
            let selection = Selection::new(vec![options.path.clone()], None);
            Plan::to_read(&selection, &setup.reporter)?.jobs.swap_remove(0)
        }
    };
    let opener = Opener::new(&options, setup)?;
    if let Some(verb) = verb {
        let earlier = options.night.iter().flat_map(|night| night.earlier.values());
        let size = earlier.chain([&job]).map(|job| job.size).sum();
        setup.reporter.begin_progress(verb, size, false);
    }
    opener.open(&job, options.night.as_ref(), wanted, work)
}

/// The credentials and the signers of a run, which may open many archives.
pub(super) struct Opener<'a> {
    reading: ReadOptions,
    /// The same for the earlier archives of a chain, to which `--max-age` does not apply.
    reading_earlier: ReadOptions,
    credential_files: Vec<Identity>,
    companions: &'a NamedCompanions,
    setup: &'a Setup,
}

impl<'a> Opener<'a> {
    pub fn new(options: &'a ArchiveOptions, setup: &'a Setup) -> Result<Self> {
        let (companions, reads_stdin) = (&options.companions, is_stdin(&options.path));
        let mut credentials =
            Credentials::load(&options.credentials, reads_stdin, &setup.reporter)?;
        let trust = Trust::new(&options.trust, companions, &mut credentials, reads_stdin)?;
        let reading = |trust| ReadOptions {
            unlocker: credentials.decryptor(setup.decryptor()),
            trust,
            verify_first: options.verify_first,
        };
        let reading_earlier = reading(trust.as_ref().map(Trust::at_any_age));
        let (reading, credential_files) = (reading(trust), credentials.files.clone());
        Ok(Self { reading, reading_earlier, credential_files, companions, setup })
    }

    pub fn open<T>(
        &self,
        job: &Job,
        night: Option<&NightInChain>,
        mut wanted: Wanted,
        work: impl FnOnce(OpenArchive) -> Result<T>,
    ) -> Result<T> {
        let Self { companions, setup: setup @ Setup { threads, reporter, .. }, .. } = *self;
        let opened = Opened::of(job)?;
        let file = StoredFile::new(job, opened.store(), companions, *threads, reporter);

        // A flag names only the companions of the archive itself.
        let none_named = NamedCompanions::default();
        let earlier_jobs = night.iter().flat_map(|night| &night.earlier);
        let inputs: Vec<_> =
            earlier_jobs.map(|(&night, job)| (night, job, open_earlier(job))).collect();
        let earlier_files = inputs.iter().map(|(night, job, opened)| {
            let stored = |opened| {
                StoredFile::new(job, Opened::store(opened), &none_named, *threads, reporter)
            };
            (*night, *job, opened.as_ref().map(stored))
        });
        let files: Vec<_> = earlier_files.collect();
        let chain =
            Earlier { files: &files, reading: &self.reading_earlier, setup, last: Cell::new(None) };

        let mut members =
            Members::new(tar_in(&file, &self.reading, setup).map_err(|it| blame(job, it))?);
        if let Some(night) = night {
            members = members.in_chain(&chain, !night.is_full);
            if let Some((_, facts)) = members.night() {
                night.check(facts).with_context(|| job.name.clone())?;
            }
        }
        wanted.settle(&mut members);
        let mut own_files = self.credential_files.clone();
        own_files.extend(opened.local().and_then(|input| Identity::of(&input.file).ok()));
        own_files.extend(files_of_archive(job, companions));
        own_files.extend(inputs.iter().flat_map(|(_, job, _)| files_of_archive(job, &none_named)));
        let shortfall = shortfall(&mut members, &job.name, night);
        let result = work(OpenArchive { name: &job.name, members, wanted, own_files, shortfall });

        let has_lost_data =
            result.is_ok() && reporter.failures().last() == Some(&FailureKind::Damaged);
        let earlier_files = files.iter().filter_map(|(.., file)| file.as_ref().ok());
        earlier_files.chain([&file]).for_each(|file| file.report_use_of_parity(has_lost_data));
        result
    }
}

fn open_earlier(job: &Job) -> Result<Opened, Failure> {
    super::open_files::raise_limit();
    Opened::of(job).map_err(Failure::of)
}

/// The earlier archives of a chain, none of which is read until it is needed.
struct Earlier<'a> {
    files: &'a [(u64, &'a Job, Result<StoredFile<'a>, &'a Failure>)],
    reading: &'a ReadOptions,
    setup: &'a Setup,
    /// The one that was opened last.
    last: Cell<Option<&'a StoredFile<'a>>>,
}

impl<'a> Earlier<'a> {
    fn find(&self, night: u64) -> Result<(&'a Job, &'a StoredFile<'a>), Failure> {
        let (_, job, file) =
            self.files.iter().find(|it| it.0 == night).ok_or_else(|| gone(night))?;
        Ok((job, file.as_ref().map_err(|&failure| failure.clone())?))
    }
}

impl Chain for Earlier<'_> {
    fn check(&self, night: u64) -> Result<()> {
        Ok(self.find(night).map(drop)?)
    }

    fn open(&self, night: u64) -> Result<tar::Members<'_>> {
        let (job, file) = self.find(night)?;
        self.last.replace(Some(file)).inspect(|last| last.rest());
        tar_in(file, self.reading, self.setup).map_err(|error| blame(job, error))
    }
}

fn shortfall(
    members: &mut Members,
    name: &str,
    night: Option<&NightInChain>,
) -> Vec<anyhow::Error> {
    let Some((_, Some(NightFacts { id, is_complete: false, .. }))) = members.night() else {
        return Vec::new();
    };
    let incomplete = Failure::new(format!("{name}: night {} is incomplete", id.number));
    let incomplete = match night.and_then(|night| night.newest_complete) {
        Some(number) => {
            incomplete.hint(format!("the newest complete night is {number}: add --at {number}"))
        }
        None => incomplete,
    };
    let left_out = members.facts().into_iter().flat_map(|facts| facts.left_out);
    let lacking = left_out.filter(|(_, reason)| *reason == Omission::Unreadable);
    let error = |name: Vec<u8>| anyhow!("it could not be read on that night").context(shown(&name));
    lacking.map(|(name, _)| error(name)).chain([incomplete.into()]).collect()
}

fn refuse_folder(path: &Path) -> Result<()> {
    if path.is_dir() && !is_stdin(path) {
        let failure = Failure::new("is a folder, and holds no backup")
            .hint("name the archive or the backup first; -C names a folder");
        return Err(failure).context(show(path));
    }
    Ok(())
}

fn files_of_archive(job: &Job, named: &NamedCompanions) -> Vec<Identity> {
    let companions = job.companions(named).own().into_iter().map(|companion| companion.path);
    let identity = |path: PathBuf| Some(Identity::at(&path, &sys::metadata(&path).ok()?));
    companions.chain(job.path.clone()).filter_map(identity).collect()
}

/// The members of the tar in `file`, which may be compressed.
pub(super) fn tar_in<'a>(
    file: &'a StoredFile<'a>,
    reading: &'a ReadOptions,
    setup: &Setup,
) -> Result<tar::Members<'a>> {
    let mut plaintext = Plaintext::new(file.reader(reading)?, setup.reporter.progress());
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
    Ok(tar::Members::new(match is_compressed {
        true => Box::new(Decompressed::new(plaintext, setup.threads)?),
        false => Box::new(plaintext),
    }))
}
