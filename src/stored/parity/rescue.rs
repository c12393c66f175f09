//! How `decrypt` gets past damage with a parity file. It looks for one only once it has met damage.

use anyhow::Result;

use super::find::{Lack, find};
use super::words::{SALVAGE, SAVED_HEADER};
use crate::companion::Kind;
use crate::credentials::Unlocker;
use crate::error::Error;
use crate::file::{EncryptedFile, Loss};
use crate::format::Header;
use crate::fs::input::Input;
use crate::io::{Sink, Source};
use crate::parity::ProtectedFile;
use crate::report::Reporter;
use crate::report::failure::{self, Failure};
use crate::select::plan::Job;

pub(crate) struct Rescue<'a> {
    pub job: &'a Job,
    pub input: &'a Input,
    pub reporter: &'a Reporter,
}

impl Rescue<'_> {
    /// After `error`, has `again` read the file once more, through its parity.
    pub fn retry<T>(
        &self,
        error: anyhow::Error,
        again: impl FnOnce(Source) -> Result<T>,
    ) -> Result<T> {
        let Some(protected) = failure::is_damage(&error).then(|| self.protected()).flatten() else {
            return Err(error);
        };
        if protected.header().is_none() {
            return Err(Failure::of(error).hint(SAVED_HEADER).into());
        }
        self.reporter.add_work(self.job.size.unwrap_or(0));
        match again(Source::storage(&protected)?) {
            Ok(done) => {
                self.warn_of_rebuilding();
                Ok(done)
            }
            Err(next) if !failure::is_damage(&next) => Err(next),
            Err(_) if protected.has_passed_damage() => Err(Failure::of(error)
                .hint(format!("its parity cannot rebuild all of that. {SALVAGE}"))
                .into()),
            Err(_) => Err(error),
        }
    }

    /// Gives `salvage` the file as it is stored or as its parity makes it, whichever loses less.
    pub fn salvage<T>(
        &self,
        stored: Result<EncryptedFile>,
        unlocker: &Unlocker,
        salvage: impl FnOnce(&mut EncryptedFile) -> Result<T>,
    ) -> Result<T> {
        let has_parity =
            || self.job.places_of_companion(Kind::Parity).iter().any(|place| place.exists());
        let mut stored = match stored {
            Err(error)
                if failure::is_damage(&error)
                    && self.protected().is_some_and(|it| it.header().is_none()) =>
            {
                return Err(Failure::of(error).hint(SAVED_HEADER).into());
            }
            stored => stored?,
        };
        // Salvage doesn't search again for what this proves, so a sound file is read no more often.
        if !has_parity() || stored.verify(self.extra_pass()).is_ok() {
            return salvage(&mut stored);
        }
        let lost = lost_len(&stored.survey(self.extra_pass())?.lost);
        let Some(protected) = (lost > 0).then(|| self.protected()).flatten() else {
            return salvage(&mut stored);
        };
        let rebuild = || {
            let mut rebuilt = EncryptedFile::recover(Source::storage(&protected)?)?;
            unlocker.unlock(&mut rebuilt)?;
            let _ = rebuilt.verify(self.extra_pass());
            anyhow::Ok((lost_len(&rebuilt.survey(self.extra_pass())?.lost), rebuilt))
        };
        match rebuild() {
            Ok((still_lost, mut rebuilt)) if still_lost < lost => {
                self.warn_of_rebuilding();
                salvage(&mut rebuilt)
            }
            Err(error) if !failure::is_damage(&error) => Err(error),
            _ => salvage(&mut stored),
        }
    }

    /// Moves the bar by work that its total did not count on.
    fn extra_pass(&self) -> impl FnMut(u64) + Send {
        let (reporter, mut progress, mut before) = (self.reporter, self.reporter.progress(), 0);
        move |total| {
            reporter.add_work(total - std::mem::replace(&mut before, total));
            progress(total);
        }
    }

    /// What is wrong with a parity file must not hide what is wrong with the file.
    pub fn protected(&self) -> Option<ProtectedFile<'static>> {
        let is_named = self.job.named_companion(Kind::Parity).is_some();
        let problem = match find(self.job, self.input) {
            Ok(Ok(own)) => return Some(own.protected),
            Ok(Err(Lack::Absent(_) | Lack::InPipe)) if !is_named => return None,
            Ok(Err(lack)) => lack.reason(),
            Err(error) => failure::message(&error),
        };
        self.reporter.warn(format_args!("{}: {problem}", self.job.name));
        None
    }

    /// For a command that has read through [`Self::protected`] by itself.
    pub fn tell_of_use(&self, has_lost_data: bool) {
        match has_lost_data {
            true => self
                .reporter
                .always(format_args!("{}: its parity cannot rebuild that", self.job.name)),
            false => self.warn_of_rebuilding(),
        }
    }

    fn warn_of_rebuilding(&self) {
        self.reporter.warn(format_args!(
            "{}: it is damaged, and was read with the help of its parity\nhint: `aegisx repair` mends the file itself",
            self.job.name
        ));
    }
}

/// A loss with no known end counts for more than any that has one.
fn lost_len(lost: &[Loss]) -> u128 {
    lost.iter()
        .map(|loss| u128::from(loss.len.map_or(u64::MAX - loss.offset, |len| len.max(1))))
        .sum()
}

/// What an output that cannot start over has been given.
#[derive(Default)]
pub(crate) struct Released {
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

pub(crate) struct Resumed<'a> {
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
