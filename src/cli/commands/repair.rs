//! `aegisx repair`

use anyhow::Result;

use crate::cli::args::Repair;
use crate::companion::NamedCompanions;
use crate::fs::output::Target;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::stored::{self, RepairOptions, StoredFiles};

pub(super) fn run(args: Repair, reporter: &Reporter) -> Result<()> {
    let Repair { inputs, output, force, saved_header, undo, preserve, sync, place, secrets, speed } =
        args;
    let selection = inputs.into_selection();
    if output.is_some() && selection.may_be_many() {
        return Err(Failure::usage("-o takes the output of one file").into());
    }
    if output.is_none() && selection.reads_stdin() {
        return Err(Failure::usage("stdin cannot be repaired in place")
            .hint("name an output with -o")
            .into());
    }
    if undo.is_some() && selection.may_be_many() {
        return Err(Failure::usage("--undo names the undo file of one file").into());
    }
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let output = output.as_deref().map(Target::from_flag);
    let named = NamedCompanions { parity: place.parity_file, signature: None };
    let options = RepairOptions {
        files: StoredFiles { selection, named },
        credentials: secrets.options(Default::default())?,
        output,
        force,
        may_use_saved_header: saved_header,
        undo,
        preserves: preserve,
        durability: sync.durability(),
    };
    stored::repair(options, &setup)
}
