//! The input of another program.

use std::fs::File;
use std::io;
use std::os::windows::io::OwnedHandle;
use std::process::Stdio;

/// A pipe always comes to an ordinary end, also if this process is killed.
pub(crate) const FEED_FAILS_ON_DEATH: bool = false;

pub(crate) struct Feed {
    pub file: File,
}

impl Feed {
    /// Returns this end, and the program's.
    pub fn new() -> io::Result<(Self, Stdio)> {
        let (theirs, own) = io::pipe()?;
        Ok((Self { file: OwnedHandle::from(own).into() }, theirs.into()))
    }

    pub fn end(self) {
        drop(self.file);
    }
}
