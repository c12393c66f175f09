//! Salvages a file: finds its segments, and passes them on in order.

use std::sync::Arc;

use super::clues::Clues;
use super::map::Map;
use super::{Ignored, Leftover, Loss, Salvaged, leftovers, search};
use crate::decryptor::Decryptor;
use crate::error::{Error, Result};
use crate::file::opening::has_ciphertext_before;
use crate::file::recovery::Purpose;
use crate::file::{EncryptedFile, UnlockedFile};
use crate::io::{Discard, Sink, StorageExt};
use crate::payload::{End, Trim, running_total};

impl EncryptedFile<'_> {
    /// Does what [`UnlockedFile::survey`] does, for a file that could not be unlocked because its
    /// first header is damaged. Another copy of the header may still open.
    pub(crate) fn survey_despite_header(
        &mut self,
        decryptor: &Decryptor,
        progress: impl FnMut(u64) + Send,
    ) -> Result<Salvaged> {
        if self.storage.is_none() {
            return Ok(Salvaged {
                lost: vec![Loss { offset: 0, len: None }],
                ..Salvaged::default()
            });
        }
        self.start_recovery()?;
        self.unlock(decryptor)?.survey(progress)
    }
}

impl UnlockedFile<'_> {
    /// Puts each authentic segment at its own offset, with zeros in the holes between, and finishes
    /// `sink`. Time is linear in the size of the input.
    ///
    /// A file that [`EncryptedFile::open`] opened is first opened again, as by [`EncryptedFile::recover`].
    ///
    /// # Errors
    ///
    /// Those of [`EncryptedFile::recover`], of [`EncryptedFile::unlock`] and of `sink`. Lost data is no error.
    pub fn salvage(
        &mut self,
        sink: &mut dyn Sink,
        mut progress: impl FnMut(u64),
    ) -> Result<Salvaged> {
        // Each segment is read twice: to find it, and to pass it on.
        let mut total = 0;
        self.find_and_put(Some(sink), &mut |len| {
            total += len;
            progress(total / 2);
        })
    }

    /// What [`Self::salvage`] would report. It doesn't read again what [`Self::verify`] has proved.
    ///
    /// A stream cannot be searched. After a read of one has failed, all that is known is where its
    /// good data stops.
    ///
    /// # Errors
    ///
    /// Those of [`Self::salvage`].
    pub fn survey(&mut self, progress: impl FnMut(u64) + Send) -> Result<Salvaged> {
        if self.storage.is_some() {
            return self.find_and_put(None, &mut running_total(progress));
        }
        let rest = Loss { offset: self.proven.len, len: None };
        let lost = if self.proven.includes_last { Vec::new() } else { vec![rest] };
        Ok(Salvaged { lost, ..Salvaged::default() })
    }

    fn find_and_put(
        &mut self,
        sink: Option<&mut dyn Sink>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Salvaged> {
        let proven_header = self.header().clone();
        if !self.recovery.as_ref().is_some_and(|open| matches!(open.purpose, Purpose::Salvage)) {
            self.reopen_for_salvage()?;
        }
        let (payload, recovery) =
            (Arc::clone(&self.payload), self.recovery.as_ref().ok_or(Error::Poisoned)?);
        let is_proven = !self.armored && proven_header == payload.header;
        let proven = payload.segment_size().index_of(if is_proven { self.proven.len } else { 0 });

        let mut map = Map::new(&payload, &*recovery.binary, progress)?;
        let clues = Clues::gather(&map, &recovery.landmarks)?;
        let decoding = recovery.decoding.as_ref();
        let is_late =
            self.headers.last().is_some_and(|late| late.prefix() == payload.header.prefix());
        let late_start = recovery.late_start.filter(|_| is_late);
        let line = decoding.and_then(|decoding| decoding.line);
        search::run(&mut map, &clues, proven, line, late_start.map(|start| start.offset))?;
        let late_start = late_start.filter(|start| !map.has_piece_before(start.offset));
        let in_input = |offset| decoding.map_or(Some(offset), |decoding| decoding.start_of(offset));
        if let Some(start) = late_start.filter(|start| start.follows_landmark) {
            return Err(Error::LostHeaders { next_file: in_input(start.offset) });
        }
        let stated_len = clues.stated_len(&map);
        let mut salvaged = put_in_order(&mut map, stated_len, sink)?;
        // If data is missing, the ciphertext before the start is likelier that data than another
        // file.
        let unexplained = late_start.filter(|_| salvaged.lost.is_empty());
        salvaged.follows_ciphertext =
            unexplained.map(|start| in_input(start.offset).unwrap_or(start.offset));
        salvaged.ignored.extend(leftovers::list(&map, &clues)?);
        salvaged.ignored.sort_by_key(|ignored| ignored.range.start);
        if let (Some(decoding), Some(input)) = (decoding, &self.storage) {
            let lens = [recovery.binary.end()?, input.end()?];
            if let Some(start) = decoding.start_of(0)
                && has_ciphertext_before(&**input, start)?
            {
                salvaged.follows_ciphertext = Some(start);
            }
            leftovers::add_those_of_armor(&mut salvaged.ignored, decoding, lens);
        }
        salvaged.met_bad_sector = self.storage.as_ref().is_some_and(|input| input.met_bad_sector());
        Ok(salvaged)
    }
}

