//! `aegisx encrypt`

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow};

use super::pack::{Packing, own_files};
use crate::archive::pack::{Packed, Packer, Trees};
use crate::archive::zstd::{self, Compressor, Uncut};
use crate::cipher::{Backend, Cipher, Family};
use crate::cli::args::{
    CipherName, DEFAULT_SEGMENT_SIZE, Destination, Encrypt, Inputs, Nightly, Sealing, Shape,
    cipher_from_env, with_nu,
};
use crate::companion::Kind;
use crate::convert::transfer::{Transfer, Written, blame, mention_terminal_input};
use crate::credentials::signing::Notary;
use crate::credentials::{Credentials, Lock};
use crate::error::Error;
use crate::fs::changes::{Change, ReadLog};
use crate::fs::direct::Bypass;
use crate::fs::incomplete;
use crate::fs::input::{Input, Producer};
use crate::fs::output::{Content, Output};
use crate::io::{Sink, Source};
use crate::mirror::update::{LOOKS_AT_ONCE, Update};
use crate::payload::{Digest, NewFile};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::{self, show};
use crate::select::plan::{Direction, Job, Plan};
use crate::stored::parity::make::{DEFAULT_PERCENT, NewParity};

/// What to encrypt.
pub(super) enum Data {
    /// With none named, stdin.
    Files(Inputs, Nightly),
    /// The output of these words, and the exit codes that count as success.
    Command(Vec<OsString>, Vec<u8>),
    /// A tar of these.
    Trees(Packing),
}

impl Data {
    fn takes_stdin(&self) -> bool {
        match self {
            Self::Files(inputs, _) => inputs.reads_stdin() || inputs.selection.list_is_stdin(),
            Self::Command(..) => false,
            Self::Trees(packing) => packing.has_read_stdin,
        }
    }
}

pub(super) fn run(args: Encrypt, reporter: &Reporter) -> Result<()> {
    let Encrypt { inputs, from_command, ok_exit, sealing, destination, nightly } = args;
    let data = match from_command {
        true => Data::Command(inputs.files.into_iter().map(OsString::from).collect(), ok_exit),
        false => Data::Files(inputs, nightly),
    };
    encrypt(data, &destination, sealing, reporter)
}

pub(super) fn encrypt(
    data: Data,
    destination: &Destination,
    sealing: Sealing,
    reporter: &Reporter,
) -> Result<()> {
    if destination.zstd {
        zstd::check_built_in()?;
    }
    let Sealing { secrets, recipients, copying, signing, parity, shape, speed, kdf } = sealing;
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let cipher = cipher(&shape, setup.backend)?;
    let mut encryptor =
        setup.encryptor(kdf.cost()).cipher(cipher).pad(shape.pad).armor(shape.armor);
    if let Some(bytes) = shape.segment_size {
        encryptor = encryptor.segment_size(bytes);
    }

    let percent = parity.parity.or(parity.parity_file.as_ref().map(|_| DEFAULT_PERCENT));
    let (label, signature) = (signing.label.clone(), signing.signature.clone());
    let stdin_is_data = data.takes_stdin();
    let mut credentials = Credentials::load(&secrets.flags(recipients), stdin_is_data, reporter)?;
    let notary = credentials.notary(signing, stdin_is_data, reporter)?;

    let mut plan = match &data {
        Data::Trees(packing) => Plan::single(packing.job()),
        Data::Command(words, _) => Plan::single(Job::unnamed(show(&words[0]), destination)),
        Data::Files(inputs, nightly) if nightly.update => {
            let update = Update {
                family: cipher.family(),
                nu: cipher_name(&shape)?.nu,
                segment_size: shape.segment_size.unwrap_or(DEFAULT_SEGMENT_SIZE),
                is_padded: shape.pad,
                is_armored: shape.armor,
                is_compressed: destination.zstd,
                parity: percent,
                parity_file: parity.parity_file.clone(),
                signer: notary.as_ref().map(Notary::signer).transpose()?,
                label,
                signature: signature.clone(),
                deletes: nightly.delete,
                threads: speed.threads.unwrap_or(setup.threads.max(LOOKS_AT_ONCE)),
            };
            Plan::to_update(inputs, Direction::Encrypt, destination, &update, reporter)?
        }
        Data::Files(inputs, _) => {
            Plan::to_convert(inputs, Direction::Encrypt, destination, reporter)?
        }
    };
    plan.copy(copying);
    if let Data::Files(inputs, nightly) = &data
        && (inputs.recursive || inputs.selection.files_from.is_some())
    {
        let takes_none = destination.rm || nightly.update;
        if takes_none || destination.force || parity.parity.is_some() {
            plan.skip_own_companions(Kind::Parity, reporter);
        }
        if takes_none || notary.is_some() {
            plan.skip_own_companions(Kind::Signature, reporter);
        }
    }
    plan.name_companion(Kind::Signature, signature)?;
    plan.name_companion(Kind::Parity, parity.parity_file)?;
    let lock = credentials.lock(encryptor)?;
    let content = if shape.armor { Content::Text } else { Content::Ciphertext };
    let transfer = Transfer::begin(&mut plan, destination, &credentials, content, reporter);

    let segment_size = names::size(shape.segment_size.unwrap_or(DEFAULT_SEGMENT_SIZE) as u64);
    let settings = format!("{cipher} on {}, in segments of {segment_size}", setup.backend);
    let run = Encryption {
        reporter,
        credentials,
        notary,
        percent,
        is_armored: shape.armor,
        compresses: destination.zstd,
        transfer,
        lock,
        settings,
        bypass: setup.bypass,
    };
    run.transfer.run(&plan.jobs, setup.threads, |job, threads| match &data {
        Data::Trees(packing) => run.trees(job, &packing.trees, threads),
        Data::Command(words, ok_codes) => run.command(job, words, ok_codes, threads),
        Data::Files(..) => run.file(job, threads),
    })
}

