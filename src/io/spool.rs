//! Copies ciphertext to a temporary file, for work that has to jump about in it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::time::Duration;

use super::{Input, Sink, Source, Stream};
use crate::error::{Error, Result};

/// Lets `fill` write a temporary file. Returns that file and what `fill` returned, unless the
/// temporary file itself failed.
pub(crate) fn spool<T>(fill: impl FnOnce(&mut dyn Sink) -> Result<T>) -> Result<(File, Result<T>)> {
    let file = tempfile::tempfile().map_err(Error::TemporaryFile)?;
    match fill(&mut &file) {
        Err(Error::Write(error)) => Err(Error::TemporaryFile(error)),
        filled => Ok((file, filled)),
    }
}

/// Returns a temporary file that holds `start`, and then a copy of all that `read` takes from
/// `source`. Since `read` checks the input as it comes, bad input cannot fill the disk.
pub(crate) fn spool_while(
    start: &[u8],
    source: &mut Source,
    read: impl FnOnce(Source) -> Result<()>,
) -> Result<File> {
    let (file, started) = spool(|sink| sink.put(&[start]))?;
    started.and_then(|()| read(Source::stream(Tee { source, file: &file })))?;
    Ok(file)
}

struct Tee<'a, 'source> {
    source: &'a mut Source<'source>,
    file: &'a File,
}

impl Read for Tee<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.file.write_all(&buffer[..count]).map_err(Error::TemporaryFile)?;
        Ok(count)
    }
}

impl Stream for Tee<'_, '_> {
    fn wait(&mut self, timeout: Duration) -> bool {
        Input::wait(self.source, timeout)
    }
}
