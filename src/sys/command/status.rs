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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
    /// When the file or its metadata last changed. No program can set this time back.
    pub changed: Time,
    pub len: u64,
    /// The room that it takes on the disk.
    pub allocated_len: u64,
    /// Whether it is a symlink that Windows has marked as leading to a folder.
    pub is_folder_link: bool,
    pub links: u64,
    /// The major and minor number of a device.
    pub device: (u32, u32),
}

impl Status {
    pub fn may_have_holes(&self) -> bool {
        self.allocated_len / 512 < self.len / 512
    }
}
