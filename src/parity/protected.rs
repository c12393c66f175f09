//! A file with its parity, which reads as the file should be.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::blocks::Blocks;
use super::code::Decoder;
use super::file::{OwnedStorage, Parity};
use super::frame::{Ends, Frame};
use super::table::Table;
use crate::error::{Error, Result};
use crate::format::Header;
use crate::io::{Storage, StorageExt, zeroed};

const MAX_READ_LEN: usize = 512 << 10;

/// How many bytes are worked on at a time. No result depends on these.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// One thread's share of a scrub.
    pub task_len: usize,
    /// One read of the search for bytes that have moved.
    pub window_len: usize,
    /// Rebuilt blocks wait for the reader in this much memory. Past it, a group is rebuilt again.
    pub max_kept_len: usize,
}

const LIMITS: Limits = Limits { task_len: 8 << 20, window_len: 256 << 10, max_kept_len: 128 << 20 };

/// An encrypted file together with its [`Parity`].
///
/// As [`Storage`] it is the file with its damage undone, as far as the parity can do that, and
/// nothing is written anywhere. What cannot be rebuilt reads as it is stored, and so do any bytes
/// after the file's end. A group is rebuilt only when a read meets a damaged block of it.
pub struct ProtectedFile<'a> {
    pub(super) file: OwnedStorage<'a>,
    pub(super) parity: Parity<'a>,
    pub(super) frame: Frame,
    pub(super) limits: Limits,
    /// The header and the trailer, made from the saved header, for a file that has lost both of its own.
    saved_ends: Option<Ends>,
    tables: Mutex<HashMap<u64, Option<Table>>>,
    kept: Mutex<Kept>,
    pub(super) has_passed_damage: AtomicBool,
}

#[derive(Default)]
struct Kept {
    decoder: Option<Decoder>,
    blocks: BTreeMap<u64, Vec<u8>>,
    hopeless_groups: HashSet<u64>,
}

impl<'a> Parity<'a> {
    /// Joins the parity to its file, by either of that file's headers.
    ///
    /// # Errors
    ///
    /// [`Error::ForeignParity`], [`Error::UnusableParity`], [`Error::Read`], and those of a header
    /// whose checksum holds but which cannot be read.
    pub fn with_file(self, file: impl Storage + Send + Sync + 'a) -> Result<ProtectedFile<'a>> {
        Ok(ProtectedFile {
            frame: Frame::find(&file, &self)?,
            file: Box::new(file),
            parity: self,
            limits: LIMITS,
            saved_ends: None,
            tables: Mutex::default(),
            kept: Mutex::default(),
            has_passed_damage: AtomicBool::new(false),
        })
    }
}

impl<'a> ProtectedFile<'a> {
    /// Its parity file.
    pub(crate) fn parity(&self) -> &Parity<'a> {
        &self.parity
    }

    /// The header that it reads with, which is not authenticated. Nothing, if both copies are lost.
    pub fn header(&self) -> Option<&Header> {
        self.ends().map(|ends| &ends.header)
    }

    /// Lets the header that the parity has saved stand in if both of the file's own are lost.
    /// That may bring back removed slots.
    ///
    /// # Errors
    ///
    /// [`Error::Read`], and [`Error::UnusableParity`] if it is needed and is lost too.
    pub(crate) fn use_saved_header(&mut self) -> Result<()> {
        if self.frame.ends.is_none() {
            let lost = Error::UnusableParity("both copies of its saved header are damaged");
            let header = self.parity.saved_header()?.ok_or(lost)?;
            self.saved_ends = Some(Ends::of(header, self.parity.descriptor.payload_len));
        }
        Ok(())
    }

    /// Whether a read has met bytes of the payload that could not be checked or rebuilt.
    pub(crate) fn has_passed_damage(&self) -> bool {
        self.has_passed_damage.load(Ordering::Relaxed)
    }

    /// Frees the memory that reads have taken for rebuilding.
    pub(crate) fn forget_rebuilt(&self) {
        *self.kept.lock().unwrap_or_else(PoisonError::into_inner) = Kept::default();
    }

    pub(super) fn ends(&self) -> Option<&Ends> {
        self.frame.ends.as_ref().or(self.saved_ends.as_ref())
    }

