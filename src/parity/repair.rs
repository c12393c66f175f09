//! Writes what was rebuilt: into the file itself, or into a copy.

use std::fs::File;
use std::sync::atomic::Ordering;

use super::code::Decoder;
use super::rebuild::{MAX_DECODERS, Rebuilt};
use super::shape::SECTOR_LEN;
use super::{ProtectedFile, Scrub};
use crate::error::{Error, Result};
use crate::format::END_MARK_LEN;
use crate::io::{Sink, StorageExt, Tolerant, copy_range};
use crate::sys;
use crate::work;

impl ProtectedFile<'_> {
    /// Overwrites what `scrub` found damaged and can be rebuilt, and syncs it. `file` is the file
    /// itself, opened for writing, and the caller should hold its lock. `progress` is told how many
    /// bytes of the file are done so far.
    ///
    /// It writes only blocks that match their checksums, replaces no header whose checksum holds,
    /// and never shortens the file. So it can be interrupted anywhere, and run again. A new scrub,
    /// after [`Parity::with_file`](super::Parity::with_file), tells what is left.
    ///
    /// With no key, parity that was forged as a whole cannot be told from the real one. To rule that
    /// out, first [verify](crate::UnlockedFile::verify) this as storage.
    ///
    /// # Errors
    ///
    /// Those of both files. [`Error::InvalidSettings`] if the file has no header of its own, or
    /// [is displaced](Scrub::is_displaced).
    pub fn repair_in_place(
        &self,
        scrub: &Scrub,
        file: &File,
        threads: usize,
        mut progress: impl FnMut(u64),
    ) -> Result<()> {
        let (frame, descriptor) = (&self.frame, &self.parity.descriptor);
        let groups = &scrub.mendable_groups;
        let fits =
            !scrub.is_displaced && groups.iter().all(|&group| group < descriptor.group_count());
        let Some(ends) = frame.ends.as_ref().filter(|_| fits && !frame.is_shifted) else {
            return Err(Error::InvalidSettings("this file cannot be repaired in place"));
        };
        let sync = || sys::sync(file).map_err(Error::Write);
        if !frame.has_first {
            self.overwrite(file, ends.header.bytes(), 0).and_then(|()| sync())?;
        }

        let (mut is_whole, mut done) = (scrub.is_repairable(), 0);
        work::in_order(
            groups.len() as u64,
            threads.min(MAX_DECODERS),
            || Decoder::new(descriptor.shape),
            |decoder, task| self.rebuild(groups[task as usize], decoder),
            |Rebuilt { blocks, is_complete }| {
                for (number, block) in blocks {
                    self.overwrite(file, &block, self.payload().extent(number, 1).start)?;
                }
                (is_whole, done) = (is_whole && is_complete, done + 1);
                progress(frame.size / groups.len() as u64 * done);
                Ok(())
            },
        )?;
        sync()?;

        // A file that is still cut short must not get an end that says otherwise.
        if (is_whole || frame.size >= self.whole_len()) && !(frame.has_spare && frame.has_mark) {
            let start = if frame.has_spare { ends.header.len() } else { 0 };
            let end = ends.trailer.len() - if frame.has_mark { END_MARK_LEN } else { 0 };
            let offset = self.whole_len() - (ends.trailer.len() - start) as u64;
            self.overwrite(file, &ends.trailer[start..end], offset).and_then(|()| sync())?;
        }
        progress(frame.size);
        Ok(())
    }

    /// To write a part of a sector the system reads the rest, so a bad one takes only a whole write.
    fn overwrite(&self, file: &File, bytes: &[u8], offset: u64) -> Result<()> {
        let refusal = match sys::write_all_at(file, bytes, offset) {
            Err(error) if sys::is_media_error(&error) => error,
            written => return written.map_err(Error::Write),
        };
        let (sector, end) = (SECTOR_LEN as u64, offset + bytes.len() as u64);
        let (start, end) =
            (offset / sector * sector, end.next_multiple_of(sector).min(self.frame.size).max(end));
        // The rest is what is stored or was rebuilt. If some of it is neither, this read fails.
        match self.bytes_at(start, (end - start) as usize) {
            Ok(sectors) if sectors.len() as u64 == end - start => {
                sys::write_all_at(file, &sectors, start).map_err(Error::Write)
            }
            _ => Err(Error::Write(refusal)),
        }
    }

    /// Writes the file as far as it can be rebuilt, and finishes `sink`. Returns whether that was
    /// all of it. `progress` is told how many bytes are done so far.
    ///
    /// What cannot be rebuilt is copied as it is, and as zeros if it cannot be read. Any bytes after
    /// the file's end are left out.
    ///
    /// # Errors
    ///
    /// Those of both files and of `sink`.
    pub fn copy_to(
        &self,
        scrub: &Scrub,
        sink: &mut dyn Sink,
        mut progress: impl FnMut(u64),
    ) -> Result<bool> {
        let payload = self.payload();
        let stored_len = self.frame.size.saturating_sub(payload.start).max(scrub.mendable_end);
        let len = match self.header() {
            Some(header) if stored_len < payload.len => header.len() as u64 + stored_len,
            Some(_) => self.whole_len(),
            None => self.frame.size,
        }
        .min(self.end()?);
        self.has_passed_damage.store(false, Ordering::Relaxed);
        sink.reserve(len);
        copy_range(&Tolerant::new(self), 0..len, sink, &mut progress)?;
        sink.finish()?;
        Ok(scrub.is_repairable() && len == self.whole_len() && !self.has_passed_damage())
    }
}
