//! Reads a file's data, and finds out whether that is one version of the file.

use std::hash::Hasher;
use std::io::{self, Read};
use std::ops::Range;

use twox_hash::XxHash3_64;

use super::generated;
use super::log::Remark;
use super::source::OpenEntry;
use crate::archive::tar::padded;
use crate::error::Error;
use crate::fs::stamp::Preserved;
use crate::io::Buffer;
use crate::io::Storage;
use crate::sys::{self, Metadata};

/// A file of up to this length is copied too quickly to be worth asking whether it has a writer.
const ONE_READ: u64 = 64 << 10;
const CHECKSUM_STEP: u64 = 256 << 10;
/// How often the first checksum of a growing file goes on to what has been added meanwhile.
const MAX_CATCH_UPS: usize = 3;

/// How one reading of a file went.
pub(super) enum Reading {
    Sound,
    /// The data is sound, but more has been added since.
    Grew,
    /// The data may be a mixture.
    Changed,
    /// The data ended at this offset, and filler follows.
    Shrank(u64),
    /// Filler follows the error.
    Failed(io::Error),
}

impl Reading {
    /// What there is to say about `source` once this reading has been kept.
    pub fn remarks(&self, source: OpenEntry) -> impl Iterator<Item = Remark> + use<> {
        let of_data = match self {
            Self::Grew => Some(Remark::Grew),
            Self::Changed | Self::Shrank(_) => Some(Remark::KeptChanging),
            Self::Sound | Self::Failed(_) => None,
        };
        source.xattrs_error.map(Remark::LacksXattrs).into_iter().chain(of_data)
    }
}

/// Gives just as many bytes as the header has promised, whatever happens to the file.
pub(super) struct Data {
    pub source: OpenEntry,
    /// The ranges that are still to be read, with the next one last.
    extents: Vec<Range<u64>>,
    /// How many bytes are still to come, with tar's padding.
    pub left: u64,
    checksum: XxHash3_64,
    /// The checksum from before the reading, of a file that seems to be in use.
    expected: Option<io::Result<u64>>,
    early_end: Option<Reading>,
    /// The contents of a file whose size is false, which have been read already.
    generated: Option<Buffer>,
}

