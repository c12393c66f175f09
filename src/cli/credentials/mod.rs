//! Turns the credential flags into keys that lock and unlock files.

pub(crate) mod passphrase;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::passphrase::{Origin, PassphraseSource, read_secret};
use crate::cli::args::CredentialFlags;
use crate::cli::failure::Failure;
use crate::cli::sys::{self, FileId};
use crate::cli::terminal::console::Console;
use crate::cli::terminal::names::{HIDDEN_KEY, show};
use crate::error::Error;
use crate::keys::{
    Locks, MAX_KEY_FILE_LEN, Recipient, Search, SecretKey, Stretcher, Unlocked, looks_secret,
};

pub(crate) struct Credentials {
    pub keys: Vec<SecretKey>,
    pub recipients: Vec<Recipient>,
    pub passphrase: Option<PassphraseSource>,
    /// The files that these came from, which no output may replace.
    pub files: Vec<FileId>,
}

impl Credentials {
    /// Reads the key files. A passphrase is left until it is needed.
    pub fn load(flags: &CredentialFlags, stdin_is_data: bool, console: &Console) -> Result<Self> {
        let mut files = CredentialFiles { ids: Vec::new(), stdin_is_data };
        let origin = passphrase_origin(flags, &mut files)?;
        let keys = files.parse_all(&flags.keys, SecretKey::parse_file)?;
        let mut recipients = files.parse_all(&flags.recipient_files, Recipient::parse_file)?;
        for (number, text) in (1..).zip(&flags.recipients) {
            recipients.push(parse_recipient(text).context(format!("recipient {number}"))?);
        }
        let passphrase = origin.map(|origin| PassphraseSource::new(origin, flags.is_new, console));
        Ok(Self { keys, recipients, passphrase, files: files.ids })
    }

    /// Adds all but the passphrase to `locks`, and checks the set before anything prompts.
    pub fn add_keys_to(&self, locks: &mut Locks, stretcher: &Stretcher) -> Result<()> {
        self.keys.iter().for_each(|key| locks.add_key(key));
        self.recipients.iter().for_each(|recipient| locks.add_recipient(recipient));
        if self.passphrase.is_some() {
            locks.check_cost(stretcher)?;
        }
        Ok(locks.check()?)
    }

    pub fn add_passphrase_to(&self, locks: &mut Locks) -> Result<(), Failure> {
        if let Some(source) = &self.passphrase {
            locks.add_passphrase(
                &source.for_locking().map_err(|error| Failure::of(error).ending_run())?,
            );
        }
        Ok(())
    }

    /// Tries the keys, and only then the passphrase.
    pub fn unlock(&self, search: &Search) -> Result<Unlocked> {
        if let Some(unlocked) = search.with_keys(&self.keys)? {
            return Ok(unlocked);
        }
        let source = match &self.passphrase {
            Some(source) if search.takes_passphrase()? => Some(source),
            _ => None,
        };
        if let Some(source) = source
            && let Some(unlocked) =
                source.try_on(|passphrases| search.with_passphrases(passphrases))?
        {
            return Ok(unlocked);
        }
        let has_passphrase_slot = search
            .copies
            .iter()
            .flat_map(|header| &header.slots)
            .any(|slot| slot.argon2().is_some());
        Err(match search.refusal(&self.keys, source.is_some()) {
            refusal @ Error::WrongKey(_) if source.is_none() && has_passphrase_slot => {
                Failure::of(refusal).hint("add -p to type its passphrase").into()
            }
            refusal @ Error::WrongKey(_) if source.is_none() && self.keys.is_empty() => {
                Failure::of(refusal).hint("name the key file with -k").into()
            }
            refusal => refusal.into(),
        })
    }

    /// For each slot of the first copy in `search`, whether these credentials open it.
    pub fn opened_slots(&self, search: &Search) -> Result<Vec<bool>> {
        let passphrases = match &self.passphrase {
            // One that opens nothing was mistyped, and the slot that it was meant for would stay.
            Some(source) if search.takes_passphrase()? => {
                let opening =
                    source.try_on(|all| Ok(search.with_passphrases(all)?.map(|_| all.to_vec())))?;
                opening.ok_or_else(|| search.refusal(&[], true))?
            }
            _ => Vec::new(),
        };
        Ok(search.opened_slots(&self.keys, &passphrases)?)
    }

