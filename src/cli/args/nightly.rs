//! The flags for a folder that is encrypted again and again.

use clap::Args;

use super::groups::OUTPUT;

#[derive(Args, Clone, Copy, Default)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct Copying {
    /// Give each output its input's time, mode and group
    ///
    /// So do the folders that are made. The mode is the bits 0777. None of this is encrypted or
    /// authenticated, so the top folder that a restore makes stays private.
    #[arg(long, hide_short_help = true)]
    pub preserve: bool,

    /// List what would be written and removed, and change nothing
    #[arg(long, hide_short_help = true)]
    pub dry_run: bool,
}

#[derive(Args, Default)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct Nightly {
    /// Skip each input whose output is up to date, and replace the rest
    ///
    /// Up to date means complete, made with the same flags, and of the input's time and, unless
    /// padded or compressed, size. It
    /// implies --preserve, and without -f replaces only what aegisx wrote. It never changes who
    /// opens a file that it skips: rekey does.
    #[arg(long, conflicts_with_all = ["from_command", "rm"], hide_short_help = true)]
    pub update: bool,

    /// With --update --recursive --output-dir: remove the aegisx files whose inputs are gone
    ///
    /// It runs last, and not after any failure, nor if a source has no files. Excluded names,
    /// credentials and other programs' files stay.
    #[arg(long, requires_all = ["update", "recursive", "output_dir"], conflicts_with_all = ["rm", "files_from", "output", "from_command"], hide_short_help = true)]
    pub delete: bool,
}
