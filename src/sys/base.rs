//! The few system calls that the library needs and the standard library lacks, or spells
//! differently on each system.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::sync::LazyLock;

pub(crate) const HUGE_PAGE_LEN: usize = 2 << 20;

/// The cores that this process may use, which is how many threads work by default. The system is
/// asked only once.
pub fn available_cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// A disk's metadata has no length, so it is asked where its end is.
pub(crate) fn file_size(mut file: &File) -> io::Result<u64> {
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok(metadata.len()) } else { file.seek(SeekFrom::End(0)) }
}

pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
}

#[cfg(unix)]
pub(crate) fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
pub(crate) fn write_all_at(mut file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    io::Write::write_all(&mut file, bytes)
}

/// macOS cannot flush a network drive's cache, but a plain `fsync` still reaches the server.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        #[cfg(unix)]
        Err(error) if is_unsupported(&error) => Ok(rustix::fs::fsync(file)?),
        result => result,
    }
}

/// Whether a call failed because this kind of file, or its file system, does not have it.
#[cfg(unix)]
pub(crate) fn is_unsupported(error: &io::Error) -> bool {
    let codes = [libc::EINVAL, libc::ENOSYS, libc::ENOTSUP, libc::EOPNOTSUPP, libc::ENOTTY];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// Whether a read met a bad sector, or a block whose checksum the file system rejects.
pub(crate) fn is_media_error(error: &io::Error) -> bool {
    // Only the page cache makes EIO of the last two. A direct read gets the disk's own verdict.
    #[cfg(target_os = "linux")]
    const CODES: [i32; 4] = [libc::EIO, libc::EBADMSG, libc::ENODATA, libc::EILSEQ];
    #[cfg(all(unix, not(target_os = "linux")))]
    const CODES: [i32; 2] = [libc::EIO, libc::EBADMSG];
    // ERROR_CRC and ERROR_IO_DEVICE.
    #[cfg(windows)]
    const CODES: [i32; 2] = [23, 1117];
    error.raw_os_error().is_some_and(|code| CODES.contains(&code))
}

/// Argon2 jumps all over its memory, so small pages would have it wait on the TLB.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn prefer_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE_LEN;
    let len = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE_LEN * HUGE_PAGE_LEN;
    if len > 0 {
        // SAFETY: the range lies within `memory`, and this advice does not change its contents.
        unsafe { libc::madvise(start.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn prefer_huge_pages<T>(_memory: &mut [MaybeUninit<T>]) {}
