//! Decrypts a stored file into an output, and gets past damage with the file's parity.

use std::ops::Range;

use anyhow::Result;

use super::advice::{SALVAGE, SAVED_HEADER};
use super::damage::{FINISH_REKEY, with_recovery_hint};
use super::file::{ReadOptions, StoredFile};
use super::resume::Released;
use crate::error::{Error, Rejection};
use crate::file::{Decrypted, UnlockedFile};
use crate::fs::output::Output;
use crate::io::{Sink, Source};
use crate::report::failure::{self, Failure};
use crate::zstd::Decompressor;

/// What to take from the plaintext.
#[derive(Clone, Default)]
pub(crate) struct Extraction {
    /// Only these bytes of it.
    pub range: Option<Range<u64>>,
    /// Whether the plaintext is zstd, and the output gets what that holds.
    pub decompresses: bool,
}

impl StoredFile<'_> {
    /// Fills and finishes `output`. After damage the file is read once more, through its parity.
    /// A staged output then starts over as a new one from `reopen`, and any other gets only the
    /// bytes that it still lacks.
    pub fn decrypt(
        &self,
        options: &ReadOptions,
        extraction: Extraction,
        output: &mut Output,
        reopen: impl FnOnce() -> Result<Output>,
    ) -> Result<Decrypted> {
        let mut released = Released::default();
        let first_try =
            self.decrypt_from(self.source()?, options, &extraction, output, &mut released);
        let decrypted = first_try.or_else(|error| {
            self.retry_through_parity(error, |source| {
                // What a staged output holds so far has not passed the signature.
                if output.staged().is_some() {
                    (*output, released) = (reopen()?, Released::default());
                }
                self.decrypt_from(source, options, &extraction, output, &mut released)
            })
        })?;
        self.mention_signer();
        if decrypted.headers_differ {
            self.warn(format_args!("{}\nhint: {FINISH_REKEY}", Error::HeadersDiffer));
        }
        Ok(decrypted)
    }

    fn decrypt_from(
        &self,
        source: Source,
        options: &ReadOptions,
        extraction: &Extraction,
        output: &mut Output,
        released: &mut Released,
    ) -> Result<Decrypted> {
        let range = extraction.range.clone();
        // A staged output releases nothing until it gets its name, so one pass is enough for it.
        let takes_two_passes =
            options.checks_first() && (range.is_some() || output.staged().is_none());
        let mut file = self.open_to_read(source, options)?;
        let sink = &mut released.resume(file.header(), output.sink())?;
        let sink: &mut (dyn Sink + Send) =
            if extraction.decompresses { &mut Decompressor::new(sink, self.threads) } else { sink };
        let progress = self.reporter.progress();
        match (range, self.signed_digest()) {
            (range, _) if takes_two_passes => self.check_then_decrypt(&mut file, range, sink),
            (_, Some(signed)) => file.decrypt_staged(signed, sink, progress),
            (Some(range), None) => file.decrypt_range(range, sink, progress),
            (None, None) => file.decrypt(sink, progress),
        }
        .map_err(with_recovery_hint)
    }

    fn check_then_decrypt(
        &self,
        file: &mut UnlockedFile,
        range: Option<Range<u64>>,
        sink: &mut (dyn Sink + Send),
    ) -> crate::error::Result<Decrypted> {
        let signed = self.signed_digest();
        self.reporter.add_work(self.store.storage().and_then(|it| it.size().ok()).unwrap_or(0));
        let verified = file.verify_first(signed, self.reporter.progress())?;
        // The second pass would stop at a change, but only after it had released what comes before.
        if self.store.may_have_changed() {
            return Err(signed.map_or(Error::InputChanged, |_| Rejection::Changed.into()));
        }
        match range {
            Some(range) => verified.decrypt_range(range, sink, self.reporter.progress()),
            None => verified.decrypt(sink, self.reporter.progress()),
        }
    }

    /// If `error` is damage, has `again` read the file as its parity rebuilds it.
    fn retry_through_parity<T>(
        &self,
        error: anyhow::Error,
        again: impl FnOnce(Source) -> Result<T>,
    ) -> Result<T> {
        let Some(protected) = failure::is_damage(&error).then(|| self.rescue()).flatten() else {
            return Err(error);
        };
        if protected.header().is_none() {
            return Err(Failure::of(error).hint(SAVED_HEADER).into());
        }
        self.add_pass();
        match again(Source::storage(protected)?) {
            Ok(done) => {
                self.report_use_of_parity(false);
                Ok(done)
            }
            Err(next) if !failure::is_damage(&next) => Err(next),
            Err(_) if protected.has_passed_damage() => Err(Failure::of(error)
                .hint(format!("its parity cannot rebuild all of that. {SALVAGE}"))
                .into()),
            Err(_) => Err(error),
        }
    }
}
