//! Changes who can open a file.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use super::landmarks::Landmarks;
use super::opening::open_strictly;
use super::owners::owners;
use super::recovery::{Purpose, Recovery};
use super::rewritable::Rewritable;
use super::{EncryptedFile, UnlockedFile};
use crate::decryptor::Decryptor;
use crate::encryptor::Encryptor;
use crate::error::{Error, Result};
use crate::format::{EndMark, Header, LARGE_FILE, Slot};
use crate::io::armor::{Armor, Decoded};
use crate::io::{Discard, Input, Sink, Source, StorageExt, Tolerant, copy, fill, spool, zeroed};
use crate::keys::Recipient;
use crate::payload::{Digest, End, Extent, NewFile, Payload, Reader, Run, Walk};

impl<'a> EncryptedFile<'a> {
    /// Opens `file` by either of its headers, for [`UnlockedFile::rekey`]. The caller should hold its lock.
    ///
    /// Armor is first decoded into a temporary file.
    ///
    /// # Errors
    ///
    /// Those of [`Self::recover`], and [`Error::OtherText`].
    pub fn open_to_rekey(file: &'a File) -> Result<Self> {
        Self::open_rewritable(file)
    }

    pub(super) fn open_rewritable(file: &'a dyn Rewritable) -> Result<Self> {
        let storage = Arc::new(Tolerant::new(file));
        let decoded = match Decoded::new(Source::storage(&*storage)?) {
            Ok((prefix, Decoded::Armored(mut text))) => {
                let (decoded, copied) = spool(|sink| copy(&mut prefix.chain(&mut text), sink))?;
                copied?;
                if text.has_other_text() {
                    return Err(Error::OtherText);
                }
                Some(Arc::new(Tolerant::new(decoded)))
            }
            Ok(_) | Err(Error::NotAegisx(_) | Error::EncryptedByOtherTool(_)) => None,
            Err(error) => return Err(error),
        };
        let mut opened = Self::new(Some(Arc::clone(&storage)), Vec::new());
        opened.armored = decoded.is_some();
        let (purpose, binary) =
            (Purpose::Rekey(decoded.is_none().then_some(file)), decoded.unwrap_or(storage));
        let landmarks = Landmarks::at_ends(&*binary)?;
        opened.open_copies(binary, landmarks, None, purpose)?;
        let prefix = opened.headers[0].prefix().to_vec();
        opened.headers.retain(|header| header.prefix() == prefix);
        Ok(opened)
    }

    /// Has [`Self::unlock`] try the spare header first. A rekey writes that first, so where the two
    /// differ it is the newer.
    pub(crate) fn prefer_spare(&mut self) {
        self.headers.reverse();
    }

    /// Whether the file starts with [`Self::header`], and has the same as its spare. This needs no
    /// key, and says nothing of what lies between.
    ///
    /// # Errors
    ///
    /// [`Error::Read`], and [`Error::InvalidSettings`] unless [`Self::open_to_rekey`] opened it.
    pub(crate) fn has_both_headers(&self) -> Result<bool> {
        let (Recovery { binary, landmarks, .. }, _) = self.opened_to_rekey()?;
        let header = self.header().bytes();
        let holds = |offset| Ok::<_, Error>(binary.bytes_at(offset, header.len())? == header);
        Ok(matches!(landmarks.magics[..], [0, spare] if holds(0)? && holds(spare)?))
    }

    /// For each of [`Rekey::slots`], whether a credential of `decryptor` opens it. A plugin is not
    /// asked again about a slot that this file has already offered it.
    ///
    /// # Errors
    ///
    /// Those of [`Self::slots_opened_by`].
    pub(crate) fn slots_opened_after(
        &mut self,
        rekey: &Rekey,
        decryptor: &Decryptor,
    ) -> Result<Vec<bool>> {
        let (header, engine) = (rekey.future_header()?, decryptor.machine.engine()?);
        decryptor.unwrappers.opened_slots(&header, engine, &mut self.answers)
    }

    fn opened_to_rekey(&self) -> Result<(&Recovery<'a>, Option<&'a dyn Rewritable>)> {
        match &self.recovery {
            Some(recovery @ Recovery { purpose: Purpose::Rekey(file), .. }) => {
                Ok((recovery, *file))
            }
            _ => Err(Error::InvalidSettings("the file was not opened by `open_to_rekey`")),
        }
    }
}

