//! The flags of `edit`.

use std::path::PathBuf;

use clap::Args;

use super::credentials::CREDENTIALS;
use super::order::TuningLast;
use super::{KnownOwners, ParityFile, Secrets, Trust};

#[derive(Args)]
#[command(mut_arg("signer", |signer| signer.requires("signing_key").hide_short_help(true)))]
#[command(mut_arg("recipient", |flag| {
    flag.help("The public key of someone else who can open it").help_heading(CREDENTIALS)
}))]
#[command(mut_arg("recipients_file", |flag| {
    let help = "The public keys of the others who can open it";
    flag.help(help).long_help(None).help_heading(CREDENTIALS)
}))]
#[command(tuning_last())]
pub(crate) struct Edit {
    /// The encrypted file
    #[arg(value_name = "FILE")]
    pub file: PathBuf,

    #[command(flatten)]
    pub secrets: Secrets,

    #[command(flatten)]
    pub team: KnownOwners,

    /// Sign the result with this SSH key
    ///
    /// A signed file needs this and --signer. The new signature keeps the label of the old one.
    #[arg(
        long,
        value_name = "KEY",
        requires = "signer",
        hide_short_help = true,
        help_heading = "Signature"
    )]
    pub signing_key: Option<PathBuf>,

    #[command(flatten)]
    pub trust: Trust,

    #[command(flatten)]
    pub parity: ParityFile,
}
