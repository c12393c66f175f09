//! Safe wrappers for the Windows calls that the standard library lacks.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Storage::FileSystem::GetFileType;
use windows_sys::Win32::System::Console::{
    GetConsoleMode, ReadConsoleW, SetConsoleCtrlHandler, SetConsoleMode,
};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::core::BOOL;

fn checked(result: BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(super) fn file_type(file: &File) -> u32 {
    // SAFETY: the handle is open, and the call touches no memory.
    unsafe { GetFileType(file.as_raw_handle()) }
}

pub(super) fn bytes_in_pipe(pipe: &File) -> io::Result<u32> {
    let mut count = 0;
    // SAFETY: the handle is open, `count` is valid for writes, and the other pointers may be null.
    checked(unsafe {
        PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut())
    })?;
    Ok(count)
}

pub(super) fn console_mode(console: &File) -> io::Result<u32> {
    let mut mode = 0;
    // SAFETY: the handle is open, and `mode` is valid for writes.
    checked(unsafe { GetConsoleMode(console.as_raw_handle(), &mut mode) })?;
    Ok(mode)
}

pub(super) fn set_console_mode(console: &File, mode: u32) -> io::Result<()> {
    // SAFETY: the handle is open, and the call touches no memory.
    checked(unsafe { SetConsoleMode(console.as_raw_handle(), mode) })
}

/// One unit of UTF-16, unless the console has no more.
pub(super) fn read_console(console: &File) -> io::Result<Option<u16>> {
    let (mut unit, mut count) = (0_u16, 0);
    // SAFETY: the handle is open, and there is room for the one unit and for the count.
    checked(unsafe {
        ReadConsoleW(console.as_raw_handle(), (&raw mut unit).cast(), 1, &mut count, null())
    })?;
    Ok((count == 1).then_some(unit))
}

/// Has `handler` run, on a thread of its own, at Ctrl-C or Ctrl-Break or when the console closes.
pub(super) fn on_console_event(handler: extern "system" fn(u32) -> BOOL) -> io::Result<()> {
    // SAFETY: the handler is a safe function of the right signature, and lives as long as the process.
    checked(unsafe { SetConsoleCtrlHandler(Some(handler), 1) })
}
