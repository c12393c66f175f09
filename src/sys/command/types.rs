//! The plain types that the calls of every system share.

/// Who may read a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Only its owner, as with mode 0600.
    Owner,
    /// Whoever the umask allows.
    Default,
}

/// What a file is sure to keep when it is renamed, besides its size and modification time.
pub(crate) struct KeptByRename {
    /// Its inode number, or what stands for that.
    pub id: bool,
    /// The time at which it was created.
    pub birth: bool,
}
