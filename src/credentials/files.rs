//! Opens the files that hold credentials, and remembers them so that no output replaces one.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::fs::identity::Identity;
use crate::fs::paths;
use crate::keys::{Recipient, SecretKey};
use crate::report::failure::Failure;
use crate::report::names::{HIDDEN_KEY, show};
use crate::sys::{self, FileId};

pub(super) struct CredentialFiles {
    /// The files that were opened so far.
    pub opened: Vec<Identity>,
    stdin_is_data: bool,
}

impl CredentialFiles {
    pub fn new(stdin_is_data: bool) -> Self {
        Self { opened: Vec::new(), stdin_is_data }
    }

    /// Opens each of `paths`, and joins what `read` finds in them. `read` also gets the file's name.
    pub fn read_all<K>(
        &mut self,
        paths: &[PathBuf],
        read: impl Fn(&str, &File) -> crate::error::Result<Vec<K>>,
    ) -> Result<Vec<K>> {
        let mut all = Vec::new();
        for path in paths {
            let (name, file) = self.open(path)?;
            all.extend(read(&name, &file).context(name)?);
        }
        Ok(all)
    }

    /// Returns the name for messages, and the file. `-` is stdin.
    pub fn open(&mut self, path: &Path) -> Result<(String, File)> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "stdin".to_owned() } else { show(path) };
        let file = if is_stdin { sys::stdin() } else { File::open(path) }.map_err(|error| {
            let text = path.to_string_lossy();
            if looks_secret(&text) {
                Failure::new(format!(
                    "{HIDDEN_KEY}: this flag takes the name of a file, not the key itself"
                ))
            } else if text.parse::<Recipient>().is_ok() {
                Failure::new("this flag takes the name of a file, not a public key")
                    .hint("to encrypt to a public key, use -r")
            } else {
                Failure::of(anyhow::Error::new(error).context(name.clone()))
            }
        })?;
        self.record(&file, (!is_stdin).then_some(path), paths::is_stdin(path))
            .context(name.clone())?;
        Ok((name, file))
    }

    /// Opens a descriptor that the process has inherited.
    pub fn open_descriptor(&mut self, descriptor: i32) -> Result<(String, File)> {
        let name = format!("descriptor {descriptor}");
        let file = sys::inherited(descriptor).context(name.clone())?;
        self.record(&file, None, descriptor == 0).context(name.clone())?;
        Ok((name, file))
    }

    fn record(&mut self, file: &File, path: Option<&Path>, is_stdin: bool) -> Result<()> {
        let metadata = sys::metadata_of(file)?;
        let id = FileId::of(&metadata);
        // A regular file can be opened again under another name, but a pipe gives its bytes only once.
        let is_stdin_pipe = || -> Result<bool> {
            Ok(!metadata.is_file()
                && id.is_some()
                && id == FileId::of(&sys::metadata_of(&sys::stdin()?)?))
        };
        if self.stdin_is_data && (is_stdin || is_stdin_pipe()?) {
            return Err(Failure::usage("stdin cannot carry both a credential and the data").into());
        }
        self.opened.push(
            path.map_or_else(|| Identity::of(file), |path| Ok(Identity::at(path, &metadata)))?,
        );
        Ok(())
    }
}

/// Whether `text` could be a secret key in any form, even a mistyped one.
pub(super) fn looks_secret(text: &str) -> bool {
    SecretKey::appears_in(text) || text.parse::<SecretKey>().is_ok()
}
