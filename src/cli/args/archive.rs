//! The flags of `pack`, `list` and `unpack`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::credentials::CREDENTIALS;
use super::{ParityFile, Sealing, Secrets, Selection, Speed, Syncing, Trust};
use crate::archive::ArchiveOptions;
use crate::companion::NamedCompanions;
use crate::report::Reporter;
use crate::setup::Setup;

#[derive(Args)]
#[command(mut_arg("exclude", |flag| flag.hide_short_help(false).help_heading("Output").help("Leave out what matches GLOB; repeats")))]
#[command(mut_arg("parity", |flag| flag.hide_short_help(false).help_heading("Output").help("Also write parity, which repairs that much damage")))]
#[command(mut_arg("armor", |flag| flag.hide_short_help(true)))]
#[command(mut_arg("dry_run", |flag| flag.help("Print the names that would be packed, and write nothing")))]
#[command(mut_arg("preserve", |flag| flag.help("Give the archive itself the time and the mode of PATH").long_help(None)))]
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
    /// Write to PATH; - is stdout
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
    /// The archive; - is stdin
    #[arg(value_name = "ARCHIVE", default_value = "-", hide_default_value = true)]
    pub path: PathBuf,

    /// Only these files and folders, as list names them
    #[arg(value_name = "MEMBER")]
    pub members: Vec<OsString>,

    /// Release nothing until the whole archive has authenticated
    ///
    /// This reads it twice. A pipe or armor is kept in TMPDIR meanwhile, still encrypted.
    #[arg(long, hide_short_help = true)]
    pub verify_first: bool,

    /// Has no effect, since compression is detected
    #[arg(short = 'z', long = "zstd", hide_short_help = true)]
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

    pub fn into_options(self) -> Result<ArchiveOptions> {
        Ok(ArchiveOptions {
            path: self.path,
            members: self.members,
            credentials: self.secrets.options(Default::default())?,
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
pub(crate) struct List {
    /// Print one JSON object a line, for each member
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub archive: Archive,
}

#[derive(Args)]
#[command(mut_arg("signer", |flag| flag.help_heading(CREDENTIALS)))]
#[command(mut_arg("sync", |flag| flag.help("Has no effect, since files and folders are synced by default")))]
pub(crate) struct Unpack {
    /// Restore under DIR, and make it if need be
    #[arg(short = 'C', long, alias = "output-dir", value_name = "DIR", default_value = ".", value_hint = ValueHint::DirPath)]
    pub directory: PathBuf,

    /// Replace existing files
    ///
    /// Existing folders then get the archive's modes, owners and times too. A folder never replaces
    /// anything else, nor anything else a folder.
    #[arg(short, long)]
    pub force: bool,

    /// Also restore setuid, setgid and capabilities
    ///
    /// Anyone who has your public key can make an archive, so use this with --signer, or on an
    /// archive that you trust.
    #[arg(long, alias = "preserve-permissions", hide_short_help = true)]
    same_permissions: bool,

    /// Drop those in silence; root otherwise gets their names and exit code 1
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
