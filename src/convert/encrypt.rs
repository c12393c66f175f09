//! Encrypts files, pipes and the output of commands.

use std::ffi::OsString;
use std::io::IsTerminal;

use anyhow::{Context, Result};

use super::conversion::{Written, blame};
use super::sealer::{Sealer, Sealing};
use crate::companion::Kind;
use crate::error::{self, Error};
use crate::fs::changes::{Change, ReadLog};
use crate::fs::direct::DirectIo;
use crate::fs::input::{Input, Producer};
use crate::fs::output::Output;
use crate::io::{Sink, Source};
use crate::payload::{Digest, NewFile};
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::select::{Job, Plan, Purpose, Request, Selection};
use crate::signature::MirrorPath;
use crate::zstd::{Compressor, ProgressReader};

pub(crate) fn encrypt_files(sealer: &Sealer, selection: &Selection) -> Result<()> {
    let Sealer { rules, companions, setup, .. } = sealer;
    // See `Request::skipped_companions`.
    let is_skipped = |kind: &Kind| match kind {
        _ if !selection.is_recursive && !selection.has_list() => false,
        Kind::Parity => rules.removes_inputs || rules.force || companions.parity_percent.is_some(),
        Kind::Signature => rules.removes_inputs || companions.signer.is_some(),
    };
    let plan = Plan::of(Request {
        selection,
        naming: &sealer.naming(),
        purpose: if rules.removes_inputs { Purpose::Move } else { Purpose::Convert },
        skipped_companions: &Vec::from_iter(Kind::ALL.into_iter().filter(is_skipped)),
        reporter: &setup.reporter,
    })?;
    companions.named.check_file_count(plan.jobs.len())?;
    let sealing = sealer.begin(&plan);
    sealing.conversion.run(|job, threads| encrypt_file(&sealing, job, None, threads))
}

/// Encrypts what the command in `words` prints, and finishes the file only if the command exits with
/// 0 or one of `ok_codes`.
pub(crate) fn encrypt_command(sealer: &Sealer, words: &[OsString], ok_codes: &[u8]) -> Result<()> {
    let program = words.first().context("no command was given")?;
    let plan = Plan::single(Job::without_file(show(program), sealer.rules.destination.target()));
    let sealing = sealer.begin(&plan);
    sealing.conversion.run(|job, threads| {
        let mut new = sealing.stage(job, None)?;
        let file = sealer.new_file(threads)?;
        let mut producer = Producer::spawn(words, sealer.credentials.secret_variables())
            .context(job.name.clone())?;
        producer.ok_codes = ok_codes.to_vec();
        let replaces_data = new.output.replaces_data();
        let mut sink = new.output.holding_end(true);
        let sealed =
            compress_and_seal(sealer, file, Source::stream(&mut producer), &mut sink, threads)
                .map_err(|error| blame(job, producer.explain(error)))?;
        if sealed.input_len == 0 && replaces_data {
            return Err(empty_pipe()).context(job.target.name());
        }
        sink.release().map_err(|error| blame(job, error))?;
        Ok(Written::new(None, new.finish(sealed.digest, threads)?))
    })
}

/// What a mirror has settled about an output before it is written.
pub(crate) struct MirrorOutput {
    pub file_id: [u8; 16],
    /// Nothing without `--output-dir`.
    pub path: Option<MirrorPath>,
}

/// A file that changes while it is read gets a second try, if its output can start over.
pub(crate) fn encrypt_file(
    sealing: &Sealing,
    job: &Job,
    in_mirror: Option<&MirrorOutput>,
    threads: usize,
) -> Result<Written> {
    let Sealer { shape, setup, .. } = sealing.sealer;
    let mut input = sealing.conversion.open_input(job)?;
    // The compressor's reads are not aligned for direct I/O.
    let direct_io = if shape.is_compressed { DirectIo::Never } else { setup.direct_io };
    let threads = input.choose_reads(direct_io, job.size, threads);
    for is_first_try in [true, false] {
        let mut new = sealing.stage(job, Some(&input))?;
        new.mirror_path = in_mirror.and_then(|it| it.path.clone());
        let file_id = in_mirror.map(|it| it.file_id);
        let may_retry = is_first_try && input.storage().is_some() && new.output.can_be_discarded();
        let attempt = Attempt { sealing, job, input: &input, file_id, may_retry, threads };
        if let Some(sealed) = attempt.write_to(&mut new.output)? {
            return Ok(Written::new(Some(input), new.finish(sealed.digest, threads)?));
        }
        if !may_retry {
            break;
        }
        setup.reporter.detail(format_args!("{}: it changed, so it is read again", job.name));
        setup.reporter.add_work(job.size.unwrap_or(0));
        input.start_over().with_context(|| job.name.clone())?;
    }
    let failure = Failure::new("not encrypted, because it changed while it was being read")
        .hint("try again when nothing is writing to it, or read from a snapshot");
    Err(failure).context(job.name.clone())
}

