//! A folder, by its path. Its calls take one name, and look for a symlink or a junction before they
//! pass through it. Windows has no modes, numbered owners or extended attributes to keep.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_READ_ATTRIBUTES,
    FILE_WRITE_ATTRIBUTES,
};

use super::files::{is_one_of, retry_while_in_use};
use crate::sys::{self, Access, FileId, FileKind, Metadata, Owner, Status, Time};

/// The default is the current folder, in which a name may be a whole path.
#[derive(Default)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    /// Follows symlinks.
    pub fn open(path: &Path) -> io::Result<Self> {
        match sys::metadata(path)?.is_dir() {
            true => Ok(Self(path.to_owned())),
            false => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    pub fn open_folder(&self, name: &OsStr) -> io::Result<Self> {
        match self.status(name)?.kind {
            FileKind::Folder => Ok(Self(self.0.join(name))),
            _ => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
        File::open(self.0.join(name))
    }

    /// Gives `work` the folder itself, as a file.
    pub fn with_file<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        let path = &self.0;
        work(
            &open_attributes(path, FILE_WRITE_ATTRIBUTES, 0)
                .or_else(|_| open_attributes(path, 0, 0))?,
        )
    }

    pub fn own_status(&self) -> io::Result<Status> {
        Ok(status(&sys::metadata(&self.0)?))
    }

    pub fn status(&self, name: &OsStr) -> io::Result<Status> {
        Ok(status(&sys::symlink_metadata(self.0.join(name))?))
    }

    pub fn entries(&self) -> io::Result<Entries> {
        fs::read_dir(&self.0).map(Entries)
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<Vec<u8>> {
        Ok(fs::read_link(self.0.join(name))?.to_string_lossy().replace('\\', "/").into_bytes())
    }

    pub fn make_folder(&self, name: &OsStr, _access: Access) -> io::Result<()> {
        fs::create_dir(self.0.join(name))
    }

    /// Opens the folder `name` so that nobody else can open it for reading, which serves as a lock.
    /// The error is `WouldBlock` if it is locked already.
    pub fn lock_folder(&self, name: &OsStr) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).share_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
        options.open(self.0.join(name)).map_err(|error| {
            match is_one_of(&error, &[ERROR_SHARING_VIOLATION]) {
                true => io::ErrorKind::WouldBlock.into(),
                false => error,
            }
        })
    }

    pub fn remove_folder(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_dir(self.0.join(name))
    }

    pub fn make_file(&self, name: &OsStr, access: Access) -> io::Result<File> {
        sys::new_file_options(access).create_new(true).open(self.0.join(name))
    }

    pub fn make_unnamed(&self, _beside: &OsStr, _access: Access) -> Option<File> {
        None
    }

    pub fn name_unnamed(&self, _name: &OsStr, _file: &File) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn make_fifo(&self, _name: &OsStr) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "a FIFO is restored only on Linux"))
    }

    /// Windows has one kind of symlink for files and another for folders, and the wrong kind leads
    /// nowhere. Unless `to_folder` is set, the kind is that of the target, if that is there.
    pub fn make_symlink(&self, name: &OsStr, target: &[u8], to_folder: bool) -> io::Result<()> {
        let target = PathBuf::from(text(target)?.replace('/', "\\"));
        match to_folder || self.has_folder_at(&target) {
            true => symlink_dir(target, self.0.join(name)),
            false => symlink_file(target, self.0.join(name)),
        }
    }

    /// Replaces a symlink for a file with one for a folder, if its target has turned out to be a
    /// folder. Says whether it did.
    pub fn correct_link_kind(&self, name: &OsStr) -> io::Result<bool> {
        let path = self.0.join(name);
        if !path.symlink_metadata().is_ok_and(|it| it.file_type().is_symlink_file()) {
            return Ok(false);
        }
        let target = fs::read_link(&path)?;
        if !self.has_folder_at(&target) {
            return Ok(false);
        }
        self.remove(name)?;
        symlink_dir(target, path).map(|()| true)
    }

    /// Whether the target of a symlink in this folder is a folder, or a symlink for one.
    fn has_folder_at(&self, target: &Path) -> bool {
        // A look at a target on another host would log in there.
        let is_local = !target.has_root() && !target.to_string_lossy().contains(':');
        let is_folder = |it: fs::Metadata| it.is_dir() || it.file_type().is_symlink_dir();
        is_local && self.0.join(target).symlink_metadata().is_ok_and(is_folder)
    }

    pub fn make_hard_link(&self, name: &OsStr, from: &Self, original: &OsStr) -> io::Result<()> {
        fs::hard_link(from.0.join(original), self.0.join(name))
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        let path = self.0.join(name);
        match path.symlink_metadata().is_ok_and(|it| it.file_type().is_symlink_dir()) {
            true => retry_while_in_use(|| fs::remove_dir(&path)),
            false => retry_while_in_use(|| fs::remove_file(&path)),
        }
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        retry_while_in_use(|| fs::rename(self.0.join(from), self.0.join(to)))
    }

    /// The caller's other means go through the standard library, which can take long paths.
    pub fn rename_exclusive(&self, _from: &OsStr, _to: &OsStr) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn set_link_owner(&self, _name: &OsStr, _owner: Owner) -> io::Result<()> {
        Ok(())
    }

    pub fn set_link_time(&self, name: &OsStr, time: Time) -> io::Result<()> {
        let path = self.0.join(name);
        set_time(
            &open_attributes(&path, FILE_WRITE_ATTRIBUTES, FILE_FLAG_OPEN_REPARSE_POINT)?,
            time,
        )
    }

    pub fn sync(&self) -> io::Result<()> {
        sys::sync_folder(&self.0)
    }
}

