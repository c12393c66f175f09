//! Opens an archive, and has `unpack/` restore its members.

use std::path::PathBuf;

use anyhow::Result;

use super::read::{ArchiveOptions, with_archive};
use super::unpack::Options;
use crate::setup::Setup;

pub(crate) struct UnpackOptions {
    /// The folder to restore under. It is made if need be.
    pub folder: PathBuf,
    /// Whether existing files are replaced.
    pub force: bool,
    /// Whether setuid, setgid and capabilities are restored, if the user has said.
    pub same_permissions: Option<bool>,
    pub is_synced: bool,
}

/// Restores the wanted members. One that fails is reported and counted, and does not stop the rest.
pub(crate) fn unpack(archive: ArchiveOptions, options: UnpackOptions, setup: &Setup) -> Result<()> {
    let UnpackOptions { folder, force, same_permissions, is_synced } = options;
    with_archive(archive, Some("unpacking"), setup, |archive| {
        super::unpack::unpack(
            archive,
            &folder,
            Default::default(),
            Options { force, same_permissions, is_synced },
            setup,
        )
    })
}
