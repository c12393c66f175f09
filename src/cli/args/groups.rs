//! The flags for messages, inputs and outputs, which several commands share.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum, ValueHint};

use super::selection::Selection;
use crate::convert::OutputRules;
use crate::fs::staged::Durability;
use crate::select;

pub(super) const OUTPUT: &str = "Output";

#[derive(Args, Default)]
#[command(next_display_order = 100)]
pub(crate) struct Messages {
    /// Print only errors and warnings
    #[arg(short, long, global = true, hide_short_help = true, conflicts_with = "verbose")]
    pub quiet: bool,

    /// Say what was done to each file
    #[arg(short, long, global = true, hide_short_help = true)]
    pub verbose: bool,

    /// When to show a progress bar; auto means if stderr is a terminal
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        value_name = "WHEN",
        default_value = "auto"
    )]
    pub progress: When,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum When {
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Args, Default)]
#[command(group(ArgGroup::new("named_inputs").args(["files", "files_from"]).multiple(true)))]
pub(crate) struct Inputs {
    /// The input files; - or no file means stdin
    #[arg(value_name = "FILE", hide_short_help = true)]
    pub files: Vec<PathBuf>,

    /// Also process the files inside each folder
    ///
    /// Symlinks, special files and the run's own outputs are skipped and named. Every command but
    /// encrypt takes only aegisx files.
    #[arg(long, requires = "named_inputs")]
    pub recursive: bool,

    #[command(flatten)]
    pub selection: Selection,
}

impl Inputs {
    pub fn into_selection(self) -> select::Selection {
        let mut selection = self.selection.with_names(self.files);
        selection.is_recursive = self.recursive;
        selection
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct Destination {
    /// Write to PATH, or to stdout if PATH is -
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,

    /// Put the outputs in DIR
    ///
    /// With --recursive and one folder, DIR mirrors that folder. With several inputs, each keeps
    /// its name under DIR.
    #[arg(long, value_name = "DIR", conflicts_with = "output", value_hint = ValueHint::DirPath)]
    pub output_dir: Option<PathBuf>,

    /// Replace an existing output
    #[arg(short, long)]
    pub force: bool,

    /// Remove each input once its output is on disk
    #[arg(long)]
    pub rm: bool,

    /// Compress with zstd, to FILE.zst.aegisx
    ///
    /// The output's size then depends on what the input holds, which can leak secrets.
    #[arg(short, long)]
    pub zstd: bool,

    #[command(flatten)]
    pub sync: Syncing,
}

impl Destination {
    pub fn place(&self) -> select::Destination {
        match (self.output.clone(), self.output_dir.clone()) {
            (Some(path), _) => select::Destination::File(path),
            (None, Some(folder)) => select::Destination::Folder(folder),
            (None, None) => select::Destination::BesideInput,
        }
    }

    pub fn rules(&self, copying: Copying) -> OutputRules {
        OutputRules {
            destination: self.place(),
            force: self.force,
            updates: false,
            removes_inputs: self.rm,
            preserves: copying.preserve,
            is_dry: copying.dry_run,
            durability: self.sync.durability(),
        }
    }
}

#[derive(Args, Clone, Copy, Default)]
pub(crate) struct Syncing {
    /// Don't wait for the disk, unless something is replaced or removed
    ///
    /// A power cut soon after the command may then leave its outputs empty or missing.
    #[arg(long, overrides_with = "sync", hide_short_help = true)]
    no_sync: bool,

    /// Fail if the file system cannot sync; by default, outputs are synced where possible
    #[arg(long, hide_short_help = true)]
    sync: bool,
}

impl Syncing {
    pub fn durability(self) -> Durability {
        match self {
            Self { no_sync: true, .. } => Durability::Cached,
            Self { sync: true, .. } => Durability::Synced,
            _ => Durability::SyncedIfPossible,
        }
    }
}

#[derive(Args, Clone, Copy, Default)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct Copying {
    /// Give each output its input's time, mode and group
    ///
    /// New folders get them too. Only the mode bits 0777 are copied. None of this is encrypted or
    /// authenticated, so the top folder that a restore makes stays private.
    #[arg(long, hide_short_help = true)]
    pub preserve: bool,

    /// List what would be written and removed, and change nothing
    #[arg(long, hide_short_help = true)]
    pub dry_run: bool,
}
