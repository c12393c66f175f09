//! Safe wrappers for the Unix calls that neither the standard library nor rustix makes safe.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub(super) fn close(descriptor: OwnedFd) -> io::Result<()> {
    // SAFETY: the descriptor is owned, and nothing uses it afterwards.
    checked(unsafe { libc::close(descriptor.into_raw_fd()) }).map(drop)
}

pub(super) fn descriptor_flags(descriptor: i32) -> io::Result<i32> {
    // SAFETY: `fcntl` takes any number, and this command touches no memory.
    checked(unsafe { libc::fcntl(descriptor, libc::F_GETFD) })
}

pub(super) fn duplicate(descriptor: i32) -> io::Result<OwnedFd> {
    // SAFETY: `fcntl` takes any number, and this command touches no memory.
    let copy = checked(unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) })?;
    // SAFETY: `copy` was just made, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(copy) })
}

/// Takes a read lease and gives it back. That fails with `EAGAIN` if the file has a writer.
#[cfg(target_os = "linux")]
pub(crate) fn try_read_lease(file: &File) -> io::Result<()> {
    const F_SETSIG: i32 = 10;
    // SAFETY: these commands take an integer, and touch no memory.
    let set =
        |command, value: i32| checked(unsafe { libc::fcntl(file.as_raw_fd(), command, value) });
    // A writer that comes meanwhile raises a signal. SIGIO would be fatal, and SIGURG is ignored.
    set(F_SETSIG, libc::SIGURG)?;
    set(libc::F_SETLEASE, libc::F_RDLCK)?;
    set(libc::F_SETLEASE, libc::F_UNLCK).map(drop)
}

/// Syncs the whole file system that holds `file`. rustix has this call too, but makes it without
/// libc, where tests/cli/faults.c could not make it fail.
#[cfg(target_os = "linux")]
pub(crate) fn sync_system_of(file: &File) -> io::Result<()> {
    // SAFETY: the call takes a descriptor, and touches no memory.
    checked(unsafe { libc::syncfs(file.as_raw_fd()) }).map(drop)
}

/// Reports any failure to write this file's data out, which a sync of its file system may not.
#[cfg(target_os = "linux")]
pub(crate) fn wait_until_written(file: &File) -> io::Result<()> {
    let flags = libc::SYNC_FILE_RANGE_WRITE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    // SAFETY: the call takes a descriptor and numbers, and touches no memory.
    checked(unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) }).map(drop)
}

static CLOSED_AT_START: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// Rust's runtime reopens a closed stdin or stdout on /dev/null, where a backup would vanish with
/// no error. This runs before it does.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the section holds C functions to call before `main`, and this one needs no runtime.
#[unsafe(link_section = ".init_array")]
static NOTE_CLOSED: extern "C" fn() = {
    extern "C" fn note_closed() {
        for (descriptor, closed) in (0..).zip(&CLOSED_AT_START) {
            closed.store(descriptor_flags(descriptor).is_err(), Ordering::Relaxed);
        }
    }
    note_closed
};

pub(super) fn was_closed_at_start(descriptor: i32) -> bool {
    CLOSED_AT_START.get(descriptor as usize).is_some_and(|closed| closed.load(Ordering::Relaxed))
}

/// rustix would ask with `TCGETS2`, which QEMU's user mode lacks.
pub(super) fn terminal_settings(terminal: &File) -> io::Result<libc::termios> {
    let mut settings = MaybeUninit::<libc::termios>::zeroed();
    // SAFETY: `settings` is valid for writes and, being zeroed integers, initialized either way.
    unsafe {
        checked(libc::tcgetattr(terminal.as_raw_fd(), settings.as_mut_ptr()))?;
        Ok(settings.assume_init())
    }
}

pub(super) fn set_terminal(terminal: &File, settings: &libc::termios) -> io::Result<()> {
    // SAFETY: the call only reads `settings`.
    checked(unsafe { libc::tcsetattr(terminal.as_raw_fd(), libc::TCSANOW, settings) }).map(drop)
}

pub(super) fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this only writes the current one to `action`, which is valid
    // for writes and, being zeroed, initialized either way.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Holds signals back from this thread until it is dropped.
pub(crate) struct BlockedSignals {
    mask_before: MaybeUninit<libc::sigset_t>,
}

impl BlockedSignals {
    pub fn on_this_thread() -> Self {
        let [mut all, mut mask_before] = [MaybeUninit::<libc::sigset_t>::zeroed(); 2];
        // SAFETY: both sets are valid for writes, and `all` is filled before it is read.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), mask_before.as_mut_ptr());
        }
        Self { mask_before }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        let mask = self.mask_before.as_ptr();
        // SAFETY: the mask was filled when the signals were blocked, and the call only reads it.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, std::ptr::null_mut()) };
    }
}
