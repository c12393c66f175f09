//! What an archive keeps of a file, in the same terms on every system.

use super::FileId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(windows, allow(dead_code))]
pub(crate) enum FileKind {
    File,
    Folder,
    Symlink,
    Fifo,
    Socket,
    CharacterDevice,
    BlockDevice,
}

/// A time since 1970. The nanoseconds count forward, even if the seconds are negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Time {
    pub seconds: i64,
    pub nanos: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Owner {
    pub user: u32,
    pub group: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Status {
    pub kind: FileKind,
    pub id: Option<FileId>,
    /// The number of its file system.
    pub system: u64,
    /// The bits 07777.
    pub mode: u32,
    pub owner: Owner,
    pub modified: Time,
    pub len: u64,
    pub may_have_holes: bool,
    pub links: u64,
    /// The major and minor number of a device.
    pub device: (u32, u32),
}
