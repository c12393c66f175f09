//! How processes start and end: the shell, and Ctrl-C.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::core::BOOL;

use super::ffi;
pub(crate) use super::ffi::is_running;

pub(crate) fn shell(command: &OsStr) -> Command {
    // With /S, cmd drops exactly these quotes, and leaves the command's own alone. With /D it skips
    // the AutoRun commands of the registry, whose output would become part of a passphrase.
    let quoted = OsString::from_iter(["\"".as_ref(), command, "\"".as_ref()]);
    let mut shell = Command::new("cmd");
    shell.args(["/D", "/S", "/C"]).raw_arg(quoted);
    shell
}

/// Runs the shell command `command` with `file` as one more argument.
pub(crate) fn shell_with_file(command: &OsStr, file: &std::path::Path) -> Command {
    // cmd would expand a % in the name itself, but not in what a variable holds.
    let mut shell = shell(&OsString::from_iter([command, " \"%AEGISX_EDITED_FILE%\"".as_ref()]));
    shell.env("AEGISX_EDITED_FILE", file);
    shell
}

/// Whatever ends this process at the console reaches its children too.
pub(crate) fn terminate(_process: u32) {}

pub(crate) fn catch_every_termination() {}

/// An editor in a console reads Ctrl-C as a key, so it never becomes an event.
pub(crate) fn leave_keys_to_child() -> impl Sized {}

pub(crate) fn disable_core_dumps() {}

/// At Ctrl-C and its like, runs `clean_up`, and ends the process as Windows would have while it
/// still holds what `clean_up` returned.
pub(crate) fn on_termination<T: 'static>(clean_up: fn() -> T) -> io::Result<()> {
    static END: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
    extern "system" fn handler(_event: u32) -> BOOL {
        END.wait()();
        0
    }
    END.get_or_init(|| {
        Box::new(move || {
            let _held = clean_up();
            std::process::exit(STATUS_CONTROL_C_EXIT)
        })
    });
    ffi::on_console_event(handler)
}

/// Ctrl-C interrupts no thread, but starts a new one. So there is nothing to block.
pub(crate) struct BlockedSignals;

impl BlockedSignals {
    pub fn on_this_thread() -> Self {
        Self
    }
}

pub(crate) fn survive_file_size_limit() {}

pub(crate) fn die_by_closed_pipe() -> ! {
    std::process::exit(1)
}
