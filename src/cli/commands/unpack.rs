//! `aegisx unpack`

use anyhow::Result;

use crate::archive::{self, NameOptions, UnpackMode, UnpackOptions};
use crate::cli::args::Unpack;
use crate::fs::staged::Durability;
use crate::report::Reporter;

pub(super) fn run(args: Unpack, reporter: &Reporter) -> Result<()> {
    let options = UnpackOptions {
        mode: match args {
            Unpack { to_stdout: true, .. } => UnpackMode::ToStdout,
            Unpack { dry_run: true, .. } => UnpackMode::DryRun,
            _ => UnpackMode::Restore,
        },
        same_permissions: args.same_permissions(),
        folder: args.directory,
        names: NameOptions { excludes: args.exclusions.into_globs(), strip: args.strip_components },
        force: args.force,
        is_synced: args.sync.durability() != Durability::Cached,
    };
    let setup = args.archive.setup(reporter)?;
    archive::unpack(args.archive.into_options(reporter)?, options, &setup)
}