    /// The variables that hold a passphrase, which a producer has no business seeing.
    pub fn secret_variables(&self) -> impl Iterator<Item = &OsStr> {
        let named = self.passphrase.as_ref().and_then(|source| match &source.origin {
            Origin::Env(variable) => Some(variable.as_os_str()),
            _ => None,
        });
        named.into_iter().chain([OsStr::new(passphrase::ENV)])
    }
}

/// Reads one key file on its own.
pub(crate) fn read_keys(path: &Path) -> Result<(Vec<SecretKey>, Vec<FileId>)> {
    let mut files = CredentialFiles { ids: Vec::new(), stdin_is_data: false };
    Ok((files.parse_all(&[path.to_owned()], SecretKey::parse_file)?, files.ids))
}

fn passphrase_origin(
    flags: &CredentialFlags,
    files: &mut CredentialFiles,
) -> Result<Option<Origin>> {
    let names_a_key =
        !(flags.keys.is_empty() && flags.recipients.is_empty() && flags.recipient_files.is_empty());
    Ok(Some(if let Some(path) = &flags.passphrase_file {
        let (name, file) = files.open(path)?;
        Origin::File { name, file }
    } else if let Some(descriptor) = flags.passphrase_fd {
        let name = format!("descriptor {descriptor}");
        let file = sys::inherited(descriptor).context(name.clone())?;
        files.record(&file, None, descriptor == 0).context(name.clone())?;
        Origin::File { name, file }
    } else if let Some(variable) = &flags.passphrase_env {
        Origin::Env(variable.clone())
    } else if let Some(command) = &flags.passphrase_command {
        Origin::Command(command.clone())
    } else if flags.prompt {
        Origin::Prompt
    } else if names_a_key {
        return Ok(None);
    } else if !flags.is_new && std::env::var_os(passphrase::ENV).is_some() {
        Origin::Env(passphrase::ENV.into())
    } else {
        Origin::Prompt
    }))
}

fn parse_recipient(text: &OsString) -> Result<Recipient> {
    let lossy = text.to_string_lossy();
    lossy.parse().map_err(|error: Error| match Failure::of(error) {
        failure if Path::new(text).is_file() => {
            failure.hint("-r takes the key itself; -R takes a file of them").into()
        }
        failure if looks_secret(&lossy) => {
            failure.hint("`aegisx keygen -y FILE` prints the public key of a key file").into()
        }
        failure => failure.into(),
    })
}

struct CredentialFiles {
    ids: Vec<FileId>,
    stdin_is_data: bool,
}

impl CredentialFiles {
    fn parse_all<K>(
        &mut self,
        paths: &[PathBuf],
        parse: fn(&[u8]) -> crate::Result<Vec<K>>,
    ) -> Result<Vec<K>> {
        let mut all = Vec::new();
        for path in paths {
            let (name, file) = self.open(path)?;
            all.extend(
                read_secret(file, MAX_KEY_FILE_LEN).and_then(|text| parse(&text)).context(name)?,
            );
        }
        Ok(all)
    }

    fn open(&mut self, path: &Path) -> Result<(String, File)> {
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
        self.record(&file, Some(path), is_stdin).context(name.clone())?;
        Ok((name, file))
    }

    fn record(&mut self, file: &File, path: Option<&Path>, is_stdin: bool) -> Result<()> {
        let metadata = file.metadata()?;
        let id = FileId::of(&metadata, path);
        // Under another name, a regular file has its own position, but a pipe's bytes come once.
        let is_stdin_pipe = || -> Result<bool> {
            Ok(!metadata.is_file()
                && id.is_some()
                && id == FileId::of(&sys::stdin()?.metadata()?, None))
        };
        if self.stdin_is_data && (is_stdin || is_stdin_pipe()?) {
            return Err(Failure::usage("stdin cannot carry both a credential and the data").into());
        }
        self.ids.extend(id);
        Ok(())
    }
}
