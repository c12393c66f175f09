//! A regular output, which gets its name only when it is complete.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::cli::sys::cleanup::{self, Registration};
use crate::cli::sys::{self, Access};
use crate::error::{Error, Result};
use crate::stream::{Buffer, PARALLEL_FROM, Sink, slice, total_len, write_all_vectored};

/// Writes start and end on multiples of this, which lets the kernel cache them in large pages.
const WRITE_ALIGN: usize = 64 << 10;

pub(crate) struct Staged {
    pub file: File,
    path: PathBuf,
    /// Only where the system or the file system has no unnamed files.
    temporary: Option<(TempPath, Registration)>,
    written: u64,
    /// The bytes after the last aligned offset.
    carry: Buffer,
    carried: usize,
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
            carry: Buffer::default(),
            carried: 0,
            needs_resize: false,
        })
    }

    /// Prepares for about `len` bytes.
    pub fn reserve(&mut self, len: u64) {
        if len >= PARALLEL_FROM {
            sys::reserve(&self.file, len);
            self.needs_resize = true;
        }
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
        let carry = &self.carry[..self.carried];
        write_all_vectored(&mut self.file, [carry].into_iter().chain(slice(pieces, 0, len)))?;
        self.written += (std::mem::take(&mut self.carried) + len) as u64;
        self.hold(slice(pieces, len, usize::MAX))
    }

    fn hold<'a>(&mut self, pieces: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        for piece in pieces {
            let end = self.carried + piece.len();
            self.carry.grow(end.next_power_of_two())?;
            self.carry[self.carried..end].copy_from_slice(piece);
            self.carried = end;
        }
        Ok(())
    }
}

impl Sink for Staged {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        let start = self.written + self.carried as u64;
        let end = start + total_len(pieces) as u64;
        match (end - end % WRITE_ALIGN as u64).checked_sub(start) {
            Some(len) if len > 0 => self.write(pieces, len as usize),
            _ => self.hold(pieces.iter().copied()),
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
