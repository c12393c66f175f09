//! How `list` and `unpack` get from their flags to the members of an archive.

use std::cell::OnceCell;
use std::io::{Seek, SeekFrom};

use anyhow::{Context, Result};

use crate::archive;
use crate::archive::plaintext::{Plaintext, Reader};
use crate::archive::tar::Members;
use crate::archive::wanted::Wanted;
use crate::cli::args::{Archive, Inputs};
use crate::companion::Kind;
use crate::convert::blame;
use crate::credentials::{Credentials, Unlocker};
use crate::file::EncryptedFile;
use crate::format::Header;
use crate::fs::identity::Identity;
use crate::fs::input::Input;
use crate::fs::paths::is_stdin;
use crate::io::{Source, Storage};
use crate::parity::ProtectedFile;
use crate::report::Reporter;
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::show;
use crate::select::plan::{Job, Plan};
use crate::signature::Claim;
use crate::stored::damage::{self, with_recovery_hint};
use crate::stored::parity::rescue::Rescue;
use crate::stored::paste::encrypted_source;
use crate::stored::trust::{Signed, Trust};
use crate::sys;

pub(super) struct Opened<'a> {
    /// For messages.
    pub name: &'a str,
    pub members: Members<'a>,
    pub wanted: Wanted,
    pub threads: usize,
    /// The archive, its companions and the credentials.
    pub own_files: Vec<Identity>,
}

/// `verb` is for the progress bar, if there is to be one.
pub(super) fn read(
    args: Archive,
    verb: Option<&'static str>,
    reporter: &Reporter,
    work: impl FnOnce(Opened) -> Result<()>,
) -> Result<()> {
    let Archive { path, members: wanted, verify_first, secrets, trust, parity, speed, .. } = args;
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    // As from a variable that was not set. It must not stand for everything.
    if wanted.iter().any(|name| name.is_empty()) {
        return Err(Failure::usage("the name of a member is empty").into());
    }
    if path.is_dir() && !is_stdin(&path) {
        let failure = Failure::new("is a folder").hint("name the archive first; -C names a folder");
        return Err(failure).context(show(&path));
    }
    let mut inputs = Inputs::default();
    inputs.files.push(path);
    let mut plan = Plan::to_read(&inputs, reporter)?;
    plan.name_companion(Kind::Parity, parity.parity_file)?;
    let mut credentials =
        Credentials::load(&secrets.flags(Default::default()), inputs.reads_stdin(), reporter)?;
    let trust = Trust::load(trust, &mut plan, &mut credentials, inputs.reads_stdin())?;
    let job = &plan.jobs[0];
    let input = job.open_input()?;
    verb.into_iter().for_each(|verb| reporter.begin_progress(verb, job.size, false));

    let opener = Opener {
        job,
        input: &input,
        reporter,
        unlocker: credentials.unlocker(setup.decryptor()),
        checks_first: verify_first || trust.is_some(),
        trust,
        claim: OnceCell::new(),
        protected: OnceCell::new(),
    };
    let members = (opener.plaintext())
        .and_then(|plaintext| archive::members(plaintext, setup.threads))
        .map_err(|error| blame(job, error))?;
    if let Some(claim) = opener.claim.get().filter(|_| reporter.is_verbose()) {
        Signed::new(claim).announce(job, reporter);
    }
    let companions = job.path.iter().flat_map(|path| job.companions_of(path));
    let paths = companions.map(|it| it.path).chain(job.path.clone());
    let own_files = (paths
        .filter_map(|path| Some(Identity::at(&path, &sys::metadata(&path).ok()?))))
    .chain(Identity::of(&input.file).ok())
    .chain(credentials.files.iter().cloned())
    .collect();
    let (name, wanted) = (&job.name, Wanted::new(&wanted));
    let result = work(Opened { name, members, wanted, threads: setup.threads, own_files });
    if opener.protected.get().and_then(Option::as_ref).is_some() {
        opener.rescue().tell_of_use(
            result.is_ok() && reporter.failures().last() == Some(&FailureKind::Damaged),
        );
    }
    result
}

struct Opener<'a> {
    job: &'a Job,
    input: &'a Input,
    reporter: &'a Reporter,
    unlocker: Unlocker,
    /// Whether nothing may be released until the whole file has passed.
    checks_first: bool,
    trust: Option<Trust>,
    /// A signature may come through a pipe, which cannot be read again.
    claim: OnceCell<Claim>,
    /// The file as its parity makes it. That is looked for only once damage has been met.
    protected: OnceCell<Option<ProtectedFile<'static>>>,
}

impl Opener<'_> {
    fn plaintext(&self) -> Result<Plaintext<'_>> {
        let size = self.input.storage().map(Storage::size).transpose()?;
        let (header, reader) = match self.open(encrypted_source(self.input, self.reporter)?, size) {
            Err(error) if failure::is_damage(&error) => match self.open_mended() {
                Some(Err(next)) if failure::is_damage(&next) => return Err(error),
                mended => mended.unwrap_or(Err(error))?,
            },
            opened => opened?,
        };
        let segment_size = header.segment_size();
        // Another header could mean another key, and members from two files.
        let mend = move || Some(self.open_mended()?.ok().filter(|it| it.0 == header)?.1);
        Ok(Plaintext::new(reader, segment_size, mend, self.reporter.progress()))
    }

    /// `size` is that of a source in storage.
    fn open<'a>(&self, source: Source<'a>, size: Option<u64>) -> Result<(Header, Reader<'a>)> {
        let mut file = EncryptedFile::open(source).map_err(with_recovery_hint)?;
        if let Some(trust) = self.trust.as_ref().filter(|_| self.claim.get().is_none()) {
            let _ = self.claim.set(trust.claim(self.job, file.header())?);
        }
        damage::unlock(&mut file, self.input, &self.unlocker)?;
        let reader = if self.checks_first {
            self.reporter.add_work(size.unwrap_or(0));
            let signed = self.claim.get().map(|claim| claim.statement.digest());
            let verified = file.verify_first(signed, self.reporter.progress());
            let mut reader = verified.map_err(with_recovery_hint)?.reader();
            let len = reader.seek(SeekFrom::End(0))?;
            reader.rewind()?;
            Reader { reader: Box::new(reader), most: Some(len) }
        } else {
            Reader { reader: Box::new(file.reader()?), most: size.filter(|_| !file.is_armored()) }
        };
        Ok((file.header().clone(), reader))
    }

    /// Nothing if there is no parity, or it has been tried.
    fn open_mended(&self) -> Option<Result<(Header, Reader<'_>)>> {
        if self.protected.get().is_some() {
            return None;
        }
        let protected = self.protected.get_or_init(|| self.rescue().protected()).as_ref()?;
        let open = || self.open(Source::storage(protected)?, Some(protected.size()?));
        Some(open())
    }

    fn rescue(&self) -> Rescue<'_> {
        Rescue { job: self.job, input: self.input, reporter: self.reporter }
    }
}
