//! `aegisx unpack`

use anyhow::Result;

use crate::archive::{self, UnpackOptions};
use crate::cli::args::Unpack;
use crate::fs::staged::Durability;
use crate::report::Reporter;

pub(super) fn run(args: Unpack, reporter: &Reporter) -> Result<()> {
    let same_permissions = args.same_permissions();
    let Unpack { directory, force, sync, archive, .. } = args;
    let is_synced = sync.durability() != Durability::Cached;
    let options = UnpackOptions { folder: directory, force, same_permissions, is_synced };
    let setup = archive.setup(reporter)?;
    archive::unpack(archive.into_options()?, options, &setup)
}
