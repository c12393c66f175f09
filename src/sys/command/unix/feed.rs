//! The input of another program, which fails unless it is ended on purpose.

use std::fs::File;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

/// Whether the program gets an error, and not an ordinary end, if a [`Feed`] is dropped or this
/// process is killed.
pub(crate) const FEED_FAILS_ON_DEATH: bool = cfg!(target_os = "linux");

pub(crate) struct Feed {
    pub file: File,
    socket: UnixStream,
}

impl Feed {
    /// Returns this end, and the program's.
    pub fn new() -> io::Result<(Self, Stdio)> {
        // Linux resets a connection that is closed with data unread, so one byte is left waiting here.
        let (socket, mut theirs) = UnixStream::pair()?;
        theirs.write_all(&[0])?;
        let file = OwnedFd::from(socket.try_clone()?).into();
        Ok((Self { file, socket }, OwnedFd::from(theirs).into()))
    }

    /// Gives the program an ordinary end of input.
    pub fn end(mut self) {
        let _ = io::Read::read(&mut self.socket, &mut [0]);
        let _ = self.socket.shutdown(Shutdown::Write);
    }
}
