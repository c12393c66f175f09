//! The flags of `rekey`.

use std::path::PathBuf;

use clap::Args;

use super::order::TuningLast;
use super::{
    Inputs, KdfCost, NewCredentials, ParityFile, Removals, Reporting, Secrets, Speed, Trust,
};
use crate::credentials::owners::SlotId;

#[derive(Args)]
#[command(mut_arg("files", |files| files.required_unless_present("files_from").help("The files to change")))]
#[command(mut_arg("recursive", |recursive| recursive.hide_short_help(true)))]
#[command(mut_arg("signer", |signer| signer.requires("signing_key").hide_short_help(true)))]
#[command(tuning_last())]
pub(crate) struct Rekey {
    #[command(flatten)]
    pub inputs: Inputs,

    /// Make a change that would be refused
    ///
    /// For example, rekey refuses to lock you out, to keep someone who is not on the new list, or to
    /// drop a recovery passphrase, the team or a signature. Try the change with --dry-run first.
    #[arg(short, long, hide_short_help = true)]
    pub force: bool,

    /// Keep each file's modification time, and change read-only files too
    #[arg(long, hide_short_help = true)]
    pub preserve: bool,

    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten)]
    pub new: NewCredentials,
    #[command(flatten)]
    pub mode: RekeyMode,
    #[command(flatten)]
    pub removals: Removals,
    #[command(flatten)]
    pub reporting: Reporting,

    /// Sign the result of --reencrypt with this SSH key
    ///
    /// It needs --signer, and signs only what has passed that. The new signature keeps the label and
    /// the time of the old one.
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
    #[command(flatten)]
    pub speed: Speed,
    #[command(flatten)]
    pub kdf: KdfCost,
}

#[derive(Args)]
#[command(next_help_heading = "Mode")]
#[group(multiple = false)]
pub(crate) struct RekeyMode {
    /// Add the new credentials, and keep all others
    #[arg(long)]
    pub add: bool,

    /// Leave only the new credentials
    #[arg(long)]
    pub only: bool,

    /// Remove the slot with this id, as inspect shows it
    #[arg(long, value_name = "ID", conflicts_with = "NewCredentials", hide_short_help = true)]
    pub remove_slot: Option<SlotId>,

    /// Only repair a damaged copy of the header
    ///
    /// If both copies are intact but differ, it keeps the newer one, provided that your credential opens it.
    #[arg(long, conflicts_with = "NewCredentials", hide_short_help = true)]
    pub repair: bool,

    /// Encrypt the data again, under a new key
    ///
    /// Only the new credentials open the result, even for someone who kept the old header. No
    /// plaintext touches the disk.
    #[arg(long)]
    pub reencrypt: bool,
}
