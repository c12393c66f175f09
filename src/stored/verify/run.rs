//! Verifies each file of a run.

use anyhow::Result;

use super::check::Depth;
use super::findings::Findings;
use crate::credentials::{CredentialOptions, Credentials};
use crate::fs::direct::DirectIo;
use crate::select::Job;
use crate::select::jobs::{self, Outcome};
use crate::setup::Setup;
use crate::stored::file::{ReadOptions, StoredFile};
use crate::stored::run::{StoredFiles, name_file};
use crate::stored::store::Opened;
use crate::stored::trust::{Trust, TrustOptions};

pub(crate) struct VerifyOptions {
    pub files: StoredFiles,
    pub credentials: CredentialOptions,
    pub trust: TrustOptions,
    pub depth: Depth,
}

/// `describe` is given the result and the findings of each file, and returns what to print.
/// The result has the files that were checked.
pub(crate) fn verify(
    options: VerifyOptions,
    setup: &Setup,
    describe: impl Fn(&Job, &Result<()>, &Findings) -> String + Sync,
) -> Result<Vec<Job>> {
    let VerifyOptions { files, credentials, trust, depth } = options;
    let (reporter, reads_stdin) = (&setup.reporter, files.selection.reads_stdin());
    let plan = files.plan(reporter)?;
    let mut credentials = Credentials::load(&credentials, reads_stdin, reporter)?;
    let trust = Trust::new(&trust, &files.named, &mut credentials, reads_stdin)?;
    let reading = ReadOptions {
        unlocker: credentials.decryptor(setup.decryptor()),
        trust,
        verify_first: false,
    };
    let is_quick = depth == Depth::Ends;
    reporter.begin_progress("verifying", plan.total_size().filter(|_| !is_quick), false);

    jobs::run_all(&plan.jobs, setup.threads, reporter, |job, threads| {
        let mut findings = Findings::default();
        let result = Opened::of(job).and_then(|mut input| {
            let direct_io = if is_quick { DirectIo::Never } else { setup.direct_io };
            let threads = input.choose_reads(direct_io, job.size, threads);
            let file = StoredFile::new(job, input.store(), &files.named, threads, reporter);
            file.verify(&reading, depth, &mut findings).map_err(|error| name_file(job, error))
        });
        Outcome { report: describe(job, &result, &findings), result }
    })?;
    Ok(plan.jobs)
}
