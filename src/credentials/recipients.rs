//! Public keys, from the command line and from recipients files.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::{CredentialFiles, looks_secret};
use crate::error::Error;
use crate::keys::Recipient;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys::Blocking;

/// Where a list of public keys comes from.
#[derive(Default)]
pub(crate) struct RecipientOptions {
    pub keys: Vec<OsString>,
    pub files: Vec<PathBuf>,
}

/// Public keys, with the names that the comments in their files give them.
#[derive(Default)]
pub(crate) struct RecipientList {
    pub keys: Vec<Recipient>,
    pub names: HashMap<Recipient, String>,
}

/// What a list of public keys is read for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// Every key gets a slot, so every key must be one that can be encrypted to.
    Encrypt,
    /// The keys are only looked for among the slots of files.
    FindOwners,
}

impl RecipientList {
    /// Reads keys that get no slot, and are only looked for among the slots of files.
    pub fn load_owners(
        options: &RecipientOptions,
        stdin_is_data: bool,
        reporter: &Reporter,
    ) -> Result<Self> {
        Self::read(options, Purpose::FindOwners, &mut CredentialFiles::new(stdin_is_data), reporter)
    }

    /// Does what [`Self::load_owners`] does, but also takes the name that `self` gives to a key in
    /// place of that key.
    pub fn load_named_owners(
        &self,
        options: &RecipientOptions,
        reporter: &Reporter,
    ) -> Result<Self> {
        let keys = options.keys.iter().map(|text| self.key_named(text)).collect::<Result<_>>()?;
        Self::load_owners(&RecipientOptions { keys, files: options.files.clone() }, false, reporter)
    }

    /// Whatever may be a key or a file is returned as it is, and gets the errors of those.
    fn key_named(&self, text: &OsString) -> Result<OsString> {
        let name = text.to_string_lossy();
        let named: Vec<_> = self.names.iter().filter(|(_, it)| **it == name).collect();
        let may_be_key =
            name.to_lowercase().contains("age1") || name.contains("AAAA") || looks_secret(&name);
        let failure = match named[..] {
            [(key, _)] => return Ok(key.to_string().into()),
            [] if may_be_key || Path::new(text).is_file() => return Ok(text.clone()),
            [] => Failure::new(format!("{} is neither a public key nor a known name", show(text)))
                .hint("--names FILE gives each key in FILE the name in its comment; check the spelling there"),
            _ => Failure::new(format!("{} keys have the name {}", named.len(), show(text)))
                .hint("give the keys themselves, or a file of them with --remove-recipients-file"),
        };
        Err(failure.into())
    }

    pub(super) fn read(
        options: &RecipientOptions,
        purpose: Purpose,
        files: &mut CredentialFiles,
        reporter: &Reporter,
    ) -> Result<Self> {
        let listed = files.read_all(&options.files, |name, file| {
            let on_hidden = |line| {
                reporter.warn(format_args!(
                    "{name}: line {line}: a public key stands in a comment, and so is no recipient"
                ));
            };
            match purpose {
                Purpose::Encrypt => Recipient::read_file_with_names(Blocking(file), on_hidden),
                Purpose::FindOwners => Recipient::read_owners(Blocking(file), on_hidden),
            }
        })?;
        let mut keys: Vec<_> = listed.iter().map(|(key, _)| key.clone()).collect();
        let names = listed.into_iter().filter_map(|(key, name)| Some((key, name?))).collect();
        for (number, text) in (1..).zip(&options.keys) {
            keys.push(parse_recipient(text).context(format!("recipient {number}"))?);
        }
        Ok(Self { keys, names })
    }
}

fn parse_recipient(text: &OsString) -> Result<Recipient> {
    let lossy = text.to_string_lossy();
    lossy.parse().map_err(|error: Error| match Failure::of(error) {
        failure if Path::new(text).is_file() => {
            failure.hint("-r takes the key itself; -R takes a file of them").into()
        }
        failure if Path::new(text).is_dir() => failure
            .hint("-r takes a public key; for a folder, use `aegisx pack` or --recursive")
            .into(),
        failure if looks_secret(&lossy) => {
            failure.hint("`aegisx keygen -y FILE` prints the public key of a key file").into()
        }
        failure => failure.into(),
    })
}
