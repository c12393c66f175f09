//! Opens a file whose armor or first header may be damaged.

use std::sync::Arc;

use super::EncryptedFile;
use super::landmarks::Landmarks;
use super::opening::{Candidates, LateStart};
use super::rekey::Rewritable;
use crate::Decryptor;
use crate::error::{Error, Result};
use crate::format::{Header, PREFIX_LEN};
use crate::io::armor::{self, Decoding};
use crate::io::{Source, Storage, StorageExt, Tolerant, copy, spool};
use crate::keys::Answers;
use crate::payload::{Payload, last_segment_in};

/// The binary form of an input, in which bad sectors read as zeros.
pub(super) struct Recovery<'a> {
    pub binary: Arc<Tolerant<'a>>,
    pub landmarks: Landmarks,
    /// How `binary` was made, if the input is damaged armor.
    pub decoding: Option<Decoding>,
    pub late_start: Option<LateStart>,
    pub purpose: Purpose<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Salvage,
    /// Only an authentic header will do. The file is given if it can be changed in place.
    Rekey(Option<&'a dyn Rewritable>),
}

impl<'a> EncryptedFile<'a> {
    /// Opens the first file in `source`, by whatever is left of its armor and of its two headers.
    ///
    /// Armor, and a source that is not storage, are first copied to a temporary file, still
    /// encrypted.
    ///
    /// # Errors
    ///
    /// Those of [`Self::open`], [`Error::LostHeaders`] and [`Error::TemporaryFile`].
    pub fn recover(mut source: Source<'a>) -> Result<Self> {
        let storage = match source.stored() {
            Some((storage, _)) => Tolerant::new(storage),
            None => {
                let (file, copied) = spool(|sink| copy(&mut source, sink))?;
                copied.map(|()| Tolerant::new(file))?
            }
        };
        let mut file = Self::new(Some(Arc::new(storage)), Vec::new());
        file.start_recovery()?;
        Ok(file)
    }

    /// Opens the file again, as [`Self::recover`] does.
    pub(super) fn start_recovery(&mut self) -> Result<()> {
        let needs_storage = "a stream can be salvaged only if `recover` opened it";
        let storage = self.storage.clone().ok_or(Error::InvalidSettings(needs_storage))?;
        let decoded = armor::recover(&*storage)?;
        self.armored = decoded.is_some();
        let (binary, decoding) = match decoded {
            Some((binary, decoding)) => (Arc::new(Tolerant::new(binary)), Some(decoding)),
            None => (storage, None),
        };
        // If the ends fit each other, nothing lies between them but this file.
        let mut landmarks = Landmarks::at_ends(&*binary)?;
        let prefix = |offset| binary.bytes_at(offset, PREFIX_LEN);
        let is_one_file = match (&landmarks.magics[..], &landmarks.marks[..]) {
            (&[0, spare], [mark]) => mark.origin() == 0 && prefix(0)? == prefix(spare)?,
            _ => false,
        };
        if !is_one_file {
            landmarks = Landmarks::everywhere(&*binary)?;
        }
        self.open_copies(binary, landmarks, decoding, Purpose::Salvage)
    }

    pub(super) fn open_copies(
        &mut self,
        binary: Arc<Tolerant<'a>>,
        landmarks: Landmarks,
        decoding: Option<Decoding>,
        purpose: Purpose<'a>,
    ) -> Result<()> {
        let Candidates { headers, late_start } = Candidates::find(&*binary, &landmarks)?;
        self.headers = headers;
        self.recovery = Some(Recovery { binary, landmarks, decoding, late_start, purpose });
        Ok(())
    }

    /// The input, if it is stored and not armored.
    pub(super) fn binary_storage(&self) -> Option<&dyn Storage> {
        self.strict_storage().filter(|_| !self.armored).map(|storage| storage as _)
    }
}

impl Recovery<'_> {
    pub fn unlock(
        &self,
        decryptor: &Decryptor,
        headers: &[Header],
        answers: &mut Answers,
    ) -> Result<Payload> {
        let is_salvage = matches!(self.purpose, Purpose::Salvage);
        let payload = match decryptor.payload(headers, answers, is_salvage) {
            // With no checksum to go by, a wrong key cannot be told from a damaged slot.
            Err(Error::WrongKey(_) | Error::Unsupported(_) | Error::DamagedHeader(_))
                if headers.iter().all(|header| header.is_remnant) =>
            {
                return Err(Error::LostHeaders { next_file: None });
            }
            payload => payload?,
        };
        match headers {
            [first, .., overwritten]
                if is_salvage
                    && !first.is_remnant
                    && self.late_start.is_none()
                    && overwritten.prefix() != payload.header.prefix()
                    && overwritten.prefix() != first.prefix()
                    && !self.starts_with(&payload)? =>
            {
                decryptor.payload(std::slice::from_ref(overwritten), answers, true)
            }
            _ => Ok(payload),
        }
    }

    /// Whether either of the first two segments was sealed under this header.
    fn starts_with(&self, payload: &Payload) -> Result<bool> {
        let sealed = payload.segment_size().sealed();
        for index in 0..2 {
            let bytes = self.binary.bytes_at(payload.layout().segment_offset(index), sealed)?;
            if payload.try_open(index, &bytes)?.is_some()
                || last_segment_in(payload, index, &bytes, None)?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
