//! Where the bytes of a stored file and of its companions come from.

use std::io;
use std::path::Path;

use super::paste::encrypted_source;
use crate::companion::open_regular;
use crate::error::{Error, Result};
use crate::file::EncryptedFile;
use crate::fs::direct::DirectIo;
use crate::fs::input::Input;
use crate::io::{SharedStorage, Source};
use crate::parity::{Parity, ProtectedFile};
use crate::remote::{RemoteFile, is_remote};
use crate::report::Reporter;
use crate::select::Job;

/// All that reading needs from the place where an encrypted file is kept. It takes only ranged
/// reads, and the ability to open a file nearby, so the place need not be a local disk.
pub(crate) trait Store {
    /// The file from its start. A pipe gives this only once.
    fn source(&self, reporter: &Reporter) -> Result<Source<'_>>;

    /// The file, if it can be read at any offset.
    fn storage(&self) -> Option<&SharedStorage<'_>>;

    /// Joins the file to its parity. Nothing for a pipe.
    fn with_parity(&self, parity: Parity<'static>) -> Option<Result<ProtectedFile<'static>>>;

    /// Whether the two copies of the header differ. Nothing, if that cannot be seen.
    fn spare_header_differs(&self) -> Option<bool>;

    /// Whether anything may have written to the file since it was opened.
    fn may_have_changed(&self) -> bool;

    /// Opens the file at a place where a companion may lie. Nothing, if no regular file is there.
    fn open_companion(&self, place: &Path) -> io::Result<Option<CompanionBytes>>;

    /// Whether a symlink at `place` leads nowhere.
    fn is_broken_link(&self, place: &Path) -> bool;

    /// Says that the next reads go on up to this offset, which saves requests to a remote.
    fn announce(&self, _end: u64) {}

    /// Says that nothing will be read for a while.
    fn rest(&self) {}
}

pub(crate) type CompanionBytes = Box<dyn crate::io::Storage + Send + Sync>;

impl Store for Input {
    fn source(&self, reporter: &Reporter) -> Result<Source<'_>> {
        encrypted_source(self, reporter)
    }

    fn storage(&self) -> Option<&SharedStorage<'_>> {
        Input::storage(self).map(|file| file as _)
    }

    fn with_parity(&self, parity: Parity<'static>) -> Option<Result<ProtectedFile<'static>>> {
        Some(self.owned_storage()?.and_then(|file| parity.with_file(file)))
    }

    fn spare_header_differs(&self) -> Option<bool> {
        Some(EncryptedFile::open_to_rekey(Input::storage(self)?).ok()?.headers().len() > 1)
    }

    fn may_have_changed(&self) -> bool {
        self.was_touched().unwrap_or(true)
    }

    fn open_companion(&self, place: &Path) -> io::Result<Option<CompanionBytes>> {
        Ok(open_regular(place)?.map(|file| Box::new(file) as _))
    }

    fn is_broken_link(&self, place: &Path) -> bool {
        place.is_symlink() && !place.exists()
    }
}

impl Store for RemoteFile {
    fn source(&self, _reporter: &Reporter) -> Result<Source<'_>> {
        Source::storage(self)
    }

    fn storage(&self) -> Option<&SharedStorage<'_>> {
        Some(self)
    }

    fn with_parity(&self, parity: Parity<'static>) -> Option<Result<ProtectedFile<'static>>> {
        Some(parity.with_file(self.clone()))
    }

    fn spare_header_differs(&self) -> Option<bool> {
        None
    }

    fn may_have_changed(&self) -> bool {
        false
    }

    /// A flag may name a local companion for a remote file.
    fn open_companion(&self, place: &Path) -> io::Result<Option<CompanionBytes>> {
        if !is_remote(place) {
            return Ok(open_regular(place)?.map(|file| Box::new(file) as _));
        }
        let found = self.neighbour(place).map_err(|failure| Error::Adapter(Box::new(failure)))?;
        Ok(found.map(|file| Box::new(file) as _))
    }

    fn is_broken_link(&self, _place: &Path) -> bool {
        false
    }

    fn announce(&self, end: u64) {
        Self::announce(self, end);
    }

    fn rest(&self) {
        Self::rest(self);
    }
}

/// The input of a job that reads an encrypted file, wherever that lies.
pub(crate) enum Opened {
    Local(Box<Input>),
    Remote(RemoteFile),
}

impl Opened {
    pub fn of(job: &Job) -> anyhow::Result<Self> {
        Self::by(job, Job::open_input)
    }

    /// `open` opens a local file.
    pub fn by(job: &Job, open: impl FnOnce(&Job) -> anyhow::Result<Input>) -> anyhow::Result<Self> {
        job.check()?;
        Ok(match &job.remote {
            Some(file) => Self::Remote(file.clone()),
            None => Self::Local(Box::new(open(job)?)),
        })
    }

    /// As [`Input::choose_reads`]. A remote file is read by one thread, so that it is read in order.
    pub fn choose_reads(
        &mut self,
        direct_io: DirectIo,
        wanted: Option<u64>,
        cores: usize,
    ) -> usize {
        match self {
            Self::Local(input) => input.choose_reads(direct_io, wanted, cores),
            Self::Remote(_) => 1,
        }
    }

    pub fn store(&self) -> &dyn Store {
        match self {
            Self::Local(input) => &**input,
            Self::Remote(file) => file,
        }
    }

    pub fn local(&self) -> Option<&Input> {
        if let Self::Local(input) = self { Some(input) } else { None }
    }

    pub fn into_local(self) -> Option<Input> {
        if let Self::Local(input) = self { Some(*input) } else { None }
    }
}