impl<'a> UnlockedFile<'a> {
    /// Checks the size and the last segment of the file, and prepares to change it.
    ///
    /// # Errors
    ///
    /// [Damage](Error::is_damage) for a file of the wrong size, since writing its "spare" would
    /// overwrite data. [`Error::InvalidSettings`] unless [`EncryptedFile::open_to_rekey`] opened it.
    pub fn rekey(&self) -> Result<Rekey<'a>> {
        let (Recovery { binary, .. }, file) = self.opened_to_rekey()?;
        let (payload, layout) = (Arc::clone(&self.payload), self.header().layout());
        let end = End::find(&payload, &*binary.inner)?;
        let Some(payload_len) =
            layout.payload_len(binary.end()?).filter(|_| end.is_some_and(|end| end.fits_size))
        else {
            let mut walk = Walk::new(payload, Extent::END, end);
            let run = Run { threads: 1, progress: &mut drop };
            walk.run(segments(binary, layout.header_len)?, &mut Discard, run)?;
            return Err(Error::InputShrank);
        };
        // A copy that cannot be read is a bad copy, which a write may well mend.
        let trailer =
            binary.bytes_at(layout.header_len as u64 + payload_len, layout.trailer_len())?;
        let first = payload.header_copy(&binary.bytes_at(0, layout.header_len)?);
        let mark = EndMark { payload_len, header_len: layout.header_len };
        Ok(Rekey {
            is_sound: first.is_some()
                && first == payload.header_copy(&trailer)
                && EndMark::parse(&trailer) == Some(mark),
            first_is_current: first.as_ref() == Some(&payload.header),
            change: Change::Header(payload.header.clone()),
            binary: Arc::clone(binary),
            file,
            payload,
            payload_len,
            is_large: payload_len >= LARGE_FILE,
        })
    }
}

fn segments<'a>(binary: &'a Tolerant, header_len: usize) -> Result<Source<'a>> {
    let mut source = Source::storage(&*binary.inner)?;
    source.advance(header_len as u64);
    Ok(source)
}

/// A change to a file, which is made by [`Self::write_in_place`] or [`Self::copy_to`].
///
/// It starts as a repair: both header copies become the one that was unlocked.
#[must_use]
pub struct Rekey<'a> {
    payload: Arc<Payload>,
    payload_len: u64,
    /// Whether the header gets room to grow, and may be changed in place.
    pub(super) is_large: bool,
    binary: Arc<Tolerant<'a>>,
    /// None if it is armored.
    file: Option<&'a dyn Rewritable>,
    first_is_current: bool,
    is_sound: bool,
    change: Change,
}

enum Change {
    Header(Header),
    Payload(NewFile),
}

