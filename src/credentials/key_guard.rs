//! Keeps `--rm` from removing the key that opens what it has just encrypted.
//!
//! A run that has only public keys cannot tell which protected key is the other half, nor which files
//! a key command reads. So whatever may be a secret key stays.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use zeroize::Zeroizing;

use super::loaded::Credentials;
use super::passphrase::Origin;
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::io::Source;
use crate::keyring::Keyring;
use crate::keys::SecretKey;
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
    /// The shell commands that give the run its secrets.
    commands: Vec<OsString>,
}

impl Credentials {
    /// Returns no guard if the run has a passphrase or a key file that is sure to outlast `--rm`.
    pub fn key_guard(&self) -> Option<KeyGuard> {
        let mut commands = self.key_commands.clone();
        match self.passphrase.as_ref().map(|passphrase| &passphrase.origin) {
            Some(Origin::Command(command)) => commands.push(command.clone()),
            Some(_) => return None,
            None => {}
        }
        (!self.has_key_file).then_some(KeyGuard { commands })
    }
}

impl KeyGuard {
    /// Fails if `file`, which is at `path`, must stay.
    pub fn check(&self, path: &Path, file: &File) -> Result<()> {
        if self.is_named_by_command(path) || may_hold_key(file)? {
            return Err(Failure::new("it may be a secret key, and then --rm would remove the very key that opens the output")
                .hint("leave it out with --exclude; or if you have another copy, encrypt this one without --rm")
                .into());
        }
        Ok(())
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

fn may_hold_key(file: &File) -> Result<bool> {
    let len = sys::metadata_of(file)?.len();
    let wanted = if len > MAX_LEN { KEEPASS_MAGIC.len() as u64 } else { len };
    let mut bytes = Zeroizing::new(Vec::with_capacity(wanted as usize + 1));
    Source::storage(file)?.take(wanted).read_to_end(&mut bytes)?;
    if len > MAX_LEN || bytes.starts_with(&KEEPASS_MAGIC) {
        return Ok(bytes.starts_with(&KEEPASS_MAGIC));
    }
    let text = Zeroizing::new(String::from_utf8_lossy(&bytes).into_owned());
    Ok(Keyring::read(&bytes[..]).is_ok()
        || SecretKey::appears_in(&text)
        || MARKS.iter().any(|mark| text.contains(mark))
        || is_ciphertext(&bytes))
}

/// Whether aegisx, age, gpg or openssl has encrypted `bytes`.
fn is_ciphertext(bytes: &[u8]) -> bool {
    !matches!(EncryptedFile::open(Source::reader(bytes)), Err(Error::NotAegisx(_)))
}
