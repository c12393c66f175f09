//! Hiding what is typed.

use std::fs::{File, OpenOptions};
use std::io;

use super::ffi;

/// The controlling terminal, and the settings that it was found with.
pub(crate) struct Terminal {
    pub file: File,
    original: libc::termios,
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).open("/dev/tty")?;
        Ok(Self { original: ffi::terminal_settings(&file)?, file })
    }

    /// Turns off echo, and the line editing that would cut a long line short.
    pub fn hide_input(&self) -> io::Result<()> {
        let mut hidden = self.original;
        hidden.c_lflag &= !(libc::ECHO | libc::ECHONL | libc::ICANON);
        hidden.c_cc[libc::VMIN] = 1;
        hidden.c_cc[libc::VTIME] = 0;
        // After Ctrl-Z the shell would turn echo back on, and `fg` would leave it so.
        hidden.c_cc[libc::VSUSP] = libc::_POSIX_VDISABLE;
        ffi::set_terminal(&self.file, &hidden)
    }

    pub fn restore(&self) {
        let _ = ffi::set_terminal(&self.file, &self.original);
    }
}
