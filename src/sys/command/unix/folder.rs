//! An open folder. Its calls take one name and follow no symlink, so they stay in that folder
//! whatever happens to the path that led there, and however long that path is.

// The types of `stat` and of modes differ between systems.
#![allow(clippy::unnecessary_cast)]

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, Stat, Timespec, Timestamps, Uid};

use super::files::retry_while_leased;
#[cfg(target_os = "linux")]
use crate::sys::command::linux;
use crate::sys::{Access, FileId, FileKind, Owner, Status, Time, is_unsupported};

const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

/// The default is the current folder, in which a name may be a whole path. There, files are created
/// unnamed, renamed and removed by the standard library: unlike rustix it calls libc, which is
/// where tests/cli/faults.c makes those calls fail.
#[derive(Default)]
pub(crate) struct Folder(Option<File>);

impl Folder {
    /// Unlike the other calls, this one follows symlinks.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(Some(fs::open(path, READ | OFlags::DIRECTORY, Mode::empty())?.into())))
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_ref().map_or(fs::CWD, File::as_fd)
    }

    fn open_with(&self, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<File> {
        let mode = Mode::from_raw_mode(mode as _);
        Ok(fs::openat(self.descriptor(), name, flags | OFlags::NOFOLLOW, mode)?.into())
    }

    pub fn open_folder(&self, name: &OsStr) -> io::Result<Self> {
        Ok(Self(Some(self.open_with(name, READ | OFlags::DIRECTORY, 0)?)))
    }

    /// It does not wait if a FIFO has taken the name.
    pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
        retry_while_leased(|| self.open_with(name, READ | OFlags::NONBLOCK | OFlags::NOCTTY, 0))
    }

    /// Gives `work` the folder itself, as a file.
    pub fn with_file<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        work(self.0.as_ref().ok_or(io::ErrorKind::InvalidInput)?)
    }

    pub fn own_status(&self) -> io::Result<Status> {
        self.with_file(status_of)
    }

    pub fn status(&self, name: &OsStr) -> io::Result<Status> {
        Ok(status(&fs::statat(self.descriptor(), name, AtFlags::SYMLINK_NOFOLLOW)?))
    }

    pub fn entries(&self) -> io::Result<Entries> {
        Ok(Entries(fs::Dir::read_from(self.descriptor())?))
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<Vec<u8>> {
        Ok(fs::readlinkat(self.descriptor(), name, Vec::new())?.into_bytes())
    }

    pub fn make_folder(&self, name: &OsStr, access: Access) -> io::Result<()> {
        let mode = if access == Access::Owner { 0o700 } else { 0o777 };
        Ok(fs::mkdirat(self.descriptor(), name, Mode::from_raw_mode(mode))?)
    }

    /// Opens the folder `name` and locks it. The error is `WouldBlock` if it is locked already.
    pub fn lock_folder(&self, name: &OsStr) -> io::Result<File> {
        let folder = self.open_with(name, READ | OFlags::DIRECTORY, 0)?;
        folder.try_lock()?;
        Ok(folder)
    }

    pub fn remove_folder(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(self.descriptor(), name, AtFlags::REMOVEDIR)?)
    }

    pub fn make_file(&self, name: &OsStr, access: Access) -> io::Result<File> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        self.open_with(name, flags, access.file_mode())
    }

    pub fn make_symlink(&self, name: &OsStr, target: &[u8], _to_folder: bool) -> io::Result<()> {
        Ok(fs::symlinkat(target, self.descriptor(), name)?)
    }

    /// Unix has only one kind of symlink.
    pub fn correct_link_kind(&self, _name: &OsStr) -> io::Result<bool> {
        Ok(false)
    }

    pub fn make_hard_link(&self, name: &OsStr, from: &Self, original: &OsStr) -> io::Result<()> {
        Ok(fs::linkat(from.descriptor(), original, self.descriptor(), name, AtFlags::empty())?)
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        match &self.0 {
            Some(folder) => Ok(fs::unlinkat(folder, name, AtFlags::empty())?),
            None => std::fs::remove_file(name),
        }
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        match &self.0 {
            Some(folder) => Ok(fs::renameat(folder, from, folder, to)?),
            None => std::fs::rename(from, to),
        }
    }

    /// Renames unless `to` exists. Not every system or file system can.
    pub fn rename_exclusive(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        #[cfg(any(target_os = "linux", target_vendor = "apple"))]
        {
            let folder = self.descriptor();
            Ok(fs::renameat_with(folder, from, folder, to, fs::RenameFlags::NOREPLACE)?)
        }
        #[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
        {
            let _ = (from, to);
            Err(io::ErrorKind::Unsupported.into())
        }
    }

    pub fn set_link_owner(&self, name: &OsStr, owner: Owner) -> io::Result<()> {
        let (user, group) = ids(owner);
        Ok(fs::chownat(self.descriptor(), name, user, group, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub fn set_link_time(&self, name: &OsStr, time: Time) -> io::Result<()> {
        Ok(fs::utimensat(self.descriptor(), name, &timestamps(time), AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.with_file(super::sync_if_possible)
    }
}

#[cfg(target_os = "linux")]
impl Folder {
    /// A file that has no name, and so vanishes however the process ends. It can later get the name
    /// `beside`, or another one in the same folder.
    pub fn make_unnamed(&self, beside: &OsStr, access: Access) -> Option<File> {
        if self.0.is_none() {
            let above = Path::new(beside).parent().filter(|above| !above.as_os_str().is_empty());
            return linux::create_unnamed(above.unwrap_or(Path::new(".")), access);
        }
        let flags = OFlags::WRONLY | OFlags::TMPFILE | OFlags::CLOEXEC;
        self.open_with(OsStr::new("."), flags, access.file_mode()).ok().filter(linux::can_be_named)
    }

    /// Names such a file. It fails if the name is taken.
    pub fn name_unnamed(&self, name: &OsStr, file: &File) -> io::Result<()> {
        let folder = self.descriptor();
        Ok(match fs::linkat(file, "", folder, name, AtFlags::EMPTY_PATH) {
            // Before Linux 6.10, only root may take that quicker way.
            Err(rustix::io::Errno::NOENT) => {
                let path = linux::proc_path(file);
                fs::linkat(fs::CWD, path, folder, name, AtFlags::SYMLINK_FOLLOW)
            }
            linked => linked,
        }?)
    }

    pub fn make_fifo(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::mkfifoat(self.descriptor(), name, Mode::from_raw_mode(0o600))?)
    }
}

#[cfg(not(target_os = "linux"))]
impl Folder {
    pub fn make_unnamed(&self, _beside: &OsStr, _access: Access) -> Option<File> {
        None
    }

    pub fn name_unnamed(&self, _name: &OsStr, _file: &File) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn make_fifo(&self, _name: &OsStr) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "a FIFO is restored only on Linux"))
    }
}

