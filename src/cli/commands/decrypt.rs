//! `aegisx decrypt`

use anyhow::Result;

use crate::cli::args::Decrypt;
use crate::companion::NamedCompanions;
use crate::convert::{self, DecryptOptions};
use crate::report::Reporter;

pub(super) fn run(args: Decrypt, reporter: &Reporter) -> Result<()> {
    let Decrypt { inputs, secrets, destination, copying, part, trust, parity, speed } = args;
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let start = part.offset.or(part.length.and(Some(0)));
    let options = DecryptOptions {
        credentials: secrets.options(Default::default())?,
        trust: trust.options(),
        named: NamedCompanions { parity: parity.parity_file, signature: trust.signature },
        rules: destination.rules(copying),
        range: start.map(|start| start..start.saturating_add(part.length.unwrap_or(u64::MAX))),
        decompresses: destination.zstd,
        salvages: part.salvage,
        is_sparse: part.sparse,
        verify_first: part.verify_first,
    };
    convert::decrypt(&inputs.into_selection(), &options, &setup)
}
