//! Hiding what is typed.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::sync::{Mutex, PoisonError};

use windows_sys::Win32::System::Console::ENABLE_PROCESSED_INPUT;

use super::ffi;

/// The console, and the mode that it was found in.
pub(crate) struct Terminal {
    pub file: Console,
    original: u32,
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        let open = |name| OpenOptions::new().read(true).write(true).open(name);
        let (keys, screen) = (open("CONIN$")?, open("CONOUT$")?);
        let original = ffi::console_mode(&keys)?;
        Ok(Self { file: Console { keys, screen, unread: Mutex::default() }, original })
    }

    /// Turns off echo, and the line editing that would keep the line in the console's history.
    pub fn hide_input(&self) -> io::Result<()> {
        ffi::set_console_mode(&self.file.keys, ENABLE_PROCESSED_INPUT)
    }

    pub fn restore(&self) {
        let _ = ffi::set_console_mode(&self.file.keys, self.original);
    }
}

/// Reads like a Unix terminal: UTF-8, whatever the code page is.
pub(crate) struct Console {
    keys: File,
    screen: File,
    /// The bytes of the last character that no read has taken yet, the next one lowest.
    unread: Mutex<Option<u32>>,
}

impl Console {
    fn next_key(&self) -> io::Result<Option<char>> {
        let Some(first) = ffi::read_console(&self.keys)? else { return Ok(None) };
        let second = match char::from_u32(first.into()) {
            // Here Ctrl-Z ends the input, and Esc clears the line: Ctrl-D and Ctrl-U on Unix.
            Some('\x1a') => return Ok(Some('\x04')),
            Some('\x1b') => return Ok(Some('\x15')),
            Some(key) => return Ok(Some(key)),
            None => ffi::read_console(&self.keys)?,
        };
        let mut pair = char::decode_utf16([first].into_iter().chain(second));
        pair.next().transpose().map_err(|_| io::Error::other("what was typed is not valid text"))
    }
}

impl Read for &Console {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(byte) = buffer.first_mut() else { return Ok(0) };
        let mut unread = self.unread.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = match *unread {
            Some(bytes) => bytes,
            None => {
                let Some(key) = self.next_key()? else { return Ok(0) };
                let mut bytes = [0; 4];
                key.encode_utf8(&mut bytes);
                u32::from_le_bytes(bytes)
            }
        };
        *byte = bytes as u8;
        // Only the first byte of a character can be zero.
        *unread = Some(bytes >> 8).filter(|&rest| rest != 0);
        Ok(1)
    }
}

/// For ASCII, which every code page shares.
impl Write for &Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.screen).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