impl Rekey<'_> {
    /// Whether both header copies and the end mark hold and agree, so that there is nothing to repair.
    pub fn is_sound(&self) -> bool {
        self.is_sound
    }

    /// Keeps the slots that `keep` accepts by their position, and adds one for each credential of
    /// `encryptor`, except for a recipient who [owns](UnlockedFile::slot_owners) one that is kept.
    /// The payload stays as it is.
    ///
    /// If an `age1…` or `age1pq1…` recipient of `encryptor` owns a slot of type 3 or 4, as release
    /// 0.1 wrote them, a new slot replaces it. A token's plugin can open only the new one.
    ///
    /// # Errors
    ///
    /// Those of [`Encryptor::new_file`], also if no slot would be left.
    pub fn change_slots(
        &mut self,
        keep: impl Fn(usize) -> bool,
        encryptor: &Encryptor,
    ) -> Result<()> {
        let Payload { header: current, file_key, .. } = &*self.payload;
        let kept = current.slots.iter().enumerate().filter(|&(i, _)| keep(i));
        let slots = encryptor.slots(
            kept.map(|(_, slot)| slot.clone()).collect(),
            file_key,
            current.fixed,
        )?;
        let len = if self.is_large && Header::len_for(&slots, false)? <= current.len() {
            current.len()
        } else {
            Header::len_for(&slots, self.is_large)?
        };
        self.change = Change::Header(file_key.header(current.fixed, &slots, len)?);
        Ok(())
    }

    /// Encrypts the data anew under a new file key, which only the credentials of `encryptor` open.
    /// The cipher, the segment size, the padding and the armor stay as they are.
    ///
    /// # Errors
    ///
    /// Those of [`Encryptor::new_file`].
    pub fn reencrypt(&mut self, encryptor: &Encryptor) -> Result<()> {
        let current = &self.payload.header;
        let alike =
            (encryptor.clone().cipher(current.cipher()).segment_size(current.segment_size()))
                .pad(current.is_padded())
                .armor(self.file.is_none());
        self.change = Change::Payload(alike.new_file()?);
        Ok(())
    }

    /// The id that the file will have.
    pub fn file_id(&self) -> [u8; 16] {
        match &self.change {
            Change::Header(header) => header.file_id(),
            Change::Payload(file) => file.fixed.file_id,
        }
    }

    /// The header that the file will have, unless it is encrypted anew. A [`Parity`](crate::Parity)
    /// should save it before the file is changed.
    pub(crate) fn header(&self) -> Option<&Header> {
        match &self.change {
            Change::Header(header) => Some(header),
            Change::Payload(_) => None,
        }
    }

    /// The slots that the file will have.
    pub fn slots(&self) -> &[Slot] {
        match &self.change {
            Change::Header(header) => &header.slots,
            Change::Payload(file) => &file.slots,
        }
    }

    /// What [`UnlockedFile::slot_owners`] will say of those slots.
    pub fn slot_owners(&self, recipients: &[Recipient]) -> Vec<Option<usize>> {
        let (file_key, fixed) = match &self.change {
            Change::Header(header) => (&self.payload.file_key, header.fixed),
            Change::Payload(file) => (&file.file_key, file.fixed),
        };
        owners(file_key, fixed, self.slots(), recipients)
    }

    /// The header that the file will have, but for its room if it is encrypted anew.
    fn future_header(&self) -> Result<Header> {
        match &self.change {
            Change::Header(header) => Ok(header.clone()),
            Change::Payload(NewFile { file_key, fixed, slots, .. }) => {
                file_key.header(*fixed, slots, Header::len_for(slots, false)?)
            }
        }
    }

    /// Whether the file is binary and has 16 MiB or more, and its header has room for the change.
    ///
    /// In a smaller file the two copies may share a sector, so it is safer to replace it whole.
    pub fn fits_in_place(&self) -> bool {
        let fits =
            matches!(&self.change, Change::Header(new) if new.len() == self.payload.header.len());
        fits && self.file.is_some() && self.is_large
    }

    /// Overwrites both header copies and syncs them, in an order that leaves a whole one at every
    /// moment. The file must have been opened for writing.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSettings`] unless it [fits](Self::fits_in_place). After [`Error::Write`], the
    /// file opens with the old or with the new credentials.
    pub fn write_in_place(self) -> Result<()> {
        match (self.fits_in_place(), self.file, &self.change) {
            (true, Some(file), Change::Header(header)) => {
                self.overwrite(file, header).map_err(Error::Write)
            }
            _ => Err(Error::InvalidSettings("this change cannot be made in place")),
        }
    }

    fn overwrite(&self, file: &dyn Rewritable, header: &Header) -> io::Result<()> {
        let current = &self.payload.header;
        let write =
            |bytes: &[u8], offset| file.write_all_at(bytes, offset).and_then(|()| file.sync());
        // The spare goes first, so the first header must be one that the caller can open. A bad
        // spare needs no mending: it is overwritten next.
        if self.first_is_current {
            // A run that was killed may have left the first header good in the cache only.
            file.sync()?;
        } else {
            write(current.bytes(), 0)?;
        }
        write(&header.trailer(self.payload_len), current.len() as u64 + self.payload_len)?;
        write(header.bytes(), 0)
    }

    /// Writes the whole changed file to `sink`, and finishes that. Only encrypting anew tells
    /// `progress` how many bytes are done so far.
    ///
    /// # Errors
    ///
    /// Those of the file and of `sink`. Encrypting anew also fails on any [damage](Error::is_damage).
    pub fn copy_to(
        self,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<()> {
        let header = match self.change {
            Change::Header(header) => header,
            Change::Payload(file) => {
                let (first, segments, _) = open_strictly(Source::storage(&*self.binary.inner)?)?;
                if first != self.payload.header {
                    return Err(Error::HeadersDiffer);
                }
                let plaintext = Reader::new(self.payload, Decoded::Binary(segments));
                return file.encrypt(Source::reader(plaintext), sink, progress).map(drop);
            }
        };
        let mut armor = Armor::new(self.file.is_none());
        let mut rest = segments(&self.binary, self.payload.header.len())?.take(self.payload_len);
        let mut buffer = zeroed(256 << 10)?;
        armor.put(&[header.bytes()], sink)?;
        while rest.limit() > 0 {
            match fill(&mut rest, &mut buffer)? {
                0 => return Err(Error::InputShrank),
                len => armor.put(&[&buffer[..len]], sink)?,
            }
        }
        armor.put(&[&header.trailer(self.payload_len)], sink)?;
        armor.finish(sink)
    }

    /// Writes the file that [`Self::reencrypt`] has prepared, but with `data` in place of the old
    /// data. Returns the digest of the new file, to be signed.
    ///
    /// # Errors
    ///
    /// Those of `data` and of `sink`, and [`Error::InvalidSettings`] without [`Self::reencrypt`].
    pub(crate) fn encrypt_instead(
        self,
        data: Source,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> Result<Digest> {
        let Change::Payload(file) = self.change else {
            return Err(Error::InvalidSettings("only a new payload has a new digest"));
        };
        file.encrypt_and_digest(data, sink, progress)
    }
}

impl std::fmt::Debug for Rekey<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rekey").field("slots", &self.slots().len()).finish_non_exhaustive()
    }
}