impl Data {
    /// Write the header after this, since it may find that the file has grown.
    pub fn new(mut source: OpenEntry) -> Self {
        let generated =
            source.file.as_ref().map(|it| generated::contents_of(&it.0, &source.status));
        let (generated, early_end) = match generated.transpose() {
            Ok(contents) => (contents.flatten(), None),
            Err(error) => (None, Some(Reading::Failed(error))),
        };
        if let Some(contents) = &generated {
            (source.member.len, source.member.extents) = (contents.len() as u64, None);
            // Its contents change with no sign in its times.
            source.print = None;
        }
        let needs_checksum = generated.is_none() && seems_in_use(&source);
        let expected = needs_checksum.then(|| checksum_ahead(&mut source));
        let mut extents = source.member.stored_extents();
        extents.reverse();
        let (left, checksum) = (padded(source.member.stored_len()), XxHash3_64::new());
        Self { source, extents, left, checksum, expected, early_end, generated }
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        let room = buffer.len() as u64;
        let file = self.source.file.as_ref().filter(|_| self.early_end.is_none());
        let extent = self.extents.last_mut().filter(|extent| !extent.is_empty());
        let Some(((file, _), extent)) = file.zip(extent) else {
            let count = self.left.min(room);
            buffer[..count as usize].fill(0);
            self.left -= count;
            return count as usize;
        };
        let len = (extent.end - extent.start).min(room) as usize;
        let read = match &self.generated {
            Some(contents) => (&contents[extent.start as usize..]).read(&mut buffer[..len]),
            None => file.read_at(&mut buffer[..len], extent.start),
        };
        match read {
            Ok(0) => self.early_end = Some(Reading::Shrank(extent.start)),
            Ok(count) => {
                extent.start += count as u64;
                self.extents.pop_if(|extent| extent.is_empty());
                self.checksum.write(&buffer[..count]);
                self.left -= count as u64;
                return count;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => self.early_end = Some(Reading::Failed(error)),
        }
        0
    }

    /// Adds all the data of a small file to `bytes`.
    pub fn read_all(mut self, bytes: &mut Buffer) -> Result<(OpenEntry, Reading), Error> {
        while self.left > 0 {
            let count = self.read(bytes.spare(self.left as usize)?);
            bytes.advance(count);
        }
        Ok(self.finish())
    }

    pub fn finish(mut self) -> (OpenEntry, Reading) {
        let reading = self.early_end.take();
        let reading = reading.unwrap_or_else(|| self.judge().unwrap_or_else(Reading::Failed));
        (self.source, reading)
    }

    /// Times cannot tell a rewrite from growth or from a new hard link, so checksums decide.
    fn judge(&mut self) -> io::Result<Reading> {
        let source = &self.source;
        let file = source.file.as_ref().filter(|_| self.generated.is_none());
        let Some((file, before)) = file else { return Ok(Reading::Sound) };
        let (len, checksum) = (source.member.len, self.checksum.finish());
        let expected = self.expected.take().transpose()?;
        // A network file system must be asked again, unless the file has only just been opened.
        let now =
            if source.is_small() { sys::metadata_of(file) } else { sys::fresh_metadata(file) }?;
        let looks = |it: &Metadata| (it.len(), it.modified().ok(), sys::change_time(it));
        let was_touched = looks(&now) != looks(before) || now.len() != len;
        let is_sound = match expected {
            Some(expected) => expected == checksum && now.len() >= len,
            // Growth may have come with a rewrite of what had not been read yet.
            None => now.len() == len,
        };
        if !is_sound
            || was_touched && !(source.has_same_holes() && checksum_of(source)? == checksum)
        {
            return Ok(Reading::Changed);
        }
        Ok(if now.len() > len { Reading::Grew } else { Reading::Sound })
    }
}

/// A file that is in use is likely to change, and may do so with no trace in its times: within one tick of
/// the clock, or through a mapping.
fn seems_in_use(source: &OpenEntry) -> bool {
    source.file.as_ref().is_some_and(|(file, metadata)| {
        source.is_second_reading
            || Preserved::of(metadata).is_some_and(|stamp| stamp.is_recent())
            || source.member.stored_len() > ONE_READ && sys::has_writer(file)
    })
}

/// The checksum of the whole file, to the length that it has at the end of this pass. If the next
/// pass agrees, the file had just that length and that data in between.
fn checksum_ahead(source: &mut OpenEntry) -> io::Result<u64> {
    let mut checksum = XxHash3_64::new();
    add_to_checksum(source, 0, &mut checksum)?;
    for _ in 0..MAX_CATCH_UPS {
        let done = source.member.len;
        match &source.file {
            Some((file, _)) if sys::metadata_of(file)?.len() > done => source.renew()?,
            _ => break,
        }
        add_to_checksum(source, done, &mut checksum)?;
    }
    Ok(checksum.finish())
}

fn checksum_of(source: &OpenEntry) -> io::Result<u64> {
    let mut checksum = XxHash3_64::new();
    add_to_checksum(source, 0, &mut checksum).map(|()| checksum.finish())
}

/// Adds what the member's extents hold now, from the offset `start` on.
fn add_to_checksum(source: &OpenEntry, start: u64, checksum: &mut XxHash3_64) -> io::Result<()> {
    let Some((file, _)) = &source.file else { return Ok(()) };
    let mut buffer = Buffer::default();
    for mut extent in source.member.stored_extents() {
        extent.start = extent.start.max(start);
        while !extent.is_empty() {
            let room = buffer.spare((extent.end - extent.start).min(CHECKSUM_STEP) as usize)?;
            match file.read_at(room, extent.start) {
                Ok(0) => return Ok(()),
                Ok(count) => {
                    checksum.write(&room[..count]);
                    extent.start += count as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}
