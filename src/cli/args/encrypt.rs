//! The flags of `encrypt` and `filter`.

use clap::Args;

use super::credentials::CREDENTIALS;
use super::groups::OUTPUT;
use super::order::TuningLast;
use super::{
    Copying, Destination, Inputs, KdfCost, Nightly, Recipients, Secrets, Shape, Signing, Speed,
    Syncing, WithParity,
};
use crate::zstd::Level;

#[derive(Args)]
#[command(tuning_last())]
pub(crate) struct Encrypt {
    #[command(flatten)]
    pub inputs: Inputs,

    /// Encrypt the output of the command after --, and finish the file only if it exits 0
    #[arg(long, requires = "files", conflicts_with_all = ["recursive", "rm", "output_dir", "exclude", "files_from"], hide_short_help = true)]
    pub from_command: bool,

    /// Other exit codes of that command that count as success
    ///
    /// GNU tar needs 0,1, because it exits 1 if a file grows while it is read. Never give 1 to bsdtar,
    /// the tar of macOS and Windows, where it means that a file could not be read.
    #[arg(
        long,
        value_name = "CODES",
        value_delimiter = ',',
        requires = "from_command",
        hide_short_help = true
    )]
    pub ok_exit: Vec<u8>,

    #[command(flatten)]
    pub sealing: Sealing,
    #[command(flatten, next_display_order = 10)]
    pub destination: Destination,
    #[command(flatten)]
    pub nightly: Nightly,
}

// What `encrypt` and `pack` share. A doc comment would become their help.
#[derive(Args)]
#[command(next_display_order = 50)]
// A heading of its own would push `-h` past one screen.
#[command(mut_arg("signing_key", |flag| flag.help_heading(CREDENTIALS)))]
pub(crate) struct Sealing {
    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten)]
    pub recipients: Recipients,
    #[command(flatten)]
    pub copying: Copying,
    #[command(flatten)]
    pub signing: Signing,
    #[command(flatten)]
    pub parity: WithParity,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub speed: Speed,
    #[command(flatten)]
    pub kdf: KdfCost,

    /// The compression level for -z, from 1 (fastest) to 22 (smallest) [default: 3]
    #[arg(long, value_name = "N", requires = "zstd", help_heading = OUTPUT, hide_short_help = true)]
    pub level: Option<Level>,
}

#[derive(Args)]
#[command(tuning_last())]
pub(crate) struct Filter {
    /// Decrypt
    #[arg(short, long)]
    pub decrypt: bool,

    #[command(flatten)]
    pub sync: Syncing,
    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten)]
    pub recipients: Recipients,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub speed: Speed,
    #[command(flatten)]
    pub kdf: KdfCost,
}
