//! Descriptors that whoever shares them may have made non-blocking.

use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::time::Duration;

/// Makes a file behave as a blocking one: it waits where a read or a write would otherwise fail with `EAGAIN`.
pub(crate) struct Blocking<'a>(pub &'a File);

impl Read for Blocking<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    _ = super::wait_readable(self.0, Duration::from_secs(1))
                }
                result => return result,
            }
        }
    }
}

impl Write for Blocking<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        loop {
            match self.0.write_vectored(slices) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    super::wait_writable(self.0)
                }
                result => return result,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
