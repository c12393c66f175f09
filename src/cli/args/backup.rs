//! The flags of `backup`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::builder::TypedValueParser;
use clap::{Args, ValueHint};

use super::groups::OUTPUT;
use super::order::TuningLast;
use super::{Sealing, Selection, Syncing};
use crate::backup::Keep;

#[derive(Args)]
#[command(mut_arg("exclude", |flag| flag.hide_short_help(false).help_heading(OUTPUT).help("Leave out what matches GLOB")))]
#[command(mut_arg("parity", |flag| flag.hide_short_help(false).help_heading(OUTPUT).help("Add parity, which can repair that much damage")))]
#[command(mut_arg("dry_run", |flag| flag.help("Print what would be stored and removed, and change nothing")))]
#[command(mut_arg("passphrase_file", |flag| flag.hide_short_help(true)))]
#[command(mut_arg("recipient", |flag| flag.hide_short_help(true)))]
#[command(mut_arg("armor", |flag| flag.hide(true)))]
#[command(mut_arg("preserve", |flag| flag.hide(true)))]
#[command(mut_arg("parity_file", |flag| flag.hide(true)))]
#[command(mut_arg("signature", |flag| flag.hide(true)))]
#[command(tuning_last())]
pub(crate) struct Backup {
    /// The folders and files to back up
    #[arg(value_name = "PATH", required_unless_present = "files_from", hide_short_help = true)]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub selection: Selection,

    #[command(flatten)]
    pub sealing: Sealing,

    #[command(flatten, next_display_order = 10)]
    pub output: BackupOutput,
}

#[derive(Args)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct BackupOutput {
    /// The folder of the backup, or rclone:REMOTE:PATH
    #[arg(long, value_name = "DEST", value_hint = ValueHint::DirPath, conflicts_with_all = ["armor", "preserve", "parity_file", "signature"])]
    pub to: PathBuf,

    /// Keep N nights, or those of a period such as 30d, 8w or 1y
    ///
    /// Only complete nights count. A chain, which is a full archive and those that build on it, is removed
    /// once no kept night needs it, so more nights
    /// than that may stay. Without this flag, nothing is ever removed.
    #[arg(long, value_name = "N")]
    pub keep: Option<Keep>,

    /// Compress with zstd
    ///
    /// The size of each archive then depends on what the files hold, which can leak secrets.
    #[arg(short, long)]
    pub zstd: bool,

    /// Store every file, and not only those that have changed
    #[arg(long, hide_short_help = true)]
    pub full: bool,

    /// The name of the backup, which keeps others out of DEST [default: the name of this host]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new().map(OsString::from), hide_short_help = true)]
    pub name: Option<OsString>,

    /// Go on although the name, the paths or the secret are new, or a disk is missing
    #[arg(short, long, hide_short_help = true)]
    pub force: bool,

    /// Print what was stored as one JSON object
    #[arg(long, hide_short_help = true, conflicts_with = "dry_run")]
    pub json: bool,

    #[command(flatten)]
    pub sync: Syncing,
}
