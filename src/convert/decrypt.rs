//! Decrypts or salvages files and pipes.

use std::ops::Range;

use anyhow::{Context, Result, anyhow};

use super::conversion::{Conversion, Written, blame};
use super::rules::OutputRules;
use crate::companion::NamedCompanions;
use crate::credentials::{CredentialOptions, Credentials};
use crate::fs::incomplete;
use crate::fs::output::{Content, Output};
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::show;
use crate::select::{Destination, Direction, Job, Naming, Plan, Purpose, Request, Selection};
use crate::setup::Setup;
use crate::stored::{Extraction, FileSet, Opened, ReadOptions, StoredFile, Trust, TrustOptions};
use crate::zstd;

pub(crate) struct DecryptOptions {
    pub credentials: CredentialOptions,
    pub trust: TrustOptions,
    pub named: NamedCompanions,
    pub rules: OutputRules,
    /// Only these bytes of the plaintext.
    pub range: Option<Range<u64>>,
    pub decompresses: bool,
    /// Whether to write all that is left of a damaged file.
    pub salvages: bool,
    /// Whether regular outputs get holes for their zeros.
    pub is_sparse: bool,
    /// Whether nothing may be released until the whole file has passed.
    pub verify_first: bool,
}

pub(crate) fn decrypt(
    selection: &Selection,
    options: &DecryptOptions,
    setup: &Setup,
) -> Result<()> {
    let DecryptOptions { rules, named, .. } = options;
    if options.decompresses {
        zstd::check_built_in()?;
    }
    let is_pipeline = selection.names().len() == 1 && selection.reads_stdin();
    if options.range.is_some() && !is_pipeline && !matches!(rules.destination, Destination::File(_))
    {
        let why = "--offset and --length need -o, so that a part never takes the whole file's name";
        return Err(Failure::usage(why).into());
    }
    let plan = plan(selection, options, setup)?;
    named.check_file_count(plan.jobs.len())?;
    let mut credentials =
        Credentials::load(&options.credentials, selection.reads_stdin(), &setup.reporter)?;
    let trust = Trust::new(&options.trust, named, &mut credentials, selection.reads_stdin())?;
    let unlocker = credentials.decryptor(setup.decryptor());
    let run = Decryption {
        conversion: Conversion::new(&plan, rules, named, &credentials, Content::Secret, setup),
        reading: ReadOptions { unlocker, trust, verify_first: options.verify_first },
        options,
        setup,
    };
    run.conversion.run(
        |job, threads| if options.salvages { run.salvage(job) } else { run.decrypt(job, threads) },
    )
}

/// The size of each job is that of the bytes which will be read for it.
fn plan(selection: &Selection, options: &DecryptOptions, setup: &Setup) -> Result<Plan> {
    let naming = Naming {
        direction: Direction::Decrypt,
        destination: options.rules.destination.clone(),
        is_compressed: options.decompresses,
    };
    let purpose = if options.rules.removes_inputs { Purpose::Move } else { Purpose::Convert };
    let request = Request {
        selection,
        naming: &naming,
        purpose,
        skipped_companions: &[],
        reporter: &setup.reporter,
    };
    let plan = Plan::of(request)?;
    Ok(match &options.range {
        Some(range) => plan.narrowed_to(range),
        None => plan,
    })
}

struct Decryption<'a> {
    conversion: Conversion<'a>,
    reading: ReadOptions,
    options: &'a DecryptOptions,
    setup: &'a Setup,
}

impl Decryption<'_> {
    fn decrypt(&self, job: &Job, threads: usize) -> Result<Written> {
        let DecryptOptions { range, named, decompresses, .. } = self.options;
        let mut input = self.open(job)?;
        let wanted = job.size.or(range.as_ref().map(|range| range.end - range.start));
        let wanted = wanted.filter(|_| !self.reading.checks_first());
        let threads = input.choose_reads(self.setup.direct_io, wanted, threads);
        let open_output =
            || self.conversion.open_output(job, input.local()).map(|it| self.with_holes(it));
        let mut output = open_output()?;
        let extraction = Extraction { range: range.clone(), decompresses: *decompresses };
        let decrypted = StoredFile::new(job, input.store(), named, threads, &self.setup.reporter)
            .decrypt(&self.reading, extraction, &mut output, open_output)
            .map_err(|error| blame(job, output.explain(error)))?;
        if decrypted.len == 0 && range.is_some() && output.replaces_data() {
            let failure = Failure::new("not replaced, because the range holds no data")
                .hint("`aegisx inspect` shows how long the plaintext is");
            return Err(failure).context(job.target.name());
        }
        if self.options.rules.removes_inputs && decrypted.has_other_text {
            let why = "decrypted but not removed, because it holds other text besides the armor";
            return Ok(Written {
                input: None,
                set: FileSet::alone(output),
                verdict: Err(anyhow!("{}: {why}", job.name)),
            });
        }
        Ok(Written::new(input.into_local(), FileSet::alone(output)))
    }

    fn salvage(&self, job: &Job) -> Result<Written> {
        let input = self.open(job)?;
        // Its holes may be huge, and only writes through the cache leave them sparse.
        let mut output = self.with_holes(self.conversion.open_cached_output(job, None)?);
        let shortfall =
            StoredFile::new(job, input.store(), &self.options.named, 1, &self.setup.reporter)
                .salvage(&self.reading.unlocker, output.sink())
                .map_err(|error| blame(job, output.explain(error)))?;
        let verdict = shortfall.map_or(Ok(()), |shortfall| {
            let mut name = job.target.name();
            // The file that is there may have just what is missing here.
            if let (true, Output::Staged(staged, _)) = (output.replaces_data(), &mut output) {
                staged.path = incomplete::free_name(&staged.path);
                name = show(&staged.path);
            }
            let summary = format!("{}: salvaged to {name}, {shortfall}", job.name);
            Err(Failure::of_kind(FailureKind::DataLost, summary).into())
        });
        Ok(Written { input: input.into_local(), set: FileSet::alone(output), verdict })
    }

    fn open(&self, job: &Job) -> Result<Opened> {
        Opened::by(job, |job| self.conversion.open_input(job))
    }

    fn with_holes(&self, mut output: Output) -> Output {
        if let (Output::Staged(staged, _), true) = (&mut output, self.options.is_sparse) {
            staged.make_sparse();
        }
        output
    }
}
