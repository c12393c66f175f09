//! The state of one destination.

use std::path::Path;

use anyhow::Result;

use super::fingerprint::InputPrint;
use super::table::{self, Magic, Table};
use crate::fs::staged::Durability;
use crate::keys;
use crate::sys::Access;

const MAGIC: &Magic = b"aegisx state v1\n";

pub(crate) struct Snapshot {
    /// The key of all the hashes in it.
    pub salt: [u8; 32],
    /// The [`host_name`] at the first run. A laptop's may change from one network to the next.
    pub host: u64,
    /// A hash of who could open the last run's outputs.
    pub credentials: u64,
    /// Whatever else the kind of destination has to remember.
    pub notes: Vec<u64>,
    /// Sorted by name.
    pub entries: Vec<Entry>,
}

/// An input as it was when it was stored.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// A hash of the name under which it was stored.
    pub name: u64,
    pub input: InputPrint,
    /// Where and how it was stored, in the terms of the kind of destination.
    pub stored: [u64; 3],
}

impl Snapshot {
    pub fn new() -> Result<Self> {
        Ok(Self {
            salt: keys::random()?,
            host: host_name(),
            credentials: 0,
            notes: Vec::new(),
            entries: Vec::new(),
        })
    }

    /// The index of the entry with this name.
    pub fn find(&self, name: u64) -> Option<usize> {
        self.entries.binary_search_by_key(&name, |entry| entry.name).ok()
    }

    /// Adds entries, which replace any of the same names.
    pub fn merge(&mut self, new: impl Iterator<Item = Entry>) {
        let mut added = Vec::new();
        for entry in new {
            match self.find(entry.name) {
                Some(index) => self.entries[index] = entry,
                None => added.push(entry),
            }
        }
        self.entries.extend(added);
        self.entries.sort_unstable_by_key(|entry| entry.name);
    }

    /// Nothing if it is missing or damaged.
    pub(super) fn read(path: &Path) -> Option<Self> {
        let read = table::read(path, MAGIC, |words| {
            let salt = words.take::<4>()?.map(u64::to_le_bytes);
            let [host, credentials, note_count, count] = words.take()?;
            let notes = words.rows(note_count, |[word]| word)?;
            let entries = words.rows(count, |[name, metadata, inode, contents, a, b, c]| {
                Entry { name, input: InputPrint { metadata, inode, contents }, stored: [a, b, c] }
            })?;
            let salt = std::array::from_fn(|index| salt[index / 8][index % 8]);
            Ok(Self { salt, host, credentials, notes, entries })
        });
        match read {
            Ok(Table::Sound(snapshot)) => Some(snapshot),
            _ => None,
        }
    }

    /// It is not synced: after a power cut, the checksum or the destination shows what is out of date.
    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let salt = self.salt.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let head =
            [self.host, self.credentials, self.notes.len() as u64, self.entries.len() as u64];
        let rows = self.entries.iter().flat_map(|&Entry { name, input, stored: [a, b, c] }| {
            [name, input.metadata, input.inode, input.contents, a, b, c]
        });
        table::write(
            path,
            MAGIC,
            salt.chain(head).chain(self.notes.iter().copied()).chain(rows),
            Access::Owner,
            Durability::Cached,
        )
    }
}

/// A hash of this host's name.
fn host_name() -> u64 {
    twox_hash::XxHash3_64::oneshot(gethostname::gethostname().as_encoded_bytes())
}
