//! `aegisx decrypt`

use std::ops::Range;

use anyhow::Result;

use crate::archive::zstd::{self, Decompressor};
use crate::cli::args::{Decrypt, Part};
use crate::companion::Kind;
use crate::convert::transfer::{Transfer, Written, blame};
use crate::credentials::{Credentials, Unlocker};
use crate::error::{Error, Rejection};
use crate::file::{Decrypted, EncryptedFile};
use crate::fs::direct::Bypass;
use crate::fs::input::Input;
use crate::fs::output::{Content, Output};
use crate::io::{Sink, Source, Storage};
use crate::payload::Digest;
use crate::report::Reporter;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::count;
use crate::select::plan::{Direction, Job, Plan};
use crate::stored::damage::{
    self, FINISH_REKEY, describe_ignored, describe_loss, with_recovery_hint,
};
use crate::stored::parity::rescue::{Released, Rescue};
use crate::stored::paste::encrypted_source;
use crate::stored::trust::{Signed, Trust};

pub(super) fn run(args: Decrypt, reporter: &Reporter) -> Result<()> {
    let Decrypt { inputs, secrets, destination, copying, part, trust, parity, speed } = args;
    if destination.zstd {
        zstd::check_built_in()?;
    }
    let range = range(&part);
    let takes_whole_name =
        destination.output.is_none() && !(inputs.files.len() <= 1 && inputs.reads_stdin());
    if range.is_some() && takes_whole_name {
        return Err(Failure::usage(
            "--offset and --length need -o, so that a part never takes the whole file's name",
        )
        .into());
    }
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let mut plan = Plan::to_convert(&inputs, Direction::Decrypt, &destination, reporter)?;
    plan.copy(copying);
    plan.name_companion(Kind::Parity, parity.parity_file)?;
    let mut credentials =
        Credentials::load(&secrets.flags(Default::default()), inputs.reads_stdin(), reporter)?;
    let trust = Trust::load(trust, &mut plan, &mut credentials, inputs.reads_stdin())?;
    if let Some(range) = &range {
        for job in &mut plan.jobs {
            job.size = job.size.map(|size| size.min(range.end).saturating_sub(range.start));
        }
    }
    let mut transfer =
        Transfer::begin(&mut plan, &destination, &credentials, Content::Secret, reporter);
    transfer.is_sparse = part.sparse;
    if destination.force && destination.output.is_some() {
        transfer.spare_companions(&plan);
    }

    let run = Decryption {
        reporter,
        unlocker: credentials.unlocker(setup.decryptor()),
        transfer,
        checks_first: part.verify_first || trust.is_some(),
        trust,
        decompresses: destination.zstd,
        bypass: setup.bypass,
    };
    run.transfer.run(&plan.jobs, setup.threads, |job, threads| {
        if part.salvage { run.salvage(job) } else { run.decrypt(job, range.clone(), threads) }
    })
}

fn range(part: &Part) -> Option<Range<u64>> {
    let start = part.offset.or(part.length.and(Some(0)))?;
    Some(start..start.saturating_add(part.length.unwrap_or(u64::MAX)))
}

struct Decryption<'a> {
    reporter: &'a Reporter,
    unlocker: Unlocker,
    transfer: Transfer<'a>,
    /// Whether nothing may be released until the whole file has passed.
    checks_first: bool,
    trust: Option<Trust>,
    decompresses: bool,
    bypass: Bypass,
}

