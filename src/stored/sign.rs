//! Signs files that exist already.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::advice;
use super::batch::{CompanionBatch, FinishedCompanion};
use super::damage::with_recovery_hint;
use super::file::StoredFile;
use super::local::{LocalFile, outputs_for};
use super::run::StoredFiles;
use crate::companion::{Kind, NamedCompanions};
use crate::credentials::signing::FileSigner;
use crate::credentials::{CredentialOptions, Credentials};
use crate::fs::output::{OutputOptions, Outputs};
use crate::fs::staged::Durability;
use crate::mirror_record::Mirrors;
use crate::payload::Digest;
use crate::report::failure::{self, Failure, FailureKind};
use crate::select::{Job, KeptTimes};
use crate::setup::Setup;
use crate::signature::Label;

const NOT_SIGNED: &str = "not signed";

pub(crate) struct SignOptions {
    pub files: StoredFiles,
    /// The file of the SSH key.
    pub key: PathBuf,
    /// Where the passphrase of that key comes from.
    pub credentials: CredentialOptions,
    pub label: Option<Label>,
    pub force: bool,
    pub durability: Durability,
}

pub(crate) fn sign(options: SignOptions, setup: &Setup) -> Result<()> {
    let SignOptions { files, key, credentials, label, force, durability } = options;
    let (reporter, reads_stdin) = (&setup.reporter, files.selection.reads_stdin());
    let plan = files.plan(reporter)?;
    let mut credentials = Credentials::load(&credentials, reads_stdin, reporter)?;
    let signer = credentials.load_signing_key(key, label, reads_stdin, reporter)?;
    let output_options = OutputOptions { force, durability, ..Default::default() };
    let outputs = outputs_for(&plan, output_options, &credentials.files, reporter);
    reporter.begin_progress("signing", plan.total_size(), false);

    let mirrors = Mirrors::default();
    let _kept_times = KeptTimes::of_files(&plan, false, &mirrors).and_folders(&plan);
    let run = Signing { setup, named: &files.named, signer, outputs: &outputs, mirrors };
    let batch = CompanionBatch { outputs: &outputs, reporter, refusal: NOT_SIGNED };
    batch.run(&plan.jobs, setup.threads, |job, threads| run.file(job, threads).map(Some))
}

struct Signing<'a> {
    setup: &'a Setup,
    named: &'a NamedCompanions,
    signer: FileSigner,
    outputs: &'a Outputs,
    mirrors: Mirrors,
}

impl Signing<'_> {
    fn file(&self, job: &Job, threads: usize) -> Result<FinishedCompanion> {
        let mut input = job.open_input()?;
        // The signature goes beside the file itself, since a symlink such as `latest` moves on.
        let Some(path) = job.companions(self.named).places(Kind::Signature).pop() else {
            let message = format!("{}: a pipe has no place for a signature", job.name);
            return Err(Failure::usage(message).hint("name one with --signature").into());
        };
        let threads = input.choose_reads(self.setup.direct_io, job.size, threads);
        let file = LocalFile::new(job, &input, self.named, threads, &self.setup.reporter);
        let mut output = file.stage_companion(Kind::Signature, &path, self.outputs)?;
        self.signer.prepare()?;
        let digest = file.stored.digest_to_sign().with_context(|| job.name.clone())?;
        let mirror_path =
            job.companions(self.named).file_by_name().and_then(|it| self.mirrors.path_of(it));
        self.signer.sign(digest, mirror_path, &mut output)?;
        drop(file);
        input.end_reads();
        Ok(FinishedCompanion { input, output })
    }
}

impl StoredFile<'_> {
    /// The file's digest, unless its parity or an earlier signature shows that it has changed.
    fn digest_to_sign(&self) -> Result<Digest> {
        self.refuse_if_parity_disagrees()?;
        let mut file = self.open()?;
        file.set_threads(self.threads);
        let fixed = file.header().fixed();
        let digest = file.digest(self.reporter.progress()).map_err(with_recovery_hint)?;
        self.refuse_if_not_as_signed(fixed, || Ok(digest)).context(NOT_SIGNED)?;
        Ok(digest)
    }

    /// A signature of a damaged file would fail once the file is repaired.
    fn refuse_if_parity_disagrees(&self) -> Result<()> {
        let protected = match self.find_parity() {
            Ok(Ok(own)) => own.protected,
            Ok(Err(missing)) if self.parity_is_named() => {
                return Err(missing.failure(FailureKind::Other, NOT_SIGNED));
            }
            Ok(Err(missing)) => return self.mention_missing_parity(&missing),
            Err(error) if self.parity_is_named() => return Err(error),
            Err(error) => {
                self.warn(failure::message(&error));
                return Ok(());
            }
        };
        self.add_pass();
        let scrub = self.scrub(&protected)?;
        // With no header, nothing says that this parity is the file's.
        if protected.header().is_none() || !scrub.disagrees() {
            return Ok(());
        }
        Err(advice::failure(&scrub, true)).context(NOT_SIGNED)
    }
}
