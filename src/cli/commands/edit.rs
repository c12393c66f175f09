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
    plan.jobs.iter().try_for_each(|job| edit::edit(job, &options, &setup))
}
