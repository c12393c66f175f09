//! `aegisx unpack`

use anyhow::Result;

use super::archive::{self, Opened};
use crate::archive::unpack::{Options, unpack};
use crate::cli::args::Unpack;
use crate::fs::staged::Durability;
use crate::report::Reporter;

pub(super) fn run(args: Unpack, reporter: &Reporter) -> Result<()> {
    let Unpack { directory, force, sync, archive } = args;
    archive::read(archive, Some("unpacking"), reporter, |opened| {
        let Opened { name, members, wanted, threads, own_files } = opened;
        let is_synced = sync.durability() != Durability::Cached;
        let options = Options { force, is_synced, protected: own_files };
        unpack((name, members), (&directory, wanted), options, threads, reporter)
    })
}