impl Decryption<'_> {
    fn decrypt(&self, job: &Job, range: Option<Range<u64>>, threads: usize) -> Result<Written> {
        let mut input = job.open_input()?;
        let wanted = job.size.or(range.as_ref().map(|range| range.end - range.start));
        let wanted = wanted.filter(|_| !self.checks_first);
        let threads = input.choose_reads(self.bypass, wanted, threads);
        let mut output = self.transfer.open_output(job, Some(&input), self.bypass)?;
        // A staged output releases nothing until it gets its name.
        let takes_two_passes = self.checks_first && (range.is_some() || output.staged().is_none());
        let mut claim = None;
        let mut decrypt = |source: Source<'_>, output: &mut Output, released: &mut Released| {
            let mut file = EncryptedFile::open(source).map_err(with_recovery_hint)?;
            // A signature may come through a pipe, which cannot be read again.
            if claim.is_none() {
                claim = self.trust.as_ref().map(|it| it.claim(job, file.header())).transpose()?;
            }
            damage::unlock(&mut file, &input, &self.unlocker)?;
            file.set_threads(threads);
            let signed = claim.as_ref().map(|claim| claim.statement.digest());
            let sink = &mut released.resume(file.header(), output.sink())?;
            let sink: &mut (dyn Sink + Send) =
                if self.decompresses { &mut Decompressor::new(sink, threads) } else { sink };
            let progress = self.reporter.progress();
            match (range.clone(), signed) {
                (range, _) if takes_two_passes => {
                    self.two_passes(&mut file, &input, signed, range, sink)
                }
                (_, Some(signed)) => file.decrypt_staged(signed, sink, progress),
                (Some(range), None) => file.decrypt_range(range, sink, progress),
                (None, None) => file.decrypt(sink, progress),
            }
            .map_err(with_recovery_hint)
        };
        let mut released = Released::default();
        let source = encrypted_source(&input, self.reporter).map_err(|error| blame(job, error))?;
        let decrypted = decrypt(source, &mut output, &mut released).or_else(|error| {
            Rescue { job, input: &input, reporter: self.reporter }.retry(error, |source| {
                // What it holds has not passed the signature, and so it starts over.
                if output.staged().is_some() {
                    output = self.transfer.open_output(job, Some(&input), self.bypass)?;
                    released = Released::default();
                }
                decrypt(source, &mut output, &mut released)
            })
        });
        let decrypted = decrypted.map_err(|error| blame(job, output.explain(error)))?;
        if let Some(claim) = claim.filter(|_| self.reporter.is_verbose()) {
            Signed::new(&claim).announce(job, self.reporter);
        }
        if decrypted.headers_differ {
            let differ = Error::HeadersDiffer;
            self.reporter.warn(format_args!("{}: {differ}\nhint: {FINISH_REKEY}", job.name));
        }
        if self.transfer.removes_inputs() && decrypted.has_other_text {
            let verdict = Err(anyhow::anyhow!(
                "{}: decrypted but not removed, because it holds other text besides the armor",
                job.name
            ));
            return Ok(Written { verdict, ..Written::new(None, output) });
        }
        Ok(Written::new(Some(input), output))
    }

    fn two_passes(
        &self,
        file: &mut EncryptedFile,
        input: &Input,
        signed: Option<&Digest>,
        range: Option<Range<u64>>,
        sink: &mut (dyn Sink + Send),
    ) -> crate::error::Result<Decrypted> {
        self.reporter.add_work(input.storage().and_then(|file| file.size().ok()).unwrap_or(0));
        let verified = file.verify_first(signed, self.reporter.progress())?;
        // The second pass would stop at the change, but only after it had released what comes before.
        if input.was_touched().unwrap_or(true) {
            return Err(signed.map_or(Error::InputChanged, |_| Rejection::Changed.into()));
        }
        match range {
            Some(range) => verified.decrypt_range(range, sink, self.reporter.progress()),
            None => verified.decrypt(sink, self.reporter.progress()),
        }
    }

    fn salvage(&self, job: &Job) -> Result<Written> {
        let input = job.open_input()?;
        // Its holes may be huge, and only writes through the cache leave them sparse.
        let mut output = self.transfer.open_output(job, None, Bypass::Never)?;
        let open = || {
            let mut file = EncryptedFile::recover(encrypted_source(&input, self.reporter)?)?;
            self.unlocker.unlock(&mut file).map(|()| file)
        };
        let rescue = Rescue { job, input: &input, reporter: self.reporter };
        let salvaged = rescue.salvage(open(), &self.unlocker, |file| {
            Ok(file.salvage(output.sink(), self.reporter.progress())?)
        });
        let salvaged = salvaged.map_err(|error| blame(job, output.explain(error)))?;
        let warn = |what: &str| self.reporter.warn(format_args!("{}: {what}", job.name));
        if salvaged.met_bad_sector {
            warn("some sectors could not be read");
        }
        if salvaged.padding_kept {
            warn("the length of its padding is lost, so the output may end in extra zeros");
        }
        salvaged.ignored.iter().for_each(|ignored| warn(&describe_ignored(ignored)));
        for loss in &salvaged.lost {
            self.reporter.always(format_args!("{}: lost {}", job.name, describe_loss(loss)));
        }
        let ranges = count(salvaged.lost.len() as u64, "range");
        let shortfall = match salvaged.follows_ciphertext {
            Some(offset) => Some(format!(
                "but from the file that starts at offset {offset}; what comes before it may be another that has lost both headers"
            )),
            None => (!salvaged.lost.is_empty()).then(|| format!("with {ranges} lost")),
        };
        let verdict = shortfall.map_or(Ok(()), |shortfall| {
            let summary = format!("{}: salvaged to {}, {shortfall}", job.name, job.target.name());
            Err(Failure::of_kind(FailureKind::DataLost, summary).into())
        });
        Ok(Written { verdict, ..Written::new(Some(input), output) })
    }
}
