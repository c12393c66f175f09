//! The descriptors that this process was given, and waiting on them.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::cli::sys::ffi;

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
    match path.to_str()? {
        "/dev/stdout" => Some(1),
        "/dev/stderr" => Some(2),
        path => path.strip_prefix("/dev/fd/").or(path.strip_prefix("/proc/self/fd/"))?.parse().ok(),
    }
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
