//! Opens an archive, and has `unpack/` restore its members.

use std::path::PathBuf;

use anyhow::Result;

use super::read::{ArchiveOptions, with_archive};
use super::to_stdout::write_to_stdout;
use super::unpack::{NameOptions, Options, preview};
use crate::setup::Setup;

#[derive(Clone, Copy)]
pub(crate) enum UnpackMode {
    Restore,
    DryRun,
    ToStdout,
}

pub(crate) struct UnpackOptions {
    pub mode: UnpackMode,
    pub names: NameOptions,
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
    let UnpackOptions { mode, names, folder, force, same_permissions, is_synced } = options;
    let verb = matches!(mode, UnpackMode::Restore).then_some("unpacking");
    with_archive(archive, verb, setup, |mut archive| {
        let mut shortfall = std::mem::take(&mut archive.shortfall);
        let result = match mode {
            UnpackMode::Restore => {
                let options = Options { force, same_permissions, is_synced };
                super::unpack::unpack(archive, &folder, names, options, setup)
            }
            UnpackMode::DryRun => preview(archive, &folder, names, force, &setup.reporter),
            UnpackMode::ToStdout => write_to_stdout(archive, &names, &setup.reporter),
        };
        if let Some(summary) = shortfall.pop() {
            shortfall.iter().for_each(|lack| setup.reporter.member_error(lack));
            setup.reporter.error(&summary);
        }
        result
    })
}
