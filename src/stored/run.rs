//! The steps that the runs of `verify`, `sign`, `protect` and `repair` share.

use anyhow::Result;

use crate::companion::NamedCompanions;
use crate::credentials::{CredentialDecryptor, CredentialOptions, Credentials};
use crate::fs::identity::Identity;
use crate::report::{Reporter, failure};
use crate::select::{Job, Plan, Selection};
use crate::setup::Setup;

/// The encrypted files of a run, and the companions that flags name for them.
pub(crate) struct StoredFiles {
    pub selection: Selection,
    pub named: NamedCompanions,
}

impl StoredFiles {
    pub(super) fn plan(&self, reporter: &Reporter) -> Result<Plan> {
        let plan = Plan::to_read(&self.selection, reporter)?;
        self.named.check_file_count(plan.jobs.len())?;
        Ok(plan)
    }

    /// For a command that needs no key, but checks the tags if it is given one. It also returns
    /// the files that the credentials came from.
    pub(super) fn optional_unlocker(
        &self,
        options: &CredentialOptions,
        setup: &Setup,
    ) -> Result<(Option<CredentialDecryptor>, Vec<Identity>)> {
        if !options.gives_a_secret() {
            return Ok((None, Vec::new()));
        }
        let credentials =
            Credentials::load(options, self.selection.reads_stdin(), &setup.reporter)?;
        Ok((Some(credentials.decryptor(setup.decryptor())), credentials.files))
    }
}

/// Puts the name of the job's file in front of an error, unless the error is not about that file,
/// as when no passphrase could be had.
pub(super) fn name_file(job: &Job, error: anyhow::Error) -> anyhow::Error {
    if failure::ends_run(&error) { error } else { error.context(job.name.clone()) }
}
