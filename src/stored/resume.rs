//! Lets a second read of a file go on where the first stopped, in an output that cannot start over.

use crate::error::Error;
use crate::format::Header;
use crate::io::{Handover, Sink};

/// How much plaintext the output has been given, and from a file with which header.
#[derive(Default)]
pub(super) struct Released {
    len: u64,
    header: Option<Header>,
}

impl Released {
    /// A sink for reading the file with `header` from the start, which leaves out what is released.
    pub fn resume<'a>(
        &'a mut self,
        header: &Header,
        sink: &'a mut (dyn Sink + Send),
    ) -> crate::error::Result<Resumed<'a>> {
        // Another header could mean another key, and an output that is spliced from two files.
        if self.len > 0 && self.header.as_ref() != Some(header) {
            return Err(Error::InputChanged);
        }
        self.header = Some(header.clone());
        Ok(Resumed { to_skip: self.len, released: &mut self.len, sink })
    }
}

pub(super) struct Resumed<'a> {
    to_skip: u64,
    released: &'a mut u64,
    sink: &'a mut (dyn Sink + Send),
}

impl Resumed<'_> {
    /// How many of the next `len` bytes to leave out.
    fn skip(&mut self, len: u64) -> u64 {
        let skipped = self.to_skip.min(len);
        self.to_skip -= skipped;
        *self.released += len - skipped;
        skipped
    }
}

impl Sink for Resumed<'_> {
    fn put(&mut self, pieces: &[&[u8]]) -> crate::error::Result<()> {
        let rest: Vec<_> =
            pieces.iter().map(|piece| &piece[self.skip(piece.len() as u64) as usize..]).collect();
        self.sink.put(&rest)
    }

    fn hand_over(&mut self, whole: &mut Handover) -> crate::error::Result<()> {
        whole.range.start += self.skip(whole.range.len() as u64) as usize;
        self.sink.hand_over(whole)
    }

    fn put_zeros(&mut self, count: u64) -> crate::error::Result<()> {
        let skipped = self.skip(count);
        self.sink.put_zeros(count - skipped)
    }

    fn reserve(&mut self, len: u64) {
        if *self.released == 0 {
            self.sink.reserve(len);
        }
    }

    fn finish(&mut self) -> crate::error::Result<()> {
        self.sink.finish()
    }
}

#[cfg(test)]
mod tests {
    use crate::encryptor::Encryptor;
    use crate::file::EncryptedFile;
    use crate::io::Source;
    use crate::keys::{KeyType, SecretKey};

    use super::*;

    fn new_header() -> Header {
        let (key, mut file) = (SecretKey::generate(KeyType::Symmetric).unwrap(), Vec::new());
        Encryptor::new().key(&key).encrypt(&b""[..], &mut file, drop).unwrap();
        EncryptedFile::open(Source::storage(&file).unwrap()).unwrap().header().clone()
    }

    #[test]
    fn a_second_try_goes_on_where_the_first_stopped_and_only_in_the_same_file() {
        let (header, mut released, mut output) = (new_header(), Released::default(), Vec::new());
        released.resume(&header, &mut output).unwrap().put(&[b"ab", b"c"]).unwrap();
        assert!(matches!(released.resume(&new_header(), &mut output), Err(Error::InputChanged)));
        released.resume(&header, &mut output).unwrap().put(&[b"a", b"bcd", b"e"]).unwrap();
        assert_eq!(output, b"abcde");
    }
}
