//! What is known of a file whose armor or first header may be damaged, and how such a file is unlocked.

use std::sync::Arc;

use super::landmarks::Landmarks;
use super::opening::LateStart;
use super::rewritable::Rewritable;
use crate::decryptor::Decryptor;
use crate::error::{Error, Result};
use crate::format::Header;
use crate::io::armor::Decoding;
use crate::io::{StorageExt, Tolerant};
use crate::keys::Answers;
use crate::payload::{Payload, last_segment_in};

/// The binary form of an input, in which bad sectors read as zeros.
#[derive(Clone)]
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
        // The first header may be a stranger's that an interrupted overwrite has left there. If no
        // segment follows it, the file that lies under it is the one to salvage.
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
