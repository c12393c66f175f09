//! The flags of `pack`, `list`, `unpack` and `diff`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::credentials::CREDENTIALS;
use super::order::TuningLast;
use super::selection::Exclusions;
use super::{ParityFile, Sealing, Secrets, Selection, Speed, Syncing, Trust};
use crate::archive::{ArchiveOptions, NightInChain};
use crate::backup::{self, When};
use crate::companion::NamedCompanions;
use crate::report::Reporter;
use crate::setup::Setup;

#[derive(Args)]
#[command(mut_arg("exclude", |flag| flag.hide_short_help(false).help_heading("Output").help("Leave out what matches GLOB")))]
#[command(mut_arg("parity", |flag| flag.hide_short_help(false).help_heading("Output").help("Add parity, which can repair that much damage")))]
#[command(mut_arg("armor", |flag| flag.hide_short_help(true)))]
#[command(mut_arg("dry_run", |flag| flag.help("Print the names that would be packed, and write nothing")))]
#[command(mut_arg("preserve", |flag| flag.help("Give the archive itself the time and the mode of PATH").long_help(None)))]
#[command(tuning_last())]
pub(crate) struct Pack {
    /// The folders and files to pack
    #[arg(value_name = "PATH", required_unless_present = "files_from", hide_short_help = true)]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub selection: Selection,

    /// Has no effect, since a folder is packed with all that is in it
    #[arg(long = "recursive", hide = true)]
    _recursive: bool,

    #[command(flatten)]
    pub sealing: Sealing,
    #[command(flatten, next_display_order = 10)]
    pub output: PackOutput,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct PackOutput {
    /// Write to PATH, or to stdout if PATH is -
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,

    /// Put the archive in DIR
    #[arg(long, value_name = "DIR", conflicts_with = "output", value_hint = ValueHint::DirPath, hide_short_help = true)]
    pub output_dir: Option<PathBuf>,

    /// Replace an existing archive
    #[arg(short, long)]
    pub force: bool,

    /// Compress with zstd, to DIR.tar.zst.aegisx
    ///
    /// The archive's size then depends on what the files hold, which can leak secrets.
    #[arg(short, long)]
    pub zstd: bool,

    #[command(flatten)]
    pub sync: Syncing,
}

#[derive(Args)]
pub(crate) struct Archive {
    /// The archive, or the folder of a backup; - is stdin
    #[arg(value_name = "ARCHIVE", default_value = "-", hide_default_value = true)]
    pub path: PathBuf,

    /// Only these files and folders, as list names them, or as a glob such as '*.pdf'
    #[arg(value_name = "MEMBER")]
    pub members: Vec<OsString>,

    /// The night of a backup: a number, a date or a time [default: the newest]
    ///
    /// It means the newest night that is not later. A date such as 2026-12-28 includes that whole day,
    /// in the local time zone. A time is as in 2026-12-28T14:00:00Z.
    #[arg(long, value_name = "WHEN")]
    pub at: Option<When>,

    /// Release nothing until the whole archive has authenticated
    ///
    /// This reads it twice. A pipe or armor is kept in TMPDIR meanwhile, still encrypted.
    #[arg(long, hide_short_help = true)]
    pub verify_first: bool,

    /// Has no effect, since compression is detected
    #[arg(short = 'z', long = "zstd", hide = true)]
    _zstd: bool,

    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten)]
    pub trust: Trust,
    #[command(flatten)]
    pub parity: ParityFile,
    #[command(flatten)]
    pub speed: Speed,
}

impl Archive {
    pub fn setup(&self, reporter: &Reporter) -> Result<Setup> {
        self.speed.setup(self.secrets.kdf_limit, reporter)
    }

    /// For a backup, this chooses the night.
    pub fn into_options(self, reporter: &Reporter) -> Result<ArchiveOptions> {
        let night = backup::find_night(&self.path, self.at, reporter)?;
        self.into_options_for(night)
    }

