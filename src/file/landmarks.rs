//! The places in an input that can be recognised without a key: headers, end marks and BEGIN lines.
//! Anyone can forge them, so each is only a hint.

use std::ops::ControlFlow;

use crate::error::Result;
use crate::format::{END_MARK_LEN, END_SIGNATURE, EndMark, MAGIC};
use crate::io::{Storage, StorageExt, armor};

/// Only this many of each kind are noted, which bounds the work that a crafted file can cause.
const MAX_OF_A_KIND: usize = 256;

#[derive(Clone, Default)]
pub(super) struct Landmarks {
    /// Where headers seem to start, in order.
    pub magics: Vec<u64>,
    pub marks: Vec<Mark>,
    /// Where armored files start.
    pub armors: Vec<u64>,
}

/// An end mark, and the offset after it.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub stated: EndMark,
    pub end: u64,
}

impl Mark {
    pub fn ending_at(storage: &dyn Storage, end: u64) -> Result<Option<Self>> {
        let Some(start) = end.checked_sub(END_MARK_LEN as u64) else { return Ok(None) };
        let stated = EndMark::parse(&storage.bytes_at(start, END_MARK_LEN)?);
        Ok(stated.map(|stated| Self { stated, end }))
    }

    /// Where the spare header is, if there is room for one.
    pub fn spare(self) -> Option<u64> {
        self.end.checked_sub((self.stated.header_len + END_MARK_LEN) as u64)
    }

    /// Where this end mark's file starts, if no bytes were inserted in it or lost from it.
    pub fn origin(self) -> i128 {
        i128::from(self.end) - i128::from(self.stated.file_len())
    }
}

impl Landmarks {
    /// Only the places where a whole file has its landmarks. This takes constant time.
    pub fn at_ends(storage: &dyn Storage) -> Result<Self> {
        let mark = Mark::ending_at(storage, storage.end()?)?;
        let mut magics = Vec::new();
        for offset in [0].into_iter().chain(mark.and_then(Mark::spare).filter(|&spare| spare > 0)) {
            magics.extend((storage.bytes_at(offset, MAGIC.len())? == MAGIC).then_some(offset));
        }
        Ok(Self { magics, marks: mark.into_iter().collect(), armors: Vec::new() })
    }

    pub fn everywhere(storage: &dyn Storage) -> Result<Self> {
        let mut found = Self::default();
        let needles = [&MAGIC[..], END_SIGNATURE, armor::BEGIN];
        storage.find_each(0..storage.end()?, &needles, |needle, offset| {
            match needle {
                0 if found.magics.len() < MAX_OF_A_KIND => found.magics.push(offset),
                1 if found.marks.len() < MAX_OF_A_KIND => {
                    let end = offset + END_SIGNATURE.len() as u64;
                    found.marks.extend(Mark::ending_at(storage, end)?);
                }
                2 if found.armors.len() < MAX_OF_A_KIND => found.armors.push(offset),
                _ => {}
            }
            Ok(ControlFlow::<()>::Continue(()))
        })?;
        Ok(found)
    }

    /// The end mark after the header at `offset`, if that is a spare.
    pub fn mark_after(&self, offset: u64) -> Option<Mark> {
        self.marks.iter().copied().find(|mark| mark.spare() == Some(offset))
    }
}
