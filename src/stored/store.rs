//! Where the bytes of a stored file and of its companions come from.

use std::io;
use std::path::Path;

use super::paste::encrypted_source;
use crate::companion::open_regular;
use crate::error::Result;
use crate::file::EncryptedFile;
use crate::fs::input::Input;
use crate::io::{SharedStorage, Source};
use crate::parity::{Parity, ProtectedFile};
use crate::report::Reporter;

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
