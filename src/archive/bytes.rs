//! Authentic bytes that are read by offset: the plaintext of an archive, or what that decompresses to.

use anyhow::Result;

use crate::io::Buffer;

/// Unless the bytes [can seek](Self::can_seek), no offset may be lower than the one before it.
pub(crate) trait Bytes {
    /// Some of the bytes from `offset` on. The slice is empty only at an end that has authenticated.
    fn at(&mut self, offset: u64) -> Result<&[u8]>;

    fn can_seek(&self) -> bool;

    /// How many bytes there are, if that can be told without reading them.
    fn len(&mut self) -> Option<u64>;

    /// If the last read met damage, the next offset that may be sound.
    fn past_damage(&mut self) -> Option<u64>;

    /// Says that nothing past this offset is likely to be wanted, or with `None` that all of it is.
    fn read_ahead_until(&mut self, _offset: Option<u64>) {}

    /// Says that the next reads go on up to this offset, so that a remote can be asked just once.
    fn announce(&mut self, _end: u64) {}

    /// Adds the `len` bytes at `offset` to `buffer`, and says whether there were that many.
    fn append_to(&mut self, buffer: &mut Buffer, offset: u64, len: usize) -> Result<bool> {
        let mut done = 0;
        while done < len {
            let bytes = self.at(offset + done as u64)?;
            let count = bytes.len().min(len - done);
            if count == 0 {
                return Ok(false);
            }
            buffer.append(&bytes[..count])?;
            done += count;
        }
        Ok(true)
    }
}
