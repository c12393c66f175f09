//! `aegisx sign`

use anyhow::{Context, Result};

use crate::cli::args::Sign;
use crate::companion::NamedCompanions;
use crate::credentials::CredentialOptions;
use crate::report::Reporter;
use crate::stored::{self, SignOptions, StoredFiles};

pub(super) fn run(args: Sign, reporter: &Reporter) -> Result<()> {
    let Sign { inputs, force, sync, signing, key_passphrase_file, parity, speed } = args;
    let setup = speed.setup(0, reporter)?;
    let named = NamedCompanions { parity: parity.parity_file, signature: signing.signature };
    let options = SignOptions {
        files: StoredFiles { selection: inputs.into_selection(), named },
        key: signing.signing_key.context("--signing-key is required")?,
        credentials: CredentialOptions { key_passphrase_file, ..Default::default() },
        label: signing.label,
        force,
        durability: sync.durability(),
    };
    stored::sign(options, &setup)
}
