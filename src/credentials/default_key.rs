//! Where the key lies that opens files when no credential flag is given.

use std::io::ErrorKind;
use std::path::PathBuf;

use etcetera::BaseStrategy;

const ENV: &str = "AEGISX_KEY_FILE";

pub(crate) struct DefaultKey {
    pub path: PathBuf,
    is_from_variable: bool,
}

impl DefaultKey {
    /// Where the default key would be. A user with no home folder has no such place.
    pub fn place() -> Option<Self> {
        if let Some(path) = std::env::var_os(ENV).filter(|it| !it.is_empty()) {
            return Some(Self { path: path.into(), is_from_variable: true });
        }
        let folders = etcetera::choose_base_strategy().ok()?;
        let path = folders.config_dir().join("aegisx").join("me.key");
        Some(Self { path, is_from_variable: false })
    }

    /// The default key, if the user has one. A variable that names a missing file still counts,
    /// so that the mistake is reported.
    pub fn find() -> Option<Self> {
        Self::place().filter(|key| key.is_from_variable || !key.is_absent())
    }

    /// What messages call it.
    pub fn title(&self) -> &'static str {
        if self.is_from_variable { ENV } else { "the default key" }
    }

    fn is_absent(&self) -> bool {
        let kind = self.path.symlink_metadata().map_err(|error| error.kind());
        matches!(kind, Err(ErrorKind::NotFound | ErrorKind::NotADirectory))
    }
}
