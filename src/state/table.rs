//! The file format that the local state and the record of a mirror share: a magic, little-endian
//! 64-bit words, and a checksum of both.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use twox_hash::XxHash3_64;

use crate::companion::open_regular;
use crate::fs::staged::{Durability, Staged, sync_name};
use crate::io::Sink;
use crate::report::names::show;
use crate::sys::Access;

pub(crate) type Magic = [u8; 16];

/// Replaces the file at `path` by one with these words.
pub(crate) fn write(
    path: &Path,
    magic: &Magic,
    words: impl Iterator<Item = u64>,
    access: Access,
    durability: Durability,
) -> Result<()> {
    const AT_A_TIME: usize = 64 << 10;
    let mut file = Staged::create(path, access)?;
    let (mut checksum, mut bytes) = (XxHash3_64::new(), magic.to_vec());
    for word in words {
        bytes.extend(word.to_le_bytes());
        if bytes.len() >= AT_A_TIME {
            checksum.write(&bytes);
            file.put(&[&bytes])?;
            bytes.clear();
        }
    }
    checksum.write(&bytes);
    file.put(&[&bytes, &checksum.finish().to_le_bytes()])?;
    file.finish()?;
    file.settle(durability)?;
    file.take_name(true)?;
    if durability > Durability::Cached { sync_name(path) } else { Ok(()) }
}

pub(crate) enum Table<T> {
    Absent,
    Damaged,
    Sound(T),
}

/// What `parse` makes of the words of the file at `path`. It must take them all.
pub(crate) fn read<T>(
    path: &Path,
    magic: &Magic,
    parse: impl FnOnce(&mut Words) -> io::Result<T>,
) -> Result<Table<T>> {
    let file = match open_regular(path) {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => None,
        file => file.with_context(|| show(path))?,
    };
    let Some(file) = file else { return Ok(Table::Absent) };
    let left = file.metadata()?.len().saturating_sub(size_of::<Magic>() as u64 + 8) / 8;
    let mut words = Words { file: BufReader::new(file), checksum: XxHash3_64::new(), left };
    let parsed = words.bytes().and_then(|start: Magic| {
        let parsed = if start == *magic { parse(&mut words)? } else { return Ok(None) };
        let expected = words.checksum.finish();
        Ok((words.left == 0 && u64::from_le_bytes(words.bytes()?) == expected).then_some(parsed))
    });
    // A bad sector costs no more than any other damage.
    Ok(parsed.ok().flatten().map_or(Table::Damaged, Table::Sound))
}

/// The first word of the file at `path`, with no look at the checksum.
pub(crate) fn first_word(path: &Path, magic: &Magic) -> Option<u64> {
    let mut start = [0; size_of::<Magic>() + 8];
    open_regular(path).ok()??.read_exact(&mut start).ok()?;
    Some(u64::from_le_bytes(start.strip_prefix(magic)?.try_into().ok()?))
}

pub(crate) struct Words {
    file: BufReader<File>,
    checksum: XxHash3_64,
    left: u64,
}

impl Words {
    pub fn take<const N: usize>(&mut self) -> io::Result<[u64; N]> {
        self.left = self.left.checked_sub(N as u64).ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut words = [[0; 8]; N];
        self.file.read_exact(words.as_flattened_mut())?;
        self.checksum.write(words.as_flattened());
        Ok(words.map(u64::from_le_bytes))
    }

    /// `count` rows of `N` words. The count is held against the size of the file first.
    pub fn rows<const N: usize, T>(
        &mut self,
        count: u64,
        row: impl Fn([u64; N]) -> T,
    ) -> io::Result<Vec<T>> {
        if count > self.left / N as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut rows = Vec::new();
        rows.try_reserve_exact(count as usize)?;
        for _ in 0..count {
            rows.push(row(self.take()?));
        }
        Ok(rows)
    }

    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.file.read_exact(&mut bytes)?;
        self.checksum.write(&bytes);
        Ok(bytes)
    }
}
