//! `aegisx sign`

use anyhow::{Context, Result};

use crate::cli::args::{Destination, Sign};
use crate::companion::Kind;
use crate::credentials::Credentials;
use crate::credentials::options::CredentialFlags;
use crate::credentials::signing::Notary;
use crate::file::EncryptedFile;
use crate::fs::direct::Bypass;
use crate::fs::output::Outputs;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::select::plan::{Job, Plan};
use crate::stored::damage::with_recovery_hint;
use crate::stored::parity::batch::{Batch, Made};
use crate::stored::parity::check::Check;
use crate::stored::parity::signed::refuse_if_not_as_signed;
use crate::stored::paste::encrypted_source;

pub(super) fn run(args: Sign, reporter: &Reporter) -> Result<()> {
    let Sign { inputs, force, sync, signing, key_passphrase_file, parity, speed } = args;
    let setup = speed.setup(0, reporter)?;
    let mut plan = Plan::to_read(&inputs, reporter)?;
    plan.name_companion(Kind::Signature, signing.signature.clone())?;
    plan.name_companion(Kind::Parity, parity.parity_file)?;
    let flags = CredentialFlags { key_passphrase_file, ..Default::default() };
    let mut credentials = Credentials::load(&flags, inputs.reads_stdin(), reporter)?;
    let notary = credentials.notary(signing, inputs.reads_stdin(), reporter)?;
    let notary = notary.context("--signing-key is required")?;
    let outputs = plan.outputs(
        &Destination { force, sync, ..Default::default() },
        &credentials.files,
        reporter,
    );
    reporter.begin_progress("signing", plan.total_size(), false);

    let run = Signing { reporter, notary, outputs, bypass: setup.bypass };
    let batch = Batch { outputs: &run.outputs, reporter, refusal: "not signed" };
    batch.run(&plan.jobs, setup.threads, |job, threads| run.file(job, threads).map(Some))
}

struct Signing<'a> {
    reporter: &'a Reporter,
    notary: Notary,
    outputs: Outputs,
    bypass: Bypass,
}

impl Signing<'_> {
    fn file(&self, job: &Job, threads: usize) -> Result<Made> {
        let mut input = job.open_input()?;
        // Beside the file itself, since a link such as `latest` moves on.
        let Some(path) = job.places_of_companion(Kind::Signature).pop() else {
            let message = format!("{}: a pipe has no place for a signature", job.name);
            return Err(Failure::usage(message).hint("name one with --signature").into());
        };
        let place = (path.as_path(), job.named_companion(Kind::Signature).is_some());
        let model =
            job.path.as_deref().filter(|_| job.size.is_some()).map(|path| (path, &input.file));
        let mut output = self
            .outputs
            .open_companion(Kind::Signature, place, model)
            .with_context(|| show(&path))?;
        self.notary.prepare()?;

        let threads = input.choose_reads(self.bypass, job.size, threads);
        let check = Check { job, input: &input, threads, reporter: self.reporter };
        check.before_signing().with_context(|| job.name.clone())?;
        let digest = || {
            let mut file = EncryptedFile::open(encrypted_source(&input, self.reporter)?)?;
            file.set_threads(threads);
            Ok((file.header().fixed(), file.digest(self.reporter.progress())?))
        };
        let (fixed, digest) = digest().map_err(with_recovery_hint).context(job.name.clone())?;
        refuse_if_not_as_signed(job, fixed, || Ok(digest))
            .with_context(|| format!("{}: not signed", job.name))?;
        self.notary.sign(digest, &mut output)?;
        input.end_reads();
        Ok(Made { input, output })
    }
}
