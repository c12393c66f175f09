//! A regular output, which gets its name only when it is complete.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use aegisx::{Error, Result, Sink};
use tempfile::TempPath;
use zeroize::Zeroizing;

use crate::cli::sys::cleanup::{self, Registration};
use crate::cli::sys::{self, Access};

/// Writes start and end on multiples of this, which lets the kernel cache them in large pages.
const WRITE_ALIGN: usize = 64 << 10;
/// A smaller file gains nothing from having its blocks allocated ahead.
const RESERVE_FROM: u64 = 4 << 20;

pub(crate) struct Staged {
    pub file: File,
    path: PathBuf,
    /// Only where the system or the file system has no unnamed files.
    temporary: Option<(TempPath, Registration)>,
    written: u64,
    /// The bytes after the last aligned offset.
    carry: Zeroizing<Vec<u8>>,
    needs_resize: bool,
}

impl Staged {
    pub fn create(path: &Path, access: Access) -> io::Result<Self> {
        let folder = folder_of(path);
        let (file, temporary) = match sys::create_unnamed(folder, access) {
            Some(file) => (file, None),
            None => {
                cleanup::watch();
                cleanup::atomically(|pending| {
                    let (file, name) = with_temporary_name(folder, |name| {
                        sys::new_file_options(access).create_new(true).open(name)
                    })?;
                    let doomed = name.to_path_buf();
                    io::Result::Ok((
                        file,
                        Some((name, pending.on_signal(move || _ = fs::remove_file(doomed)))),
                    ))
                })?
            }
        };
        Ok(Self {
            file,
            path: path.to_owned(),
            temporary,
            written: 0,
            carry: Zeroizing::default(),
            needs_resize: false,
        })
    }

    /// Gives the finished file its name, which must be free unless `replace` is set.
    ///
    /// `last_check` runs after the slow sync, and what it returns is held until the name is taken.
    pub fn commit<G>(
        self,
        replace: bool,
        sync: bool,
        last_check: impl FnOnce(&File) -> anyhow::Result<G>,
    ) -> anyhow::Result<()> {
        // Without a sync, a power cut could leave the old file gone and the new one empty.
        let sync = sync || replace;
        if sync {
            self.file.sync_all()?;
        }
        sys::check_close(&self.file)?;
        let folder = folder_of(&self.path);
        let (name, _registration) = self.temporary.unzip();
        let guard = last_check(&self.file)?;
        match (name, replace) {
            (None, false) => sys::link_unnamed(&self.file, &self.path)?,
            (Some(name), false) => name.persist_noclobber(&self.path).map_err(io::Error::from)?,
            (Some(name), true) => name.persist(&self.path).map_err(io::Error::from)?,
            // A link cannot replace, so the file passes through a temporary name.
            (None, true) => cleanup::atomically(|_| {
                let ((), name) =
                    with_temporary_name(folder, |name| sys::link_unnamed(&self.file, name))?;
                io::Result::Ok(name.persist(&self.path)?)
            })?,
        }
        drop(guard);
        if sync {
            // The first sync saved the file with no link to it. This one saves the link count.
            let synced = self.file.sync_all().and_then(|()| sys::sync_folder(folder));
            anyhow::Context::context(synced, "the new file is in place, but could not be synced")?;
        }
        Ok(())
    }

    /// Writes the carry and the first `len` bytes of `pieces`, and keeps the rest as the carry.
    fn write(&mut self, pieces: &[&[u8]], len: usize) -> Result<()> {
        let mut left = len;
        let splits = pieces.iter().map(|piece| {
            let taken = left.min(piece.len());
            left -= taken;
            piece.split_at(taken)
        });
        let (heads, tails): (Vec<_>, Vec<_>) = splits.unzip();
        self.file.put(&[&[&self.carry[..]], &heads[..]].concat())?;
        self.written += (self.carry.len() + len) as u64;
        self.carry.clear();
        tails.into_iter().for_each(|tail| self.hold(tail));
        Ok(())
    }

    fn hold(&mut self, bytes: &[u8]) {
        let len = self.carry.len() + bytes.len();
        // Growing in place would free a copy without wiping it.
        if len > self.carry.capacity() {
            let mut larger = Zeroizing::new(Vec::with_capacity(len.next_power_of_two()));
            larger.extend_from_slice(&self.carry);
            self.carry = larger;
        }
        self.carry.extend_from_slice(bytes);
    }
}

impl Sink for Staged {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        let start = self.written + self.carry.len() as u64;
        let end = start + pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        match (end - end % WRITE_ALIGN as u64).checked_sub(start) {
            Some(len) if len > 0 => self.write(pieces, len as usize),
            _ => {
                pieces.iter().for_each(|piece| self.hold(piece));
                Ok(())
            }
        }
    }

    fn put_zeros(&mut self, count: u64) -> Result<()> {
        if count < WRITE_ALIGN as u64 {
            return self.put(&[&vec![0; count as usize]]);
        }
        self.write(&[], 0)?;
        self.written =
            self.file.seek(SeekFrom::Start(self.written + count)).map_err(Error::Write)?;
        self.needs_resize = true;
        Ok(())
    }

    fn reserve(&mut self, len: u64) {
        if len >= RESERVE_FROM {
            sys::reserve(&self.file, len);
            self.needs_resize = true;
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.write(&[], 0)?;
        if self.needs_resize {
            self.file.set_len(self.written).map_err(Error::Write)?;
        }
        Ok(())
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The name is short, and owes nothing to the output's, which may be as long as names can be.
fn with_temporary_name<T>(
    folder: &Path,
    create: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, TempPath)> {
    Ok(tempfile::Builder::new()
        .prefix(".aegisx-")
        .suffix(".tmp")
        .make_in(folder, create)?
        .into_parts())
}
