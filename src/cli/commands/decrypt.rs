//! `aegisx decrypt`

use std::path::Path;

use anyhow::Result;

use crate::cli::args::Decrypt;
use crate::companion::NamedCompanions;
use crate::convert::{self, DecryptOptions};
use crate::report::Reporter;
use crate::report::names::show;

pub(super) fn run(args: Decrypt, reporter: &Reporter) -> Result<()> {
    let Decrypt { inputs, secrets, destination, copying, part, trust, parity, speed } = args;
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let start = part.offset.or(part.length.and(Some(0)));
    let options = DecryptOptions {
        credentials: secrets.options_to_open()?,
        trust: trust.options(),
        named: NamedCompanions { parity: parity.parity_file, signature: trust.signature },
        rules: destination.rules(copying),
        range: start.map(|start| start..start.saturating_add(part.length.unwrap_or(u64::MAX))),
        decompresses: destination.zstd,
        salvages: part.salvage,
        is_sparse: part.sparse,
        verify_first: part.verify_first,
    };
    let selection = inputs.into_selection();
    convert::decrypt(&selection, &options, &setup)?;
    if let ([input], Some(output)) = (selection.names(), &destination.output)
        && !(options.decompresses || options.salvages || options.rules.is_dry)
        && options.range.is_none()
    {
        mention_compression(input, output, reporter);
    }
    Ok(())
}

/// An output whose name does not say that it is compressed would look like garbage.
fn mention_compression(input: &Path, output: &Path, reporter: &Reporter) {
    let ends_with = |path: &Path, end: &str| path.to_string_lossy().ends_with(end);
    if ends_with(input, ".zst.aegisx") && !ends_with(output, "zst") {
        let input = show(input);
        reporter.note(format_args!("{input}: the output is still compressed; -z decompresses it"));
    }
}
