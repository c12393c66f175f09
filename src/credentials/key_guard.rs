//! Keeps `--rm` from removing the key or the passphrase that opens what it has just encrypted.
//!
//! A run that has only public keys cannot tell which protected key is the other half, nor which files
//! a key command reads. So whatever may be a secret key stays. A passphrase can come from a file by
//! way of a pipe, a variable or a command, so a file that holds it stays too.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use zeroize::Zeroizing;

use super::loaded::Credentials;
use super::passphrase::{Origin, PassphraseInput};
use super::protected::KeyPassphrase;
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::io::Source;
use crate::keyring::Keyring;
use crate::keys::{Passphrase, SecretKey};
use crate::report::failure::Failure;
use crate::sys;

/// No larger file is read as a key file.
const MAX_LEN: u64 = 1 << 20;
/// A KeePass database may have any size.
const KEEPASS_MAGIC: [u8; 4] = [0x03, 0xd9, 0xa2, 0x9a];
/// Text that appears in the secret keys of PEM, OpenPGP and gpg-agent, and in the files of sops and Ansible.
const MARKS: [&str; 8] = [
    "PRIVATE KEY-----",
    "PRIVATE KEY BLOCK-----",
    "private-key(",
    "(private-key",
    "(protected-private-key",
    "(shadowed-private-key",
    "ENC[AES256_GCM,",
    "$ANSIBLE_VAULT;",
];

pub(crate) struct KeyGuard {
    /// Whether the run has neither a key file nor a passphrase that is sure to outlast `--rm`.
    keeps_keys: bool,
    /// The shell commands that give the run its secrets.
    commands: Vec<OsString>,
    /// The passphrases are `None` if they come from a regular file, which `--rm` spares anyway.
    passphrase: Option<Arc<PassphraseInput>>,
    key_passphrase: Option<Arc<KeyPassphrase>>,
}

impl Credentials {
    /// Returns no guard if `--rm` cannot remove anything that the outputs need.
    pub fn key_guard(&self) -> Option<KeyGuard> {
        let mut commands = self.key_commands.clone();
        let mut keeps_keys = !self.has_key_file;
        match self.passphrase.as_ref().map(|passphrase| &passphrase.origin) {
            Some(Origin::Command(command)) => commands.push(command.clone()),
            Some(_) => keeps_keys = false,
            None => {}
        }
        let passphrase = self.passphrase.clone().filter(|it| !it.origin.is_regular_file());
        let key_passphrase = Some(self.key_passphrase.clone())
            .filter(|it| !self.protected.is_empty() && !it.origin.is_regular_file());
        (keeps_keys || passphrase.is_some() || key_passphrase.is_some()).then_some(KeyGuard {
            keeps_keys,
            commands,
            passphrase,
            key_passphrase,
        })
    }
}

impl KeyGuard {
    /// Fails if `file`, which is at `path`, must stay. It never prompts and runs no command, so a
    /// real run must have made the file's key first: only then are all its passphrases known.
    pub fn check(&self, path: &Path, file: &File) -> Result<()> {
        let len = sys::metadata_of(file)?.len();
        let wanted = match len {
            ..=MAX_LEN if self.keeps_keys => len,
            ..=MAX_LEN => len.min(Passphrase::MAX_SOURCE_LEN as u64),
            _ => KEEPASS_MAGIC.len() as u64,
        };
        let mut start = Zeroizing::new(Vec::with_capacity(wanted as usize + 1));
        Source::storage(file)?.take(wanted).read_to_end(&mut start)?;

        let is_small = len <= MAX_LEN;
        let may_be_key = || start.starts_with(&KEEPASS_MAGIC) || (is_small && may_hold_key(&start));
        let why = if self.keeps_keys && (self.is_named_by_command(path) || may_be_key()) {
            "it may be a secret key, and then --rm would remove the very key that opens the output"
        } else if is_small && self.holds_passphrase(&start) {
            "it holds the passphrase, so --rm would remove the very passphrase that opens the output"
        } else {
            return Ok(());
        };
        let hint = "leave it out with --exclude; or if you have another copy, encrypt this one without --rm";
        Err(Failure::new(why).hint(hint).into())
    }

    fn holds_passphrase(&self, contents: &[u8]) -> bool {
        self.passphrase.as_ref().is_some_and(|it| it.find_in(contents).is_some())
            || self.key_passphrase.as_ref().is_some_and(|it| it.is_in(contents))
    }

    fn is_named_by_command(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let ends_name = |c: char| c.is_whitespace() || "/\\'\"=:<>|;&()".contains(c);
        self.commands.iter().map(|command| command.to_string_lossy()).any(|command| {
            command.match_indices(&*name).any(|(start, _)| {
                let (before, after) = (&command[..start], &command[start + name.len()..]);
                before.ends_with(ends_name) && after.chars().next().is_none_or(ends_name)
            })
        })
    }
}

fn may_hold_key(bytes: &[u8]) -> bool {
    let text = Zeroizing::new(String::from_utf8_lossy(bytes).into_owned());
    Keyring::read(bytes).is_ok()
        || SecretKey::appears_in(&text)
        || MARKS.iter().any(|mark| text.contains(mark))
        || is_ciphertext(bytes)
}

/// Whether aegisx, age, gpg or openssl has encrypted `bytes`.
fn is_ciphertext(bytes: &[u8]) -> bool {
    !matches!(EncryptedFile::open(Source::reader(bytes)), Err(Error::NotAegisx(_)))
}
