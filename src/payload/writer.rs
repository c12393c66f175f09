//! Encryption as a [`Write`].

use std::fmt;
use std::io::{self, Write};

use super::new_file::{Framer, NewFile};
use super::padding;
use super::segment::SegmentCipher;
use crate::error::{Error, Result};
use crate::format::Fixed;
use crate::io::{Buffer, fill};

/// Encrypts what is written to it, on the calling thread. [`Encryptor::writer`] makes one.
///
/// The file is complete only after [`finish`](Self::finish). Dropping the writer leaves a file that
/// never verifies, so a producer that fails cannot leave one that looks whole. After any error,
/// every call fails: a retry might seal other bytes under a nonce that has been used.
///
/// For the same reason it is neither `Seek` nor `Clone`:
///
/// ```compile_fail
/// fn seekable<T: std::io::Seek>() {}
/// seekable::<aegisx::Writer<std::fs::File>>();
/// ```
///
/// ```compile_fail
/// fn cloneable<T: Clone>() {}
/// cloneable::<aegisx::Writer<Vec<u8>>>();
/// ```
///
/// [`Encryptor::writer`]: crate::Encryptor::writer
#[must_use = "the file is not complete until `finish` is called"]
pub struct Writer<W> {
    output: W,
    fixed: Fixed,
    cipher: SegmentCipher,
    framer: Framer,
    segment: Buffer,
    filled: usize,
    poisoned: bool,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(file: NewFile, output: W) -> Result<Self> {
        let fixed = file.fixed;
        let mut segment = Buffer::default();
        segment.grow(fixed.segment_size.plain())?;
        let (cipher, framer) = Framer::new(file, true);
        Ok(Self { output, fixed, cipher, framer, segment, filled: 0, poisoned: false })
    }

    /// Writes the last segment and the trailer, flushes the output, and gives it back.
    ///
    /// # Errors
    ///
    /// [`Error::Write`] if the output fails, and [`Error::Poisoned`] if it did before.
    pub fn finish(mut self) -> Result<W> {
        self.guarded(Self::pad)?;
        self.framer.finish(&self.cipher, &mut self.segment[..self.filled], &mut self.output)?;
        Ok(self.output)
    }

    fn pad(&mut self) -> Result<()> {
        if self.fixed.padded {
            let data_len =
                self.fixed.segment_size.plain_offset(self.framer.next_index) + self.filled as u64;
            let mut padding = padding::padding(data_len)?;
            while self.take_from(&mut padding)? > 0 {}
        }
        Ok(())
    }

    /// Fills the segment as far as `input` allows, and sends it on if that is all the way.
    fn take_from(&mut self, input: &mut impl io::Read) -> Result<usize> {
        let count = fill(input, &mut self.segment[self.filled..])?;
        self.filled += count;
        if self.filled == self.segment.len() {
            self.filled = 0;
            let tag = self.cipher.seal(self.framer.next_index, &mut self.segment);
            self.framer.put_full(&self.segment, &tag, &mut self.output)?;
        }
        Ok(count)
    }

    /// Runs `step`, and leaves the writer poisoned if it fails or panics.
    fn guarded<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if std::mem::replace(&mut self.poisoned, true) {
            return Err(Error::Poisoned);
        }
        let value = step(self)?;
        self.poisoned = false;
        Ok(value)
    }
}

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, mut bytes: &[u8]) -> io::Result<usize> {
        Ok(self.guarded(|writer| writer.take_from(&mut bytes))?)
    }

    /// Flushes the full segments. A partial one has to wait for more bytes, or for `finish`.
    fn flush(&mut self) -> io::Result<()> {
        Ok(self.guarded(|writer| writer.output.flush().map_err(Error::Write))?)
    }
}

impl<W> fmt::Debug for Writer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("cipher", &self.fixed.cipher).finish_non_exhaustive()
    }
}
