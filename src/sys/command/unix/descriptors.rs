//! The descriptors that this process was given, and waiting on them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};

use super::ffi;

fn check_open_at_start(descriptor: i32) -> io::Result<()> {
    match ffi::was_closed_at_start(descriptor) {
        true => Err(io::Error::from_raw_os_error(libc::EBADF)),
        false => Ok(()),
    }
}

/// Standard input, without the buffer that would keep copies of secrets.
pub(crate) fn stdin() -> io::Result<File> {
    check_open_at_start(0)?;
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

pub(crate) fn stdout() -> io::Result<File> {
    check_open_at_start(1)?;
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

pub(crate) fn stderr() -> io::Result<File> {
    io::stderr().as_fd().try_clone_to_owned().map(File::from)
}

pub(crate) fn child_output(pipe: std::process::ChildStdout) -> File {
    OwnedFd::from(pipe).into()
}

/// A copy of a descriptor that the parent process passed in.
pub(crate) fn inherited(descriptor: i32) -> io::Result<File> {
    check_open_at_start(descriptor)?;
    // One that closes on exec cannot have been inherited: it is a file that this process opened.
    if ffi::descriptor_flags(descriptor)? & libc::FD_CLOEXEC != 0 {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    ffi::duplicate(descriptor).map(File::from)
}

/// The descriptor that `path` names, if it is one like /dev/stdout or /dev/fd/3.
pub(crate) fn descriptor_named(path: &Path) -> Option<i32> {
    let name = path.file_name()?.to_str()?;
    let standard = ["stdin", "stdout", "stderr"].iter().position(|standard| *standard == name);
    let (descriptor, homes) = match standard {
        Some(descriptor) => (descriptor as i32, &["/dev"][..]),
        None => (name.parse().ok()?, &["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"][..]),
    };
    let resolved = |folder: &Path| fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
    let folder = resolved(&Path::new(".").join(path.parent()?));
    homes.iter().any(|home| resolved(Path::new(home)) == folder).then_some(descriptor)
}

/// Reads from a pipe, but fails with `WouldBlock` rather than wait.
pub(crate) fn read_now(mut pipe: &File, buffer: &mut [u8]) -> io::Result<usize> {
    let flags = fcntl_getfl(pipe)?;
    // Other processes may share the flags, and must get them back.
    let _signals = ffi::BlockedSignals::on_this_thread();
    fcntl_setfl(pipe, flags | OFlags::NONBLOCK)?;
    let result = pipe.read(buffer);
    fcntl_setfl(pipe, flags)?;
    result
}

/// Waits up to `timeout` for a read to be possible. A failure is left for that read to report.
pub(crate) fn wait_readable(file: &File, timeout: Duration) -> bool {
    poll(file, PollFlags::IN, Timespec::try_from(timeout).ok())
}

pub(crate) fn wait_writable(file: &File) {
    poll(file, PollFlags::OUT, None);
}

fn poll(file: &File, events: PollFlags, timeout: Option<Timespec>) -> bool {
    rustix::event::poll(&mut [PollFd::new(file, events)], timeout.as_ref()) != Ok(0)
}
