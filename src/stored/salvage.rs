//! Recovers what is intact in a damaged file, and what its parity can rebuild.

use anyhow::Result;

use super::advice::SAVED_HEADER;
use super::damage::{describe_ignored, describe_loss};
use super::file::StoredFile;
use crate::companion::Kind;
use crate::credentials::CredentialDecryptor;
use crate::file::{EncryptedFile, Loss, Salvaged, UnlockedFile};
use crate::io::{Sink, Source};
use crate::report::failure::{self, Failure};
use crate::report::names::count;

impl StoredFile<'_> {
    /// Writes each authentic segment to `sink` at its own offset, and lists what is lost. If the
    /// result falls short, it returns how, in words that follow "salvaged to OUTPUT, ".
    pub fn salvage(
        &self,
        unlocker: &CredentialDecryptor,
        sink: &mut (dyn Sink + Send),
    ) -> Result<Option<String>> {
        let salvaged = self.best_to_salvage(unlocker)?.salvage(sink, self.reporter.progress())?;
        self.report_losses(&salvaged);
        Ok(match (salvaged.follows_ciphertext, salvaged.lost.len()) {
            (Some(offset), _) => Some(format!(
                "but from the file that starts at offset {offset}; what comes before it may be another that has lost both headers"
            )),
            (None, 0) => None,
            (None, ranges) => Some(format!("with {} lost", count(ranges as u64, "range"))),
        })
    }

    /// The file as it is stored or as its parity rebuilds it, whichever loses less.
    fn best_to_salvage(&self, unlocker: &CredentialDecryptor) -> Result<UnlockedFile<'_>> {
        let mut stored = match recover(self.source(), unlocker) {
            Err(error)
                if failure::is_damage(&error)
                    && self.rescue().is_some_and(|it| it.header().is_none()) =>
            {
                return Err(Failure::of(error).hint(SAVED_HEADER).into());
            }
            stored => stored?,
        };
        // Salvage doesn't search again for what this proves, so a sound file is read no more often.
        if !self.may_have(Kind::Parity) || stored.verify(self.extra_pass()).is_ok() {
            return Ok(stored);
        }
        let lost = lost_len(&stored.survey(self.extra_pass())?.lost);
        let Some(protected) = (lost > 0).then(|| self.rescue()).flatten() else {
            return Ok(stored);
        };
        let rebuild = || {
            let mut rebuilt = recover(Source::storage(protected), unlocker)?;
            let _ = rebuilt.verify(self.extra_pass());
            anyhow::Ok((lost_len(&rebuilt.survey(self.extra_pass())?.lost), rebuilt))
        };
        match rebuild() {
            Ok((still_lost, rebuilt)) if still_lost < lost => {
                self.report_use_of_parity(false);
                Ok(rebuilt)
            }
            Err(error) if !failure::is_damage(&error) => Err(error),
            _ => Ok(stored),
        }
    }

    fn report_losses(&self, salvaged: &Salvaged) {
        if salvaged.met_bad_sector {
            self.warn("some sectors could not be read");
        }
        if salvaged.padding_kept {
            self.warn("the length of its padding is lost, so the output may end in extra zeros");
        }
        salvaged.ignored.iter().for_each(|ignored| self.warn(describe_ignored(ignored)));
        for loss in &salvaged.lost {
            self.reporter.always(format_args!("{}: lost {}", self.name, describe_loss(loss)));
        }
    }

    /// A progress callback for a pass of unknown length that the bar's total did not count on.
    fn extra_pass(&self) -> impl FnMut(u64) + Send {
        let (reporter, mut progress, mut before) = (self.reporter, self.reporter.progress(), 0);
        move |total| {
            reporter.add_work(total - std::mem::replace(&mut before, total));
            progress(total);
        }
    }
}

/// Opens a file by whatever is left of its headers, and unlocks it.
pub(super) fn recover<'s>(
    source: crate::error::Result<Source<'s>>,
    unlocker: &CredentialDecryptor,
) -> Result<UnlockedFile<'s>> {
    unlocker.unlock(&mut EncryptedFile::recover(source?)?)
}

/// A loss with no known end counts for more than any that has one.
fn lost_len(lost: &[Loss]) -> u128 {
    lost.iter()
        .map(|loss| u128::from(loss.len.map_or(u64::MAX - loss.offset, |len| len.max(1))))
        .sum()
}