fn cipher(shape: &Shape, backend: Backend) -> Result<Cipher> {
    let CipherName { family, nu } = cipher_name(shape)?;
    Ok(nu.and_then(|nu| Cipher::new(family, nu)).map_or_else(|| backend.preferred(family), Ok)?)
}

fn cipher_name(shape: &Shape) -> Result<CipherName> {
    Ok(match shape.cipher {
        Some(name) => with_nu(name, shape.nu)?,
        None => {
            let default =
                cipher_from_env()?.unwrap_or(CipherName { family: Family::Aegis256X, nu: None });
            CipherName { nu: shape.nu.or(default.nu), ..default }
        }
    })
}

struct Encryption<'a> {
    reporter: &'a Reporter,
    credentials: Credentials,
    notary: Option<Notary>,
    /// Of parity, if a flag asks for it.
    percent: Option<u8>,
    is_armored: bool,
    compresses: bool,
    transfer: Transfer<'a>,
    lock: Lock,
    /// For `--verbose`.
    settings: String,
    bypass: Bypass,
}

/// An output and its companions, which are opened before the long work.
struct Draft {
    output: Output,
    signature: Option<Output>,
    parity: Option<NewParity>,
    /// What to sign, once the output is written.
    digest: Option<Digest>,
}

impl Encryption<'_> {
    /// A file that changes while it is read gets a second try, if its output can start over.
    fn file(&self, job: &Job, threads: usize) -> Result<Written> {
        let mut input = self.transfer.open_input(job)?;
        // The compressor's reads are not aligned for direct I/O.
        let bypass = if self.compresses { Bypass::Never } else { self.bypass };
        let threads = input.choose_reads(bypass, job.size, threads);
        let mut is_first_try = true;
        loop {
            let mut draft = self.draft(job, Some(&input))?;
            let may_retry =
                is_first_try && input.storage().is_some() && draft.output.can_be_discarded();
            match self.read_file(job, &input, &mut draft, may_retry, threads) {
                Ok(Change::Rewritten) if may_retry => {}
                Ok(Change::Rewritten) => return Err(kept_changing()).context(job.name.clone()),
                Ok(change) => {
                    if change == Change::Grew {
                        let what = "it grew while it was being read, and may have more by now";
                        self.reporter.warn(format_args!("{}: {what}", job.name));
                    }
                    return self.written(Some(input), draft, threads);
                }
                Err(error) => return Err(error),
            }
            self.reporter.detail(format_args!("{}: it changed, so it is read again", job.name));
            self.reporter.add_work(job.size.unwrap_or(0));
            input.start_over().with_context(|| job.name.clone())?;
            is_first_try = false;
        }
    }

    /// The output is finished unless the file was rewritten meanwhile.
    fn read_file(
        &self,
        job: &Job,
        input: &Input,
        draft: &mut Draft,
        may_retry: bool,
        threads: usize,
    ) -> Result<Change> {
        let file = self.new_file(threads)?;
        mention_terminal_input(input, self.reporter);
        // Most files hold still, and a try that can be repeated saves them the cost of checksums.
        let had_writer = input.has_writer();
        let is_logged = input.is_file() && input.storage().is_some() && (had_writer || !may_retry);
        let log = is_logged.then(|| ReadLog::new(input.fastest_storage()));
        let source = log.as_ref().map_or_else(|| input.source(), |log| Source::storage(log));
        let replaces_data = draft.output.replaces_data();
        let mut sink = draft.output.holding_end(!input.is_file());
        let len = match source.and_then(|source| self.encrypt(file, source, &mut sink, threads)) {
            Ok((len, digest)) => {
                draft.digest = digest;
                len
            }
            Err(Error::InputShrank) if may_retry => return Ok(Change::Rewritten),
            Err(error) => return Err(blame(job, error)),
        };
        if len == 0 && replaces_data && !input.is_file() {
            return Err(empty_pipe()).context(job.target.name());
        }
        let change = input.change(log.as_ref(), had_writer).with_context(|| job.name.clone())?;
        if change != Change::Rewritten {
            sink.release().map_err(|error| blame(job, error))?;
        }
        Ok(change)
    }

    fn command(
        &self,
        job: &Job,
        words: &[OsString],
        ok_codes: &[u8],
        threads: usize,
    ) -> Result<Written> {
        let mut draft = self.draft(job, None)?;
        let file = self.new_file(threads)?;
        let mut producer = Producer::spawn(words, self.credentials.secret_variables())
            .context(job.name.clone())?;
        producer.ok_codes = ok_codes.to_vec();
        let replaces_data = draft.output.replaces_data();
        let mut sink = draft.output.holding_end(true);
        let (len, digest) = (self.encrypt(file, Source::stream(&mut producer), &mut sink, threads))
            .map_err(|error| blame(job, producer.explain(error)))?;
        if len == 0 && replaces_data {
            return Err(empty_pipe()).context(job.target.name());
        }
        sink.release().map_err(|error| blame(job, error))?;
        self.written(None, Draft { digest, ..draft }, threads)
    }

    fn trees(&self, job: &Job, trees: &Trees, threads: usize) -> Result<Written> {
        let mut draft = self.draft(job, None)?;
        let file = self.new_file(threads)?;
        let companions = draft.signature.iter().chain(draft.parity.iter().map(|it| &it.output));
        let own_files = own_files(job, companions.chain([&draft.output]));
        let mut tar = Packer::new(trees, own_files, threads, self.reporter)?;
        let replaces_data = draft.output.replaces_data();
        let mut sink = draft.output.holding_end(false);
        let digest = match self.compresses {
            true => {
                self.seal(file, Source::reader(Compressor::new(&mut tar, threads)), &mut sink, drop)
            }
            false => self.seal(file, Source::reader(&mut tar), &mut sink, drop),
        };
        draft.digest = digest.map_err(|error| blame(job, error))?;
        let Packed { files, missing, changed } = tar.finish();
        if files == 0 {
            let outcome =
                if replaces_data { "the old archive stays" } else { "no archive was made" };
            return Err(Failure::new(format!("found no file to pack, so {outcome}"))
                .hint("is its disk mounted, and does --exclude leave anything?")
                .into());
        }
        if missing > 0 {
            sink.withhold().map_err(|error| blame(job, error))?;
            return self.incomplete(draft, missing, threads).with_context(|| job.target.name());
        }
        sink.release().map_err(|error| blame(job, error))?;
        let mut written = self.written(None, draft, threads)?;
        if changed > 0 {
            let (name, files) = (job.target.name(), names::count(changed, "file"));
            written.verdict = Err(anyhow!("{name}: written, but {files} kept changing"));
        }
        Ok(written)
    }

    /// An archive that lacks files gets a name that says so, and no signature.
    fn incomplete(&self, draft: Draft, missing: u64, threads: usize) -> Result<Written> {
        let Draft { mut output, parity, .. } = draft;
        let lack = format!("{} could not be read", names::count(missing, "file"));
        let Output::Staged(staged, _) = &mut output else {
            return Err(Failure::new(format!("{lack}, so the archive is left unfinished"))
                .hint("`aegisx decrypt --salvage` gets all that it holds")
                .into());
        };
        staged.path = incomplete::free_name(&staged.path);
        let name = show(&staged.path);
        let verdict =
            Failure::new(format!("{lack}, so the archive is incomplete, and is kept as {name}"))
                .hint("to do without a path, leave it out with --exclude");
        // This job names no place for the parity, where that of the whole archive may lie.
        let job = Job::unnamed(name, &Destination::default());
        let percent = parity.map(|_| self.percent.unwrap_or(DEFAULT_PERCENT));
        let parity = NewParity::open(&self.transfer, &job, &output, percent)?;
        let draft = Draft { output, parity, signature: None, digest: None };
        Ok(Written { verdict: Err(verdict.into()), ..self.written(None, draft, threads)? })
    }

    /// Returns the length of the input, and the digest if the file is to be signed.
    fn encrypt(
        &self,
        file: NewFile,
        source: Source,
        sink: &mut (dyn Sink + Send),
        threads: usize,
    ) -> crate::error::Result<(u64, Option<Digest>)> {
        let (mut len, mut show_progress) = (0, self.reporter.progress());
        let progress = |total| {
            len = total;
            show_progress(total);
        };
        let digest = if self.compresses {
            let mut content = Uncut::new(source, progress);
            self.seal(file, Source::reader(Compressor::new(&mut content, threads)), sink, drop)
        } else {
            self.seal(file, source, sink, progress)
        };
        digest.map(|digest| (len, digest))
    }

    fn seal(
        &self,
        file: NewFile,
        source: Source,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> crate::error::Result<Option<Digest>> {
        match self.notary {
            Some(_) => file.encrypt_and_digest(source, sink, progress).map(Some),
            None => file.encrypt(source, sink, progress).map(|_| None),
        }
    }

    fn draft(&self, job: &Job, input: Option<&Input>) -> Result<Draft> {
        let output = self.transfer.open_output(job, input, self.bypass)?;
        let open_signature = |_| self.transfer.open_companion(job, Kind::Signature, &output);
        let signature = self.notary.as_ref().map(open_signature).transpose()?;
        Ok(Draft { parity: self.open_parity(job, &output)?, output, signature, digest: None })
    }

    fn open_parity(&self, job: &Job, output: &Output) -> Result<Option<NewParity>> {
        if self.is_armored {
            return Ok(None);
        }
        let parity = NewParity::open(&self.transfer, job, output, self.percent)?;
        self.reporter.add_work(parity.as_ref().and(job.size).unwrap_or(0));
        Ok(parity)
    }

    /// Adds the companions.
    fn written(&self, input: Option<Input>, draft: Draft, threads: usize) -> Result<Written> {
        let Draft { output, signature, parity, digest } = draft;
        let mut written = Written::new(input, output);
        if let Some(parity) = parity {
            written.companions.extend(parity.write(&written.output, threads, self.reporter)?);
        }
        if let Some((notary, (mut signature, digest))) =
            self.notary.as_ref().zip(signature.zip(digest))
        {
            notary.sign(digest, &mut signature)?;
            written.companions.push(signature);
        }
        Ok(written)
    }

    /// This may prompt, so it comes only once a file's input and output are in order.
    fn new_file(&self, threads: usize) -> Result<NewFile> {
        self.notary.as_ref().map_or(Ok(()), Notary::prepare)?;
        let new_file = || anyhow::Ok(self.lock.encryptor()?.new_file()?);
        let mut file = new_file().map_err(|error| Failure::of(error).ending_run())?;
        file.set_threads(threads);
        self.reporter.detail(&self.settings);
        Ok(file)
    }
}

fn kept_changing() -> Failure {
    Failure::new("not encrypted, because it changed while it was being read")
        .hint("try again when nothing is writing to it, or read from a snapshot")
}

/// That is all that a pipe shows of a producer that failed at its start.
fn empty_pipe() -> Failure {
    Failure::new("not replaced, because the input is empty")
        .hint("did the command that feeds it fail? To store nothing on purpose, remove the old file first")
}
