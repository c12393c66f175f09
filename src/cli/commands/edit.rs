//! `aegisx edit`

use anyhow::Result;

use crate::cli::args::{Edit, Speed};
use crate::companion::NamedCompanions;
use crate::edit::{self, EditOptions};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::select::{Plan, Selection};

pub(super) fn run(args: Edit, reporter: &Reporter) -> Result<()> {
    let Edit { file, secrets, team, signing_key, trust, parity } = args;
    let selection = Selection::new(vec![file], None);
    if selection.reads_stdin() {
        return Err(Failure::usage("edit changes a file, so it cannot read stdin").into());
    }
    let setup = Speed::default().setup(secrets.kdf_limit, reporter)?;
    let options = EditOptions {
        credentials: secrets.options_to_open()?,
        team: team.options(),
        signing: signing_key.map(|key| (trust.options(), key)),
        companions: NamedCompanions { parity: parity.parity_file, signature: trust.signature },
    };
    let plan = Plan::to_read(&selection, reporter)?;
    for job in &plan.jobs {
        let is_missing = job.path.as_ref().is_some_and(|it| matches!(it.try_exists(), Ok(false)));
        let hint = "to start a new secret, encrypt an empty file for those who should open it";
        job.check().map_err(|failure| if is_missing { failure.hint(hint) } else { failure })?;
        edit::edit(job, &options, &setup)?;
    }
    Ok(())
}