/// One pass over an input.
struct Attempt<'a> {
    sealing: &'a Sealing<'a>,
    job: &'a Job,
    input: &'a Input,
    file_id: Option<[u8; 16]>,
    may_retry: bool,
    threads: usize,
}

struct Sealed {
    input_len: u64,
    /// What to sign, if there is a signer.
    digest: Option<Digest>,
}

impl Attempt<'_> {
    /// Gives nothing, and leaves `output` unfinished, if the input was rewritten meanwhile.
    fn write_to(&self, output: &mut Output) -> Result<Option<Sealed>> {
        let Self {
            sealing: Sealing { sealer, conversion },
            job,
            input,
            file_id,
            may_retry,
            threads,
        } = *self;
        let reporter = &sealer.setup.reporter;
        let file = file_id
            .map_or_else(|| sealer.new_file(threads), |id| sealer.new_file_with_id(id, threads))?;
        conversion.keep_last_key(job, input)?;
        if input.storage().is_none() && input.file.is_terminal() {
            // Someone who forgot to name a file would wonder why nothing happens.
            let keys = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
            reporter.note(format_args!("reading from the terminal; end with {keys}"));
        }
        // Most files hold still, and a try that can be repeated saves them the cost of checksums.
        let had_writer = input.has_writer();
        let is_logged = input.is_file() && input.storage().is_some() && (had_writer || !may_retry);
        let log = is_logged.then(|| ReadLog::new(input.fastest_storage()));
        let source = log.as_ref().map_or_else(|| input.source(), |log| Source::storage(log));
        let replaces_data = output.replaces_data();
        let mut sink = output.holding_end(!input.is_file());
        let sealed =
            match source.and_then(|it| compress_and_seal(sealer, file, it, &mut sink, threads)) {
                Err(Error::InputShrank) if may_retry => return Ok(None),
                sealed => sealed.map_err(|error| blame(job, error))?,
            };
        if sealed.input_len == 0 && replaces_data && !input.is_file() {
            return Err(empty_pipe()).context(job.target.name());
        }
        match input.change(log.as_ref(), had_writer).with_context(|| job.name.clone())? {
            Change::Rewritten => return Ok(None),
            Change::Grew => reporter.warn(format_args!(
                "{}: it grew while it was being read, and may have more by now",
                job.name
            )),
            Change::None => {}
        }
        sink.release().map_err(|error| blame(job, error))?;
        Ok(Some(sealed))
    }
}

/// It compresses only under `-z`.
fn compress_and_seal(
    sealer: &Sealer,
    file: NewFile,
    source: Source,
    sink: &mut (dyn Sink + Send),
    threads: usize,
) -> error::Result<Sealed> {
    let (mut input_len, mut show_progress) = (0, sealer.setup.reporter.progress());
    let progress = |total| {
        input_len = total;
        show_progress(total);
    };
    let digest = if sealer.shape.is_compressed {
        let mut content = ProgressReader::new(source, progress);
        let compressor = Compressor::new(&mut content, threads).with_level(sealer.level);
        sealer.seal(file, Source::reader(compressor), sink, drop)
    } else {
        sealer.seal(file, source, sink, progress)
    };
    digest.map(|digest| Sealed { input_len, digest })
}

/// An empty pipe is all that shows of a producer that failed at its start.
fn empty_pipe() -> Failure {
    Failure::new("not replaced, because the input is empty").hint(
        "did the command that feeds it fail? To store nothing on purpose, encrypt an empty file",
    )
}
