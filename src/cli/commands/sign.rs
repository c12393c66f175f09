//! `aegisx sign`

use aegisx::EncryptedFile;
use anyhow::{Context, Result};

use super::damage::with_recovery_hint;
use super::parity::batch::{Batch, Made};
use super::parity::check::Check;
use super::parity::signed::refuse_if_not_as_signed;
use super::setup::Setup;
use crate::cli::args::{CredentialFlags, Destination, Sign};
use crate::cli::credentials::Credentials;
use crate::cli::credentials::signing::Notary;
use crate::cli::failure::{Exit, Failure};
use crate::cli::files::companion::Kind;
use crate::cli::files::direct::Bypass;
use crate::cli::files::output::Outputs;
use crate::cli::files::plan::{Job, Plan};
use crate::cli::terminal::console::Console;
use crate::cli::terminal::names::show;
use crate::cli::terminal::paste::encrypted_source;

pub(super) fn run(args: Sign, console: &Console) -> Result<Exit> {
    let Sign { inputs, force, sync, signing, key_passphrase_file, parity, speed } = args;
    let setup = Setup::new(&speed, 0, console)?;
    let mut plan = Plan::to_read(&inputs, console)?;
    plan.name_companion(Kind::Signature, signing.signature.clone())?;
    plan.name_companion(Kind::Parity, parity.parity_file)?;
    let flags = CredentialFlags { key_passphrase_file, ..Default::default() };
    let mut credentials = Credentials::load(&flags, inputs.reads_stdin(), console)?;
    let notary = credentials.notary(signing, inputs.reads_stdin(), console)?;
    let notary = notary.context("--signing-key is required")?;
    let outputs = plan.outputs(
        &Destination { force, sync, ..Default::default() },
        &credentials.files,
        console,
    );
    console.begin_progress("signing", plan.total_size(), false);

    let run = Signing { console, notary, outputs, bypass: setup.bypass };
    let batch = Batch { outputs: &run.outputs, console, refusal: "not signed" };
    batch.run(&plan.jobs, setup.threads, |job, threads| run.file(job, threads).map(Some))
}

struct Signing<'a> {
    console: &'a Console,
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
        let check = Check { job, input: &input, threads, console: self.console };
        check.before_signing().with_context(|| job.name.clone())?;
        let digest = || {
            let mut file = EncryptedFile::open(encrypted_source(&input, self.console)?)?;
            file.set_threads(threads);
            Ok((file.header().fixed(), file.digest(self.console.progress())?))
        };
        let (fixed, digest) = digest().map_err(with_recovery_hint).context(job.name.clone())?;
        refuse_if_not_as_signed(job, fixed, || Ok(digest))
            .with_context(|| format!("{}: not signed", job.name))?;
        self.notary.sign(digest, &mut output)?;
        input.end_reads();
        Ok(Made { input, output })
    }
}