fn open_attributes(path: &Path, rights: u32, flags: u32) -> io::Result<File> {
    (File::options().access_mode(FILE_READ_ATTRIBUTES | rights))
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | flags)
        .open(path)
}

/// The names in a folder, each with its kind if the listing tells that.
pub(crate) struct Entries(fs::ReadDir);

impl Iterator for Entries {
    type Item = io::Result<(OsString, Option<FileKind>)>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.map(|entry| {
            let is_file = entry.file_type().is_ok_and(|kind| kind.is_file());
            (entry.file_name(), is_file.then_some(FileKind::File))
        }))
    }
}

fn status(metadata: &Metadata) -> Status {
    let (kind, mode) = match metadata {
        _ if metadata.is_symlink() => (FileKind::Symlink, 0o777),
        _ if metadata.is_dir() => (FileKind::Folder, 0o755),
        _ if metadata.is_file() => (FileKind::File, 0o644),
        _ => (FileKind::Socket, 0),
    };
    Status {
        kind,
        id: FileId::of(metadata),
        system: 0,
        mode,
        owner: Owner::default(),
        modified: time_from(metadata.modified().unwrap_or(UNIX_EPOCH)),
        changed: time_from(sys::changed_at(metadata).unwrap_or(UNIX_EPOCH)),
        len: metadata.len(),
        allocated_len: metadata.len(),
        is_folder_link: metadata.is_folder_link(),
        links: sys::link_count(metadata),
        device: (0, 0),
    }
}

fn time_from(time: SystemTime) -> Time {
    const SECOND: i128 = 1_000_000_000;
    let nanos = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    };
    Time { seconds: nanos.div_euclid(SECOND) as i64, nanos: nanos.rem_euclid(SECOND) as u32 }
}

pub(crate) fn status_of(file: &File) -> io::Result<Status> {
    Ok(status(&sys::metadata_of(file)?))
}

fn text(bytes: &[u8]) -> io::Result<&str> {
    str::from_utf8(bytes).map_err(|_| impossible_name())
}

fn impossible_name() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidFilename, "Windows cannot have a file of this name")
}

/// The name that these bytes of an archive stand for. It is never a path, a stream or a device.
pub(crate) fn name_from(bytes: &[u8]) -> io::Result<&OsStr> {
    let name = text(bytes)?;
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_device = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str())
        || port.is_some_and(|port| port.chars().count() == 1 && port.starts_with(char::is_numeric));
    let is_reserved = |character: char| character < ' ' || r#"\/:*?"<>|"#.contains(character);
    match is_device || name.contains(is_reserved) || name.ends_with(['.', ' ']) {
        true => Err(impossible_name()),
        false => Ok(OsStr::new(name)),
    }
}

pub(crate) fn is_root() -> bool {
    false
}

pub(crate) fn unmask_owner() {}

pub(crate) fn set_owner(_file: &File, _owner: Owner) -> io::Result<()> {
    Ok(())
}

pub(crate) fn give_group(_file: &File, _group: u32) -> bool {
    true
}

pub(crate) fn sync_before_folder(file: &File) -> io::Result<()> {
    sys::sync_if_possible(file)
}

pub(crate) fn set_exact_mode(_file: &File, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub(crate) fn set_time(file: &File, Time { seconds, nanos }: Time) -> io::Result<()> {
    let whole = Duration::from_secs(seconds.unsigned_abs());
    let time =
        if seconds < 0 { UNIX_EPOCH.checked_sub(whole) } else { UNIX_EPOCH.checked_add(whole) };
    let time = time.and_then(|time| time.checked_add(Duration::from_nanos(nanos.into())));
    file.set_modified(time.ok_or(io::ErrorKind::InvalidInput)?)
}

pub(crate) fn xattr_names(_file: &File) -> io::Result<Vec<OsString>> {
    Ok(Vec::new())
}

pub(crate) fn xattr(_file: &File, _name: &OsStr) -> io::Result<Option<Vec<u8>>> {
    Ok(None)
}

pub(crate) fn set_xattr(_file: &File, _name: &[u8], _value: &[u8]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn remove_xattr(_file: &File, _name: &OsStr) -> io::Result<()> {
    Ok(())
}
