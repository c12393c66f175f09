//! Lets a run change what is in folders that `--preserve` has left read-only.

use std::path::{Path, PathBuf};

use crate::sys;

/// Read-only folders, which their owner may write to until this is dropped.
#[derive(Default)]
pub(crate) struct WritableFolders(Vec<(PathBuf, u32)>);

impl WritableFolders {
    /// What a folder's owner needs to fill it.
    pub const OPEN_TO_OWNER: u32 = 0o700;

    pub fn is_read_only(mode: u32) -> bool {
        mode & 0o200 == 0
    }

    /// Does nothing to a folder that is writable already.
    pub fn add(&mut self, folder: &Path) {
        if let Some(mode) = sys::metadata(folder).ok().as_ref().and_then(sys::mode_of)
            && Self::is_read_only(mode)
            && sys::set_mode_at(folder, mode | Self::OPEN_TO_OWNER).is_ok()
        {
            self.0.push((folder.to_owned(), mode));
        }
    }
}

impl Drop for WritableFolders {
    fn drop(&mut self) {
        for (folder, mode) in self.0.iter().rev() {
            let _ = sys::set_mode_at(folder, *mode);
        }
    }
}
