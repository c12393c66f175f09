//! Writes companions for a file that exists already, as `sign`, `protect` and `repair` do.

use std::path::Path;

use anyhow::{Context, Result};

use super::damage::with_recovery_hint;
use super::file::StoredFile;
use super::staging::{NewCompanion, name_of};
use crate::companion::{Kind, NamedCompanions};
use crate::error::Error;
use crate::fs::identity::{Identity, is_at};
use crate::fs::input::Input;
use crate::fs::output::{Output, OutputOptions, OutputSet, Outputs};
use crate::parity::Parity;
use crate::report::Reporter;
use crate::select::{Job, Plan};

/// How the error starts if a file changes while its parity is made.
pub(super) const NOT_PROTECTED: &str = "it got no parity";

/// A stored file on this machine, which unlike any other can be given new companions.
pub(super) struct LocalFile<'a> {
    pub job: &'a Job,
    pub input: &'a Input,
    pub stored: StoredFile<'a>,
}

impl<'a> LocalFile<'a> {
    pub fn new(
        job: &'a Job,
        input: &'a Input,
        named: &'a NamedCompanions,
        threads: usize,
        reporter: &'a Reporter,
    ) -> Self {
        Self { job, input, stored: StoredFile::new(job, input, named, threads, reporter) }
    }

    pub fn stage_companion(&self, kind: Kind, path: &Path, outputs: &Outputs) -> Result<Output> {
        let is_named = self.stored.companions.named(kind).is_some();
        let of = regular_path(self.job).map(|path| (path, &self.input.file));
        NewCompanion { kind, path, is_named, of }.stage(outputs)
    }

    pub fn fill_parity(&self, output: &mut Output, percent: u8) -> Result<()> {
        let (storage, progress) = (self.input.fastest_storage(), self.stored.reporter.progress());
        match Parity::write(storage, percent, self.stored.threads, output.sink(), progress) {
            Err(error @ Error::Write(_)) => Err(error).context(name_of(output)),
            written => written.map_err(with_recovery_hint),
        }
    }

    /// Replaces the file's own parity at `path`. `outputs` must allow replacing.
    pub fn renew_parity(&self, path: &Path, percent: u8, outputs: &Outputs) -> Result<()> {
        self.stored.add_pass();
        let of = regular_path(self.job);
        // If `path` is a symlink, the parity file that it leads to is the one to replace.
        let parity = NewCompanion {
            kind: Kind::Parity,
            path,
            is_named: true,
            of: of.map(|path| (path, &self.input.file)),
        };
        let mut output = parity.stage(outputs)?;
        self.fill_parity(&mut output, percent)?;
        let (job, input) = (self.job, self.input);
        let is_unchanged = || ensure_unchanged(job, input, NOT_PROTECTED);
        outputs.commit(OutputSet::for_existing(of, vec![output]).only_if(is_unchanged))
    }
}

/// The path of the job's input, if that is a regular file.
pub(super) fn regular_path(job: &Job) -> Option<&Path> {
    job.path.as_deref().filter(|_| job.size.is_some())
}

/// Fails if the file has changed, or a newer backup has taken its name. A companion that was made
/// of the old file would then replace that of the new one. `refusal` starts the message.
pub(super) fn ensure_unchanged(job: &Job, input: &Input, refusal: &str) -> Result<()> {
    let is_in_place =
        regular_path(job).is_none_or(|path| is_at(&input.file, path).unwrap_or(false));
    anyhow::ensure!(
        is_in_place && !input.has_changed()?,
        "{refusal}, because it changed while it was being read"
    );
    Ok(())
}

/// The outputs of a run on `plan`, which replace neither an input nor a credential.
pub(super) fn outputs_for(
    plan: &Plan,
    options: OutputOptions,
    credential_files: &[Identity],
    reporter: &Reporter,
) -> Outputs {
    let mut outputs = Outputs::new(options, reporter);
    outputs.protect(plan.jobs.iter().map(|job| &job.identity), "an input");
    outputs.protect(credential_files, "a key or passphrase file");
    outputs
}
