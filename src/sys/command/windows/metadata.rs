//! What a file is, and which. The standard library's `Metadata` will not do: it takes a pipe for a
//! regular file, and keeps a file's number and links to itself.

use std::fs::{self, File};
use std::io;
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf, Prefix};
use std::time::{Duration, SystemTime};

use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_NAME_NORMALIZED,
    FILE_NAME_OPENED, FILE_TYPE_DISK, VOLUME_NAME_NT,
};

use super::ffi;
use crate::sys::KeptByRename;

/// The default is that of a stream: a pipe, the console or NUL.
#[derive(Clone, Default)]
pub(crate) struct Metadata {
    stored: Option<fs::Metadata>,
    id: Option<FileId>,
    links: Option<u32>,
    changed: Option<i64>,
}

impl Metadata {
    pub fn is_file(&self) -> bool {
        self.stored.as_ref().is_some_and(fs::Metadata::is_file)
    }

    pub fn is_dir(&self) -> bool {
        self.stored.as_ref().is_some_and(fs::Metadata::is_dir)
    }

    pub fn is_symlink(&self) -> bool {
        self.stored.as_ref().is_some_and(fs::Metadata::is_symlink)
    }

    /// Whether it is a junction, or a symlink of the kind that leads to a folder.
    pub(super) fn is_folder_link(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.file_type().is_symlink_dir())
    }

    pub fn len(&self) -> u64 {
        self.stored.as_ref().map_or(0, fs::Metadata::len)
    }

    pub fn modified(&self) -> io::Result<SystemTime> {
        self.stored.as_ref().ok_or(io::ErrorKind::Unsupported)?.modified()
    }

    pub fn created(&self) -> io::Result<SystemTime> {
        self.stored.as_ref().ok_or(io::ErrorKind::Unsupported)?.created()
    }
}

pub(crate) fn metadata_of(file: &File) -> io::Result<Metadata> {
    if ffi::file_type(file) != FILE_TYPE_DISK {
        return Ok(Metadata::default());
    }
    Ok(Metadata {
        stored: Some(file.metadata()?),
        id: FileId::by_number(file).or_else(|| FileId::by_path(file)),
        links: ffi::link_count(file).ok(),
        changed: ffi::change_time(file).ok(),
    })
}

pub(crate) fn metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    metadata_at(path.as_ref(), 0, |path| fs::metadata(path))
}

pub(crate) fn symlink_metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    metadata_at(path.as_ref(), FILE_FLAG_OPEN_REPARSE_POINT, |path| fs::symlink_metadata(path))
}

pub(crate) fn read_link(path: &Path) -> io::Result<PathBuf> {
    if is_stream(path)? { Err(io::ErrorKind::InvalidInput.into()) } else { fs::read_link(path) }
}

/// A file that cannot be opened may still be described by its folder, which `listed` falls back on.
fn metadata_at(
    path: &Path,
    flags: u32,
    listed: fn(&Path) -> io::Result<fs::Metadata>,
) -> io::Result<Metadata> {
    if is_stream(path)? {
        return Ok(Metadata::default());
    }
    let flags = flags | FILE_FLAG_BACKUP_SEMANTICS;
    match File::options().access_mode(0).custom_flags(flags).open(path) {
        Ok(file) => metadata_of(&file),
        Err(_) => Ok(Metadata { stored: Some(listed(path)?), ..Metadata::default() }),
    }
}

/// Goes by the name, since to open a named pipe, if only for a look, uses up its server.
fn is_stream(path: &Path) -> io::Result<bool> {
    // This turns NUL into \\.\NUL, by the rules of the Windows at hand.
    let Ok(absolute) = std::path::absolute(path) else { return Ok(false) };
    let Some(Component::Prefix(prefix)) = absolute.components().next() else { return Ok(false) };
    let Prefix::DeviceNS(device) = prefix.kind() else { return Ok(false) };
    let streams = ["NUL", "CON", "CONIN$", "CONOUT$", "PIPE"];
    match streams.iter().any(|stream| device.eq_ignore_ascii_case(stream)) {
        false if absolute.file_name().is_none() => Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "is a device, and on Windows only NUL, the console and pipes are supported",
        )),
        is_stream => Ok(is_stream),
    }
}

/// What makes two names the same file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileId {
    Number {
        volume: u64,
        number: [u8; 16],
    },
    /// FAT and many virtual drives have no numbers that last, and no hard links either.
    Path(Vec<u16>),
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Option<Self> {
        metadata.id.clone()
    }

    /// The number within its volume, or 0 if it has none.
    pub fn number(&self) -> u64 {
        match self {
            Self::Number { number, .. } => {
                let number = u128::from_le_bytes(*number);
                number as u64 ^ (number >> 64) as u64
            }
            Self::Path(_) => 0,
        }
    }

    fn by_number(file: &File) -> Option<Self> {
        let (volume, number) = ffi::file_number(file).ok()?;
        // A file system that has none says so with one of these.
        (number != [0; 16] && number != [0xff; 16]).then_some(Self::Number { volume, number })
    }

    /// The kernel's name for the volume exists even where `canonicalize` finds no drive letter.
    fn by_path(file: &File) -> Option<Self> {
        let path = ffi::final_path(file, VOLUME_NAME_NT | FILE_NAME_NORMALIZED)
            .or_else(|_| ffi::final_path(file, VOLUME_NAME_NT | FILE_NAME_OPENED));
        path.ok().map(Self::Path)
    }
}

pub(crate) fn kept_by_rename(file: &File) -> KeptByRename {
    KeptByRename { id: FileId::by_number(file).is_some(), birth: true }
}

pub(crate) fn is_disk(_metadata: &Metadata) -> bool {
    false
}

/// Whether it is a FIFO. The pipes of Windows have none of their quirks.
pub(crate) fn is_pipe(_metadata: &Metadata) -> bool {
    false
}

pub(crate) fn link_count(metadata: &Metadata) -> u64 {
    metadata.links.unwrap_or(1).into()
}

/// When the file or its attributes last changed, which setting the modification time leaves alone.
pub(crate) fn change_time(metadata: &Metadata) -> Option<i64> {
    metadata.changed
}

/// The part of the change time that is less than a second.
pub(crate) fn change_nanos(metadata: &Metadata) -> u64 {
    metadata.changed.unwrap_or(0).unsigned_abs() % 10_000_000 * 100
}

/// The same as a time. Windows counts in steps of 100 ns from the year 1601.
pub(crate) fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    const STEPS_UNTIL_1970: u64 = 116_444_736_000_000_000;
    let steps = u64::try_from(metadata.changed?).ok()?.checked_sub(STEPS_UNTIL_1970)?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(steps.checked_mul(100)?))
}

/// The serial number of the volume, where that numbers its files.
pub(crate) fn device_of(metadata: &Metadata) -> Option<u64> {
    match metadata.id {
        Some(FileId::Number { volume, .. }) => Some(volume),
        _ => None,
    }
}

pub(crate) fn inode_of(metadata: &Metadata) -> u64 {
    match metadata.id {
        Some(FileId::Number { number, .. }) => u128::from_le_bytes(number) as u64,
        _ => 0,
    }
}
