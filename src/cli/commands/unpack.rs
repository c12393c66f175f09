//! `aegisx unpack`

use anyhow::Result;

use super::archive::{self, Opened};
use crate::cli::archive::unpack::{Options, unpack};
use crate::cli::args::Unpack;
use crate::cli::failure::Exit;
use crate::cli::files::staged::Durability;
use crate::cli::terminal::console::Console;

pub(super) fn run(args: Unpack, console: &Console) -> Result<Exit> {
    let Unpack { directory, force, sync, archive } = args;
    archive::read(archive, Some("unpacking"), console, |opened| {
        let Opened { name, members, wanted, threads, own_files } = opened;
        let is_synced = sync.durability() != Durability::Cached;
        let options = Options { force, is_synced, protected: own_files };
        unpack((name, members), (&directory, wanted), options, threads, console)
    })
}
