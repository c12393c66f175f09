//! What holds for every member of a run, on whichever thread it is written.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::fs::identity::Identity;
use crate::fs::tree_sync::TreeSync;
use crate::sys::{self, Folder};

/// What the command line decides.
pub(crate) struct Options {
    pub force: bool,
    pub is_synced: bool,
    /// Whether setuid, setgid and capabilities are restored, if the user has said.
    pub same_permissions: Option<bool>,
}

pub(super) struct Rules {
    pub force: bool,
    pub sets_owners: bool,
    /// The archive and the credentials, which not even `-f` replaces.
    pub protected: Vec<Identity>,
    pub syncs: TreeSync,
    /// Set once the file system has only seemed to take a mode or a time.
    pub were_ignored: AtomicBool,
    /// How many members have lost rights because they could not have their group.
    pub lost_groups: AtomicU64,
}

impl Rules {
    pub fn new(
        Options { force, is_synced, .. }: Options,
        protected: Vec<Identity>,
        top: &Arc<Folder>,
    ) -> Self {
        Self {
            force,
            sets_owners: sys::is_root(),
            protected,
            syncs: TreeSync::new(is_synced, top),
            were_ignored: false.into(),
            lost_groups: 0.into(),
        }
    }
}
