//! The public keys whose signatures count, and the file that lists them.

use std::io::Read;
use std::time::SystemTime;

use ssh_key::public::KeyData;
use ssh_key::{HashAlg, PublicKey};

use super::allowed::Line;
use crate::error::{Error, Result};
use crate::io::{read_secret, text};
use crate::keys::{SshKey, check_signers};

const MAX_FILE_LEN: usize = 1 << 20;
pub(super) const KEY_TYPES: [&str; 6] = [
    "ssh-ed25519",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "sk-ssh-ed25519@openssh.com",
    "sk-ecdsa-sha2-nistp256@openssh.com",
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
    /// It passes over the lines that do not apply: those for other namespaces than `aegisx`, for
    /// certificate authorities and for other types of key, and those that are not valid at the time
    /// of this call.
    ///
    /// # Errors
    ///
    /// [`Error::Read`], [`Error::OverLimit`], and [`Error::InvalidKey`] if no line applies, or if any
    /// line is malformed or has an unknown option.
    pub fn read_file(input: impl Read) -> Result<Vec<Self>> {
        let bytes = read_secret(input, MAX_FILE_LEN)?;
        if bytes.len() > MAX_FILE_LEN {
            return Err(Error::OverLimit("a file of signers holds at most 1 MiB"));
        }
        let invalid = |why: &str| Error::InvalidKey(why.into());
        let text = text::decode_keys(&bytes).ok_or_else(|| invalid("it is not text"))?;
        // Joined files may each have a byte order mark.
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let lines: Vec<_> = lines.map(|line| line.trim_start_matches('\u{feff}').trim()).collect();
        let has_key = |line: &str| !line.is_empty() && !line.starts_with('#');
        let simplified = |&line: &&str| match Line::split(line) {
            Ok(parsed) if has_key(line) => parsed.simplified(),
            _ => line.to_owned(),
        };
        check_signers(&lines.iter().map(simplified).collect::<Vec<_>>().join("\n"))?;

        let (now, mut signers, mut first_passed) = (SystemTime::now(), Vec::new(), None);
        for (number, line) in (1..).zip(lines).filter(|(_, line)| has_key(line)) {
            let at_line = |why: String| invalid(&format!("line {number}: {why}"));
            match Self::from_line(line, now).map_err(at_line)? {
                Ok(signer) => signers.push(signer),
                Err(why) => _ = first_passed.get_or_insert(at_line(why)),
            }
        }
        match signers.is_empty() {
            true => Err(first_passed.unwrap_or_else(|| invalid("it holds no public key"))),
            false => Ok(signers),
        }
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

    /// The outer error is for a malformed line. The inner one says why a sound line does not apply.
    fn from_line(line: &str, now: SystemTime) -> Result<Result<Self, String>, String> {
        let line = Line::split(line)?;
        let Line { principals, key_type, base64, comment, .. } = line;
        if let Some(why) = line.obstacle(now)?.map(String::from).or(check_type(key_type).err()) {
            return Ok(Err(why));
        }
        let key = PublicKey::from_openssh(&format!("{key_type} {base64}"))
            .map_err(|_| format!("its {key_type} key is damaged or cut short"))?;
        let name =
            if principals.is_empty() { comment.trim() } else { principals.trim_matches('"') };
        Ok(Ok(Self { key: key.into(), name: (!name.is_empty()).then(|| name.into()) }))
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
