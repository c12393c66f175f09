//! Where the local state lives.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use etcetera::BaseStrategy;

use crate::fs::identity::ids_collide;
use crate::sys::{self, FileId};

/// The user may point `AEGISX_STATE_DIR` at a folder that holds other things too. So the state has a
/// folder of its own in there, and only that one is private and is left out of backups.
const OWN_FOLDER: &str = "destinations";

pub(super) fn path() -> io::Result<PathBuf> {
    let chosen =
        std::env::var_os("AEGISX_STATE_DIR").filter(|it| !it.is_empty()).map(PathBuf::from);
    let usual = || {
        let system = etcetera::base_strategy::choose_native_strategy().map_err(io::Error::other)?;
        // Only XDG has a place for state. On Windows the one for caches is the one that does not roam.
        let other = if cfg!(windows) { system.cache_dir() } else { system.data_dir() };
        io::Result::Ok(system.state_dir().unwrap_or(other).join("aegisx"))
    };
    Ok(chosen.map_or_else(usual, Ok)?.join(OWN_FOLDER))
}

pub(super) fn create() -> io::Result<PathBuf> {
    let path = path()?;
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&path).map(|()| path)
}

/// Whether a walk has come to the folder of the state, which is never backed up.
pub(crate) fn is_state_folder(folder: &Path, id: Option<FileId>) -> bool {
    static ID: OnceLock<Option<FileId>> = OnceLock::new();
    let own_id = ID.get_or_init(|| FileId::of(&sys::metadata(path().ok()?).ok()?));
    id.is_some() && id == *own_id && path().is_ok_and(|state| !ids_collide(&state, folder))
}