/// Puts the segments of `map` into `sink` in order, and lists the holes between them. With no sink,
/// nothing is read. `stated_len` is the plaintext's length by the file's own end mark.
fn put_in_order(
    map: &mut Map,
    stated_len: Option<u64>,
    mut sink: Option<&mut dyn Sink>,
) -> Result<Salvaged> {
    let (payload, size) = (map.payload, map.payload.segment_size());
    let data_len = match &map.last {
        Some((index, last)) => match End::data_len(payload, *index, last, |i| map.open(i)) {
            Err(Error::DamagedPadding) => None,
            len => len?,
        },
        None => None,
    };
    // A hole in the padding loses nothing.
    let data_end = data_len.unwrap_or(u64::MAX);
    let (mut trim, mut discard) = (Trim::new(0..data_end, false), Discard);
    let padding_kept = payload.header.fixed.padded && data_len.is_none();
    let mut salvaged = Salvaged { padding_kept, ..Salvaged::default() };
    let (mut next_index, mut end, mut has_last) = (0, 0, false);

    map.pieces.sort_by_key(|piece| (piece.indices.start, piece.offset));
    for piece in map.pieces.clone() {
        let mut repeated = piece.indices.start..piece.indices.end.min(next_index);
        for index in piece.indices.start.max(next_index)..piece.indices.end {
            let plaintext = match sink {
                Some(_) => match map.open_in(&piece, index)? {
                    // A failing disk may not give again what it gave once.
                    None => continue,
                    plaintext => plaintext,
                },
                None => None,
            };
            let (offset, len) = (size.plain_offset(index), map.plain_len(index));
            let hole = offset.min(data_end).saturating_sub(end);
            salvaged.lost.extend((hole > 0).then_some(Loss { offset: end, len: Some(hole) }));
            if let (Some(sink), Some(plaintext)) = (&mut sink, plaintext) {
                trim.put_zeros(offset - end, *sink)?;
                trim.put(&[plaintext.bytes()], *sink)?;
                (map.progress)(len as u64);
            }
            (next_index, end, has_last) = (index + 1, offset + len as u64, len < size.plain());
        }
        if let Some(last) = repeated.next_back() {
            let start = piece.offset_of(piece.indices.start, size);
            let range = start..piece.offset_of(last, size) + map.sealed_len(last) as u64;
            salvaged.ignored.push(Ignored { range, kind: Leftover::Repeat, in_armor: false });
        }
    }
    if !has_last && end < data_end {
        // The output stops here: no tag vouches for how much more there was.
        let len = data_len.or(stated_len).and_then(|len| len.checked_sub(end));
        salvaged.lost.push(Loss { offset: end, len });
    }
    sink.unwrap_or(&mut discard).finish()?;
    Ok(salvaged)
}
