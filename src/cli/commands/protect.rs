//! `aegisx protect`

use anyhow::Result;

use crate::cli::args::Protect;
use crate::companion::NamedCompanions;
use crate::report::Reporter;
use crate::stored::{self, ProtectOptions, StoredFiles};

pub(super) fn run(args: Protect, reporter: &Reporter) -> Result<()> {
    let Protect { inputs, parity, force, sync, place, secrets, speed } = args;
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let named = NamedCompanions { parity: place.parity_file, signature: None };
    let options = ProtectOptions {
        files: StoredFiles { selection: inputs.into_selection(), named },
        credentials: secrets.options(Default::default())?,
        percent: parity,
        force,
        durability: sync.durability(),
    };
    stored::protect(options, &setup)
}