    pub(super) fn payload(&self) -> Blocks<'_> {
        Blocks {
            storage: &*self.file,
            size: self.frame.size,
            start: self.frame.payload_start,
            len: self.parity.descriptor.payload_len,
            block_len: self.parity.descriptor.shape.block_len,
        }
    }

    /// The size that the file should have.
    pub(super) fn whole_len(&self) -> u64 {
        let Blocks { start, len, .. } = self.payload();
        self.ends()
            .map_or(start + len, |ends| (ends.header.len() + ends.trailer.len()) as u64 + len)
    }

    fn len(&self) -> u64 {
        let whole_len = self.whole_len();
        // No more can be rebuilt than there is parity, whatever length that claims.
        let most = self.frame.size + self.parity.size + (whole_len - self.payload().len);
        match self.saved_ends {
            Some(_) => whole_len.min(most),
            None => whole_len.min(most).max(self.frame.size),
        }
    }

    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let len = (buffer.len().min(MAX_READ_LEN) as u64).min(self.len().saturating_sub(offset));
        let (buffer, payload) = (&mut buffer[..len as usize], self.payload());
        let start = self.ends().map_or(payload.start, |ends| ends.header.len() as u64);
        let mut copy = |mut bytes: &[u8]| bytes.read(buffer).map_err(Error::Read);
        match (offset.checked_sub(start), self.ends()) {
            _ if len == 0 => Ok(0),
            (None, Some(ends)) => copy(&ends.header.bytes()[offset as usize..]),
            (None, None) => {
                self.read_stored(&mut buffer[..len.min(start - offset) as usize], offset)
            }
            (Some(within), _) if within < payload.len => {
                self.read_payload(&mut buffer[..len.min(payload.len - within) as usize], within)
            }
            (Some(past), Some(ends)) if offset < self.whole_len() => {
                copy(&ends.trailer[(past - payload.len) as usize..])
            }
            (Some(_), _) => self.read_stored(buffer, offset),
        }
    }

    /// Fills `buffer` from the file as it is, and with zeros where that is cut off.
    fn read_stored(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let len = self.frame.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        self.file.fill_at(&mut buffer[..len], offset)?;
        buffer[len..].fill(0);
        Ok(buffer.len())
    }

    fn read_payload(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let payload @ Blocks { block_len, .. } = self.payload();
        let (first, skipped) = (offset / block_len as u64, (offset % block_len as u64) as usize);
        let wanted = skipped..skipped + buffer.len();
        let mut blocks = zeroed(wanted.end.next_multiple_of(block_len))?;
        for (i, found) in payload.read_summed(first, &mut blocks)?.into_iter().enumerate() {
            let (number, start) = (first + i as u64, i * block_len);
            let is_right = match self.checksum_of(number)? {
                Some(sum) => {
                    found == Some(sum) || self.put_rebuilt(number, &mut blocks[start..])?
                }
                None => false,
            };
            self.has_passed_damage.fetch_or(!is_right, Ordering::Relaxed);
            if !is_right && found.is_none() {
                // The part that is wanted may lie before the cut, or beside the bad sector.
                let part = wanted.start.max(start)..wanted.end.min(start + block_len);
                let at = payload.start + offset + (part.start - skipped) as u64;
                self.read_stored(&mut blocks[part], at)?;
            }
        }
        buffer.copy_from_slice(&blocks[wanted]);
        Ok(buffer.len())
    }

    fn checksum_of(&self, block: u64) -> Result<Option<u64>> {
        let shape = self.parity.descriptor.shape;
        let (group, index) = shape.place_of(block);
        let mut tables = self.tables.lock().map_err(|_| Error::Poisoned)?;
        if !tables.contains_key(&group) {
            if tables.len() >= 2 * shape.groups {
                tables.clear();
            }
            tables.insert(group, self.parity.table(group)?);
        }
        Ok(tables[&group].as_ref().map(|table| table[index]))
    }

    /// Starts `buffer` with the block, if it can be rebuilt.
    fn put_rebuilt(&self, block: u64, buffer: &mut [u8]) -> Result<bool> {
        let shape = self.parity.descriptor.shape;
        let (group, _) = shape.place_of(block);
        let kept = &mut *self.kept.lock().map_err(|_| Error::Poisoned)?;
        if !kept.blocks.contains_key(&block) && !kept.hopeless_groups.contains(&group) {
            let decoder = match &mut kept.decoder {
                Some(decoder) => decoder,
                none => none.insert(Decoder::new(shape)?),
            };
            let rebuilt = self.rebuild(group, decoder)?;
            kept.hopeless_groups.extend((!rebuilt.is_complete).then_some(group));
            kept.blocks.extend(rebuilt.blocks);
        }
        let found =
            kept.blocks.get(&block).map(|bytes| buffer[..bytes.len()].copy_from_slice(bytes));
        kept.keep_near(block, self.limits.max_kept_len / shape.block_len);
        Ok(found.is_some())
    }
}

impl Kept {
    /// Readers go forward, though some threads lag. So what is well behind goes first, and then
    /// what will be needed last.
    fn keep_near(&mut self, block: u64, most: usize) {
        let behind = block.saturating_sub(most as u64 / 4);
        while self.blocks.len() > most {
            match self.blocks.first_key_value() {
                Some((&first, _)) if first < behind => self.blocks.pop_first(),
                _ => self.blocks.pop_last(),
            };
        }
    }
}

impl Storage for ProtectedFile<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.read(buffer, offset).map_err(|error| match error {
            // Unwrapped, so that a bad sector is still known for one.
            Error::Read(cause) => cause,
            other => other.into(),
        })
    }
}

impl std::fmt::Debug for ProtectedFile<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProtectedFile").field("parity", &self.parity).finish_non_exhaustive()
    }
}
