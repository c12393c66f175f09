//! The flags for a folder that is encrypted again and again.

use clap::Args;

use super::groups::OUTPUT;

#[derive(Args, Default)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct Nightly {
    /// Skip each input that has not changed since the last run, and replace the other outputs
    ///
    /// It implies --preserve. Everything is encrypted anew if the credentials have changed. Without
    /// -f, it replaces only the files that this mirror wrote.
    #[arg(long, conflicts_with_all = ["from_command", "rm"], hide_short_help = true)]
    pub update: bool,

    /// With --update --recursive --output-dir: remove this mirror's files whose inputs are gone
    ///
    /// It refuses if a disk seems to be missing, or if over half of the mirror would go.
    #[arg(long, requires_all = ["update", "recursive", "output_dir"], conflicts_with_all = ["rm", "files_from", "output", "from_command"], hide_short_help = true)]
    pub delete: bool,

    /// Let --delete remove up to N files whatever its guards say, and none if more are due
    #[arg(long, value_name = "N", requires = "delete", hide_short_help = true)]
    pub max_delete: Option<usize>,

    /// Make every aegisx file in the output folder this mirror's own, to replace and to delete
    ///
    /// Use it once after the source has moved to another path or host, or with --delete to remove
    /// what an earlier mirror has left.
    #[arg(long, requires_all = ["update", "output_dir"], hide_short_help = true)]
    pub adopt: bool,
}
