//! `aegisx encrypt`

use std::ffi::OsString;

use anyhow::Result;

use crate::cli::args::{Destination, Encrypt, Sealing};
use crate::companion::NamedCompanions;
use crate::convert::{self, EncryptOptions, Sealer};
use crate::mirror::{self, MirrorOptions};
use crate::report::Reporter;
use crate::stored::DEFAULT_PERCENT;

pub(super) fn run(args: Encrypt, reporter: &Reporter) -> Result<()> {
    let Encrypt { inputs, from_command, ok_exit, sealing, destination, nightly } = args;
    if from_command {
        let words: Vec<_> = inputs.files.into_iter().map(OsString::from).collect();
        let sealer = sealer(sealing, &destination, false, reporter)?;
        return convert::encrypt_command(&sealer, &words, &ok_exit);
    }
    let selection = inputs.into_selection();
    let options = MirrorOptions {
        deletes: nightly.delete,
        max_delete: nightly.max_delete,
        adopts: nightly.adopt,
        most_threads: sealing.speed.threads,
    };
    let sealer = sealer(sealing, &destination, selection.takes_stdin(), reporter)?;
    if nightly.update {
        return mirror::update(sealer, &selection, &options);
    }
    convert::encrypt_files(&sealer, &selection)
}

/// From the flags that `encrypt`, `pack` and `filter` share.
pub(super) fn sealer(
    flags: Sealing,
    destination: &Destination,
    stdin_is_data: bool,
    reporter: &Reporter,
) -> Result<Sealer> {
    let Sealing { secrets, recipients, copying, signing, parity, shape, speed, kdf, level } = flags;
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let options = EncryptOptions {
        shape: shape.settle(destination.zstd, setup.backend)?,
        level: level.unwrap_or_default(),
        credentials: secrets.options(recipients)?,
        kdf_cost: kdf.cost(),
        parity_percent: parity.parity.or(parity.parity_file.as_ref().map(|_| DEFAULT_PERCENT)),
        signing_key: signing.signing_key,
        label: signing.label,
        named: NamedCompanions { parity: parity.parity_file, signature: signing.signature },
        rules: destination.rules(copying),
    };
    Sealer::new(options, stdin_is_data, setup)
}
