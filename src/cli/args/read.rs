//! The flags of `decrypt`, `verify` and `inspect`.

use clap::Args;

use super::credentials::CREDENTIALS;
use super::order::TuningLast;
use super::{Copying, Destination, Inputs, KnownOwners, ParityFile, Secrets, Speed, Trust, values};

#[derive(Args)]
#[command(mut_arg("signer", |flag| flag.help_heading(CREDENTIALS)))]
#[command(mut_arg("zstd", |flag| {
    let help = "Decompress zstd, as from FILE.zst.aegisx to FILE";
    flag.help(help).long_help(None).conflicts_with_all(["offset", "length", "salvage"])
}))]
#[command(tuning_last())]
pub(crate) struct Decrypt {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten)]
    pub destination: Destination,
    #[command(flatten)]
    pub copying: Copying,
    #[command(flatten)]
    pub part: Part,
    #[command(flatten)]
    pub trust: Trust,
    #[command(flatten)]
    pub parity: ParityFile,
    #[command(flatten)]
    pub speed: Speed,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub(crate) struct Part {
    /// Start at this byte of the data; needs -o
    #[arg(long, value_name = "SIZE", value_parser = values::size, conflicts_with_all = ["rm", "salvage"])]
    pub offset: Option<u64>,

    /// Stop after this many bytes; needs -o
    #[arg(long, value_name = "SIZE", value_parser = values::size, conflicts_with_all = ["rm", "salvage"])]
    pub length: Option<u64>,

    /// Recover what is intact from a damaged file
    ///
    /// Each authentic segment stays at its own offset, with zeros in the holes. The lost ranges are
    /// listed, and the exit code is 6 if there are any.
    #[arg(long, conflicts_with_all = ["rm", "signer"])]
    pub salvage: bool,

    /// Release nothing until the whole file has authenticated
    ///
    /// That is always so for a regular output file. For any other output, and for a range, this flag
    /// reads the input twice. A pipe or armor is kept in TMPDIR meanwhile, still encrypted.
    #[arg(long, conflicts_with = "salvage")]
    pub verify_first: bool,

    /// Write runs of zeros as holes, if the output is a regular file
    #[arg(long, hide_short_help = true)]
    pub sparse: bool,

    /// Has no effect, since armor is detected
    #[arg(short = 'a', long = "armor", hide = true)]
    _armor: bool,
}

#[derive(Args)]
#[command(tuning_last())]
pub(crate) struct Verify {
    #[command(flatten)]
    pub inputs: Inputs,

    /// Check only the key, both headers and the last segment
    #[arg(long, conflicts_with = "signer")]
    pub quick: bool,

    /// Check each file against its parity or signature, with no key
    ///
    /// Parity detects decay. A signature, with --signer, also detects forgery.
    /// The exit code is 1 if there is nothing to check with.
    #[arg(long, conflicts_with = "quick")]
    pub no_key: bool,

    #[command(flatten)]
    pub parity: ParityFile,

    /// Print one line of JSON for each file
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten)]
    pub trust: Trust,
    #[command(flatten)]
    pub speed: Speed,
}

#[derive(Args)]
#[command(mut_arg("passphrase", |flag| flag.help("Prompt for a passphrase").long_help(None)))]
#[command(tuning_last())]
pub(crate) struct Inspect {
    #[command(flatten)]
    pub inputs: Inputs,

    /// Print one line of JSON for each file
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub secrets: Option<Secrets>,
    #[command(flatten)]
    pub owners: Option<KnownOwners>,
}
