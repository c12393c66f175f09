//! The handles that this process was given, and waiting on them.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use windows_sys::Win32::Storage::FileSystem::FILE_TYPE_PIPE;

use super::ffi;

/// A busy pipe holds as little as 4 KiB, and fills again far sooner than any sleep ends.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);

/// Standard input, without the buffer that would keep copies of secrets.
pub(crate) fn stdin() -> io::Result<File> {
    io::stdin().as_handle().try_clone_to_owned().map(File::from)
}

pub(crate) fn stdout() -> io::Result<File> {
    io::stdout().as_handle().try_clone_to_owned().map(File::from)
}

pub(crate) fn stderr() -> io::Result<File> {
    io::stderr().as_handle().try_clone_to_owned().map(File::from)
}

pub(crate) fn child_output(pipe: std::process::ChildStdout) -> File {
    OwnedHandle::from(pipe).into()
}

pub(crate) fn inherited(descriptor: i32) -> io::Result<File> {
    match descriptor {
        0 => stdin(),
        _ => Err(io::Error::new(io::ErrorKind::Unsupported, "Windows passes on only descriptor 0")),
    }
}

pub(crate) fn descriptor_named(_path: &Path) -> Option<i32> {
    None
}

/// Waits up to `timeout` for a read to be possible. A failure is left for that read to report.
///
/// Windows cannot wait on a pipe that it did not open for that, so this asks again and again.
pub(crate) fn wait_readable(file: &File, timeout: Duration) -> bool {
    let start = Instant::now();
    while ffi::file_type(file) == FILE_TYPE_PIPE && matches!(ffi::bytes_in_pipe(file), Ok(0)) {
        match start.elapsed() {
            waited if waited >= timeout => return false,
            waited if waited < SHORTEST_SLEEP => thread::yield_now(),
            waited => thread::sleep(waited / 4),
        }
    }
    true
}

pub(crate) fn wait_writable(_file: &File) {}

pub(crate) fn read_now(_pipe: &File, _buffer: &mut [u8]) -> io::Result<usize> {
    Err(io::ErrorKind::WouldBlock.into())
}
