//! The public keys whose signatures count, and the file that lists them.

use std::io::Read;

use ssh_key::public::KeyData;
use ssh_key::{HashAlg, PublicKey};

use crate::error::{Error, Result};
use crate::io::{read_secret, text};
use crate::keys::{PublicLine, SshKey, check_signers};

const MAX_FILE_LEN: usize = 1 << 20;
pub(super) const KEY_TYPES: [&str; 6] = [
    "ssh-ed25519",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "sk-ssh-ed25519@openssh.com",
    "sk-ecdsa-sha2-nistp256@openssh.com",
];
/// The options of `authorized_keys` that take no value, each also after `no-`. They stand where
/// an allowed-signers line has its principals.
const BARE_OPTIONS: [&str; 9] = [
    "agent-forwarding",
    "cert-authority",
    "port-forwarding",
    "pty",
    "restrict",
    "touch-required",
    "user-rc",
    "verify-required",
    "x11-forwarding",
];

fn check_type(name: &str) -> Result<(), String> {
    let why = || format!("the key has the type {name:?}, and only Ed25519 and ECDSA keys sign");
    KEY_TYPES.contains(&name).then_some(()).ok_or_else(why)
}

/// An SSH public key that signs: Ed25519 or ECDSA, perhaps on a token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signer {
    pub(super) key: KeyData,
    name: Option<String>,
}

impl Signer {
    pub(super) fn unnamed(key: KeyData) -> Self {
        Self { key, name: None }
    }

    /// Reads up to 1 MiB of `.pub` and allowed-signers lines, with `#` comments.
    ///
    /// # Errors
    ///
    /// [`Error::Read`], [`Error::OverLimit`], and [`Error::InvalidKey`] for a file with no key, or for
    /// any line that has options or another type of key. No line is ever skipped.
    pub fn read_file(input: impl Read) -> Result<Vec<Self>> {
        let bytes = read_secret(input, MAX_FILE_LEN)?;
        if bytes.len() > MAX_FILE_LEN {
            return Err(Error::OverLimit("a file of signers holds at most 1 MiB"));
        }
        let invalid = |why: &str| Error::InvalidKey(why.into());
        let text = text::decode(&bytes).ok_or_else(|| invalid("it is not UTF-8 or UTF-16 text"))?;
        check_signers(&text)?;
        // Joined files may each have a byte order mark.
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let lines = lines.map(|line| line.trim_start_matches('\u{feff}').trim());
        let signers = (1..)
            .zip(lines)
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
            .map(|(number, line)| {
                Self::from_line(line).map_err(|why| invalid(&format!("line {number}: {why}")))
            })
            .collect::<Result<Vec<_>>>()?;
        if signers.is_empty() { Err(invalid("it holds no public key")) } else { Ok(signers) }
    }

    /// The public half of `key`, which no passphrase hides.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidKey`] for another type of key.
    pub fn of(key: &SshKey) -> Result<Self> {
        let signer = Self::unnamed(key.0.public_key().key_data().clone());
        check_type(&signer.key_type()).map(|()| signer).map_err(Error::InvalidKey)
    }

    /// `[principals] type base64 [comment]`. No message repeats a line, which may be a secret.
    fn from_line(line: &str) -> Result<Self, String> {
        const HAS_OPTIONS: &str = "it has options, which aegisx would not enforce";
        let Some(PublicLine { options: before, key_type, base64, comment }) =
            PublicLine::split(line)
        else {
            return Err(if line.contains("PRIVATE KEY") {
                "this is a private key; give its .pub file"
            } else if line.split_whitespace().skip(3).any(|word| word.starts_with("AAAA")) {
                HAS_OPTIONS
            } else {
                "expected an SSH public key, as in a .pub or an allowed-signers file"
            }
            .into());
        };
        if restricts(before) {
            return Err(HAS_OPTIONS.into());
        }
        check_type(key_type)?;
        let key = PublicKey::from_openssh(&format!("{key_type} {base64}"))
            .map_err(|_| format!("its {key_type} key is damaged or cut short"))?;
        let name = if before.is_empty() { comment.trim() } else { before.trim_matches('"') };
        Ok(Self { key: key.into(), name: (!name.is_empty()).then(|| name.into()) })
    }

    /// Whether its private half is on a hardware token.
    pub(crate) fn is_on_token(&self) -> bool {
        self.key_type().starts_with("sk-")
    }

    /// The principals of its line, or else its comment. Escape it before it is shown.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// As `ssh-keygen -l` prints it: `SHA256:` and base64.
    pub fn fingerprint(&self) -> String {
        self.key.fingerprint(HashAlg::Sha256).to_string()
    }

    /// As OpenSSH names it, such as `ssh-ed25519`.
    pub fn key_type(&self) -> String {
        self.key.algorithm().to_string()
    }
}

/// Whether the one field before a key has options, a negation or a marker such as `@revoked`.
fn restricts(field: &str) -> bool {
    field.to_ascii_lowercase().replace('"', "").split(',').any(|item| {
        item.contains('=')
            || item.starts_with(['!', '@'])
            || BARE_OPTIONS.contains(&item.strip_prefix("no-").unwrap_or(item))
    })
}
