//! `aegisx unpack`

use anyhow::Result;

use super::archive::{self, Opened};
use crate::cli::archive::unpack::{Rules, unpack};
use crate::cli::args::Unpack;
use crate::cli::failure::Exit;
use crate::cli::sys;
use crate::cli::terminal::console::Console;

pub(super) fn run(args: Unpack, console: &Console) -> Result<Exit> {
    let Unpack { directory, force, sync, archive } = args;
    archive::read(archive, Some("unpacking"), console, |opened| {
        let Opened { name, members, wanted, threads, own_files } = opened;
        let rules = Rules {
            force,
            is_synced: sync.durability() > crate::cli::files::staged::Durability::Cached,
            sets_owners: sys::is_root(),
            protected: own_files,
            were_ignored: false.into(),
        };
        unpack((name, members), (&directory, wanted), rules, threads, console)
    })
}