    pub fn into_options_for(self, night: Option<NightInChain>) -> Result<ArchiveOptions> {
        Ok(ArchiveOptions {
            path: self.path,
            night,
            members: self.members,
            credentials: self.secrets.options_to_open()?,
            trust: self.trust.options(),
            companions: NamedCompanions {
                parity: self.parity.parity_file,
                signature: self.trust.signature,
            },
            verify_first: self.verify_first,
        })
    }
}

#[derive(Args)]
#[command(mut_arg("signer", |flag| flag.help_heading(CREDENTIALS)))]
#[command(tuning_last())]
pub(crate) struct List {
    /// Print one line of JSON for each member
    #[arg(long)]
    pub json: bool,

    /// Show the nights of a backup, or with a MEMBER the versions of that file
    ///
    /// The nights need no key. Each version is shown with the first night that has it.
    #[arg(long)]
    pub history: bool,

    #[command(flatten)]
    pub archive: Archive,
}

#[derive(Args)]
#[command(mut_arg("signer", |flag| flag.help_heading(CREDENTIALS)))]
#[command(mut_arg("sync", |flag| flag.hide(true)))]
#[command(tuning_last())]
pub(crate) struct Unpack {
    /// Restore into DIR, and create it if necessary
    #[arg(short = 'C', long, alias = "output-dir", value_name = "DIR", default_value = ".", value_hint = ValueHint::DirPath)]
    pub directory: PathBuf,

    /// Replace existing files
    ///
    /// Existing folders then get the archive's modes, owners and times too. A folder and a file never
    /// replace each other.
    #[arg(short, long)]
    pub force: bool,

    /// Write the contents of the files to stdout, and restore nothing
    #[arg(short = 'O', long, conflicts_with = "dry_run")]
    pub to_stdout: bool,

    #[command(flatten)]
    pub exclusions: Exclusions,

    /// Take the first N components off each name
    ///
    /// A member that has no more than that is left out. MEMBER and --exclude go by the whole name.
    #[arg(
        long,
        value_name = "N",
        default_value = "0",
        hide_default_value = true,
        hide_short_help = true
    )]
    pub strip_components: usize,

    /// Print the names that would be restored, and write nothing
    #[arg(long, hide_short_help = true)]
    pub dry_run: bool,

    /// Also restore setuid, setgid and capabilities
    ///
    /// Anyone who has your public key can make an archive, so use this with --signer, or on an
    /// archive that you trust.
    #[arg(long, alias = "preserve-permissions", hide_short_help = true)]
    same_permissions: bool,

    /// Drop setuid, setgid and capabilities silently; for root, that is otherwise exit code 1
    #[arg(long, overrides_with = "same_permissions", hide_short_help = true)]
    no_same_permissions: bool,

    #[command(flatten)]
    pub sync: Syncing,

    #[command(flatten)]
    pub archive: Archive,
}

impl Unpack {
    /// Whether privileges are restored, if the user has said.
    pub fn same_permissions(&self) -> Option<bool> {
        (self.same_permissions || self.no_same_permissions).then_some(self.same_permissions)
    }
}

#[derive(Args)]
#[command(mut_arg("signer", |flag| flag.help_heading(CREDENTIALS)))]
#[command(mut_arg("members", |flag| flag.hide(true)))]
#[command(mut_arg("exclude", |flag| flag.help("Ignore what matches GLOB").long_help(None)))]
#[command(tuning_last())]
pub(crate) struct Diff {
    /// The folder in which the archive's names start
    #[arg(short = 'C', long, value_name = "DIR", default_value = ".", value_hint = ValueHint::DirPath)]
    pub directory: PathBuf,

    /// Compare only names, sizes, times, modes, owners and links
    ///
    /// This reads no file, and so misses a change that has kept the size and the time. It also
    /// misses damage to the archive's data.
    #[arg(long)]
    pub quick: bool,

    /// Print one line of JSON for each difference
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub exclusions: Exclusions,

    #[command(flatten)]
    pub archive: Archive,
}
