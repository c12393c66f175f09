//! The flags for parity files.

use std::path::PathBuf;

use clap::Args;

use super::order::TuningLast;
use super::{Inputs, Secrets, Speed, Syncing};

const PARITY: &str = "Parity";

#[derive(Args, Default)]
pub(crate) struct ParityFile {
    /// The parity file, if it is not FILE.aegisx.parity
    #[arg(long, value_name = "PATH", hide_short_help = true, help_heading = PARITY)]
    pub parity_file: Option<PathBuf>,
}

#[derive(Args, Default)]
#[command(next_help_heading = PARITY)]
pub(crate) struct WithParity {
    /// Also write FILE.aegisx.parity, which can repair about PERCENT of the file
    ///
    /// PERCENT is 1 to 100, and 5 suits most archives. The output must be a regular file, and not
    /// armor. An output that replaces a file with parity gets new parity even without this flag.
    #[arg(long, value_name = "PERCENT", value_parser = percent, conflicts_with = "armor", hide_short_help = true)]
    pub parity: Option<u8>,

    /// Write the parity file to PATH instead; implies --parity 5
    #[arg(long, value_name = "PATH", conflicts_with = "armor", hide_short_help = true)]
    pub parity_file: Option<PathBuf>,
}

#[derive(Args)]
#[command(mut_arg("files", |files| files.required_unless_present("files_from").help("The encrypted files")))]
#[command(mut_arg("passphrase", checks_tags))]
#[command(tuning_last())]
pub(crate) struct Protect {
    #[command(flatten)]
    pub inputs: Inputs,

    /// How much parity to write, from 1 to 100 [default: 5]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub parity: Option<u8>,

    /// Make the parity file anew, and replace anything else at its name
    ///
    /// If the file differs from its old parity, that is replaced only if a credential shows that the file is whole.
    #[arg(short, long)]
    pub force: bool,

    #[command(flatten)]
    pub sync: Syncing,

    #[command(flatten)]
    pub place: ParityFile,
    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten)]
    pub speed: Speed,
}

#[derive(Args)]
#[command(mut_arg("files", |files| files.required_unless_present("files_from").help("The encrypted files")))]
#[command(mut_arg("passphrase", checks_tags))]
#[command(tuning_last())]
pub(crate) struct Repair {
    #[command(flatten)]
    pub inputs: Inputs,

    /// Write the repaired file to PATH, and leave FILE as it is
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,

    /// Replace an existing output
    #[arg(short, long, requires = "output")]
    pub force: bool,

    /// If both headers are lost, use the copy in the parity file; needs -o
    ///
    /// That copy may hold slots that were removed from the file while the two were apart.
    #[arg(long, requires = "output")]
    pub saved_header: bool,

    /// Undo an earlier repair, using its undo file
    ///
    /// A repair with no key keeps what it overwrites in FILE.aegisx.undo.
    /// Parity that was made of a damaged copy would otherwise ruin a sound one.
    #[arg(long, value_name = "UNDO", conflicts_with_all = ["saved_header", "parity_file"])]
    pub undo: Option<PathBuf>,

    /// Keep each file's modification time, and change read-only files too
    ///
    /// With -o, give the output the time and the mode of FILE.
    #[arg(long, hide_short_help = true)]
    pub preserve: bool,

    #[command(flatten)]
    pub sync: Syncing,

    #[command(flatten)]
    pub place: ParityFile,
    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten)]
    pub speed: Speed,
}

fn checks_tags(flag: clap::Arg) -> clap::Arg {
    flag.help("Prompt for a passphrase, and check the tags before anything is written").long_help(
        "Prompt for a passphrase, and check the tags before anything is written\n\n\
         Any credential flag has the tags checked. With none, no key is used, and neither is \
         AEGISX_PASSPHRASE.",
    )
}

fn percent(text: &str) -> Result<u8, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    (number.filter(|number| (1..=100).contains(number)))
        .ok_or("expected a whole number from 1 to 100, with or without %")
}
