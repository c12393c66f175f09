//! A file to time a disk with, which goes around the page cache and never outlives the process.

use std::fs::File;
use std::io;
use std::path::Path;

pub(crate) struct Scratch {
    pub file: File,
    /// Whether it uses direct I/O. If so, buffers, offsets and lengths must be multiples of [`Self::ALIGN`].
    pub is_direct: bool,
}

impl Scratch {
    pub const ALIGN: usize = 4096;
}

#[cfg(unix)]
impl Scratch {
    /// Call it before any thread starts: without unnamed files it has a name for a moment, and
    /// another thread could take a signal just then.
    pub fn create(folder: &Path) -> io::Result<Self> {
        let file = match super::create_unnamed(folder, super::Access::Owner) {
            Some(file) => file,
            None => super::cleanup::atomically(|_| create_and_unlink(folder))?,
        };
        Ok(Self { is_direct: set_direct(&file, true).is_ok(), file })
    }

    /// For file systems that take the flag, and then refuse the requests.
    pub fn stop_direct(&mut self) -> io::Result<()> {
        self.is_direct = false;
        set_direct(&self.file, false)
    }

    /// Some file systems do not know their size, and say that it is 0.
    pub fn free_space(&self) -> Option<u64> {
        let system = rustix::fs::fstatvfs(&self.file).ok().filter(|system| system.f_blocks > 0)?;
        Some(system.f_bavail.saturating_mul(system.f_frsize))
    }

    /// Drops what has been synced from the page cache.
    pub fn evict(&self) {
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&self.file, 0, None, rustix::fs::Advice::DontNeed);
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(&self.file, bytes, offset)
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, offset)
    }
}

/// A cloud mount with no cache cannot read what it writes, and stores a file when it is closed, even
/// an unlinked one. So that is found out first, while there is still a name to remove afterwards.
#[cfg(unix)]
fn create_and_unlink(folder: &Path) -> io::Result<File> {
    use std::os::unix::fs::FileExt;

    let (file, name) =
        tempfile::Builder::new().prefix(".aegisx-").tempfile_in(folder)?.into_parts();
    let checked = file.write_all_at(&[0], 0).and_then(|()| file.read_exact_at(&mut [0], 0));
    let file = checked.map(|()| file);
    name.close().and(file)
}

#[cfg(target_os = "linux")]
fn set_direct(file: &File, direct: bool) -> io::Result<()> {
    super::set_direct(file, direct).then_some(()).ok_or(io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "macos")]
fn set_direct(file: &File, direct: bool) -> io::Result<()> {
    Ok(rustix::fs::fcntl_nocache(file, direct)?)
}

#[cfg(all(unix, not(any(target_os = "linux", target_os = "macos"))))]
fn set_direct(_file: &File, _direct: bool) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(windows)]
impl Scratch {
    pub fn create(folder: &Path) -> io::Result<Self> {
        use std::os::windows::fs::OpenOptionsExt;
        use windows_sys::Win32::Storage::FileSystem::{
            FILE_FLAG_DELETE_ON_CLOSE, FILE_FLAG_NO_BUFFERING,
        };

        let mut options = super::new_file_options(super::Access::Owner);
        options.create_new(true).custom_flags(FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_NO_BUFFERING);
        let named = tempfile::Builder::new()
            .prefix(".aegisx-")
            .disable_cleanup(true)
            .make_in(folder, |name| options.open(name))?;
        Ok(Self { file: named.into_file(), is_direct: true })
    }

    pub fn stop_direct(&mut self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn free_space(&self) -> Option<u64> {
        None
    }

    pub fn evict(&self) {}

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let count = std::os::windows::fs::FileExt::seek_write(&self.file, bytes, offset)?;
        if count == bytes.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let count = std::os::windows::fs::FileExt::seek_read(&self.file, buffer, offset)?;
        if count == buffer.len() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}