/// The names in a folder, each with its kind if the listing tells that.
pub(crate) struct Entries(fs::Dir);

impl Iterator for Entries {
    type Item = io::Result<(OsString, Option<FileKind>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_dots = |entry: &fs::DirEntry| matches!(entry.file_name().to_bytes(), b"." | b"..");
        Some(match self.0.find(|entry| !entry.as_ref().is_ok_and(is_dots))? {
            Ok(entry) => {
                let name = OsString::from_vec(entry.file_name().to_bytes().to_vec());
                Ok((name, kind(entry.file_type())))
            }
            Err(error) => Err(error.into()),
        })
    }
}

fn kind(file_type: FileType) -> Option<FileKind> {
    Some(match file_type {
        FileType::RegularFile => FileKind::File,
        FileType::Directory => FileKind::Folder,
        FileType::Symlink => FileKind::Symlink,
        FileType::Fifo => FileKind::Fifo,
        FileType::Socket => FileKind::Socket,
        FileType::CharacterDevice => FileKind::CharacterDevice,
        FileType::BlockDevice => FileKind::BlockDevice,
        FileType::Unknown => return None,
    })
}

fn status(stat: &Stat) -> Status {
    Status {
        kind: kind(FileType::from_raw_mode(stat.st_mode as _)).unwrap_or(FileKind::Socket),
        id: Some(FileId::Inode { device: stat.st_dev as u64, number: stat.st_ino as u64 }),
        system: stat.st_dev as u64,
        mode: stat.st_mode as u32 & 0o7777,
        owner: Owner { user: stat.st_uid, group: stat.st_gid },
        modified: Time { seconds: stat.st_mtime as i64, nanos: stat.st_mtime_nsec as u32 },
        changed: Time { seconds: stat.st_ctime as i64, nanos: stat.st_ctime_nsec as u32 },
        len: stat.st_size as u64,
        allocated_len: (stat.st_blocks as u64).saturating_mul(512),
        is_folder_link: false,
        links: stat.st_nlink as u64,
        device: (fs::major(stat.st_rdev as _), fs::minor(stat.st_rdev as _)),
    }
}

pub(crate) fn status_of(file: &File) -> io::Result<Status> {
    Ok(status(&fs::fstat(file)?))
}

/// The name that these bytes of an archive stand for.
pub(crate) fn name_from(bytes: &[u8]) -> io::Result<&OsStr> {
    Ok(OsStr::from_bytes(bytes))
}

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Lets this process use what it makes, whatever its umask was.
pub(crate) fn unmask_owner() {
    let others = Mode::RWXG | Mode::RWXO;
    rustix::process::umask(rustix::process::umask(others) & others);
}

/// To the system, the highest number means no change.
fn ids(Owner { user, group }: Owner) -> (Option<Uid>, Option<Gid>) {
    let is_real = |id: &u32| *id != u32::MAX;
    (Some(user).filter(is_real).map(Uid::from_raw), Some(group).filter(is_real).map(Gid::from_raw))
}

fn timestamps(Time { seconds, nanos }: Time) -> Timestamps {
    Timestamps {
        // FUSE's exFAT ignores a call that gives only one of the two.
        last_access: Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW },
        last_modification: Timespec { tv_sec: seconds, tv_nsec: nanos as _ },
    }
}

pub(crate) fn set_owner(file: &File, owner: Owner) -> io::Result<()> {
    let (user, group) = ids(owner);
    Ok(fs::fchown(file, user, group)?)
}

/// Says whether the file now has this group. Only root and the group's members can give it.
pub(crate) fn give_group(file: &File, group: u32) -> bool {
    let has_it = || status_of(file).is_ok_and(|status| status.owner.group == group);
    has_it() || set_owner(file, Owner { user: u32::MAX, group }).is_ok() && has_it()
}

/// Syncs a file whose folder will be synced after it. On macOS only that second sync needs to flush
/// the drive's cache, which is the slow part.
pub(crate) fn sync_before_folder(file: &File) -> io::Result<()> {
    if cfg!(target_vendor = "apple") {
        return match fs::fsync(file).map_err(io::Error::from) {
            Err(error) if is_unsupported(&error) => Ok(()),
            synced => synced,
        };
    }
    super::sync_if_possible(file)
}

pub(crate) fn set_exact_mode(file: &File, mode: u32) -> io::Result<()> {
    Ok(fs::fchmod(file, Mode::from_raw_mode(mode as _))?)
}

pub(crate) fn set_time(file: &File, time: Time) -> io::Result<()> {
    Ok(fs::futimens(file, &timestamps(time))?)
}
