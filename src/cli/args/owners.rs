//! The flags that name the owners of slots, for `inspect` and `rekey`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use crate::credentials::RecipientOptions;

#[derive(Args, Default)]
pub(crate) struct KnownOwners {
    /// Look for this public key among the slots
    #[arg(short, long, value_name = "KEY", hide_short_help = true)]
    recipient: Vec<OsString>,

    /// Name the slots of the public keys in FILE
    ///
    /// The names come from its comments. This needs a credential that opens the file.
    #[arg(short = 'R', long, value_name = "FILE")]
    recipients_file: Vec<PathBuf>,
}

impl KnownOwners {
    pub fn options(self) -> RecipientOptions {
        RecipientOptions { keys: self.recipient, files: self.recipients_file }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Mode")]
#[group(conflicts_with_all = ["RekeyMode", "NewCredentials"])]
pub(crate) struct Removals {
    /// Remove this public key
    ///
    /// KEY may also be the name that --names gives to a key. If no file has a slot for it, nothing
    /// changes and the exit code is 1. Some slots show no owner, so only --only is certain to remove
    /// someone.
    #[arg(long, value_name = "KEY")]
    remove_recipient: Vec<OsString>,

    /// Remove the public keys in FILE
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    remove_recipients_file: Vec<PathBuf>,
}

impl Removals {
    pub fn options(self) -> RecipientOptions {
        RecipientOptions { keys: self.remove_recipient, files: self.remove_recipients_file }
    }
}

#[derive(Args)]
#[command(next_help_heading = None::<&str>)]
pub(crate) struct Reporting {
    /// Say what would be kept, removed and added, and change nothing
    #[arg(long)]
    pub dry_run: bool,

    /// Print one line of JSON for each file
    #[arg(long, hide_short_help = true)]
    pub json: bool,

    /// Name the slots of the public keys in FILE, by its comments
    ///
    /// The names serve in the report and for --remove-recipient. This flag lets nobody in or out.
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    names: Vec<PathBuf>,
}

impl Reporting {
    pub fn names(&self) -> RecipientOptions {
        RecipientOptions { keys: Vec::new(), files: self.names.clone() }
    }
}
