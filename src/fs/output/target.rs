//! Where an output goes, and what it holds.

use std::path::{Path, PathBuf};

use crate::remote::is_remote;
use crate::report::names::show;

#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// `asked` says that `-o -` chose stdout, which lets binary data go to a terminal.
    Stdout { asked: bool },
    /// Named by `-o`. A symlink is followed, as a shell would.
    Named(PathBuf),
    /// Made from the input's name. Whatever sits there, even a symlink or a FIFO, is an existing file.
    Derived(PathBuf),
    /// On a remote. `is_unique` says that no other file can have the name.
    Remote { path: PathBuf, is_unique: bool },
}

impl Target {
    pub fn from_flag(path: &Path) -> Self {
        if path == Path::new("-") {
            Self::Stdout { asked: true }
        } else if is_remote(path) {
            Self::Remote { path: path.to_owned(), is_unique: false }
        } else {
            Self::Named(path.to_owned())
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Stdout { .. } => "stdout".into(),
            Self::Named(path) | Self::Derived(path) | Self::Remote { path, .. } => show(path),
        }
    }
}

/// What an output holds, which decides who may read it and whether a terminal may show it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Ciphertext,
    /// Armor or a public key.
    Text,
    /// Plaintext or a secret key.
    Secret,
}
