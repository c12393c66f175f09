//! OpenSSH's keys. An Ed25519 key serves as the X25519 key that it maps to.

use std::fmt;

use base64ct::{Base64, Encoding};
use curve25519_dalek::edwards::CompressedEdwardsY;
use sha2::{Digest, Sha512};
use ssh_key::public::KeyData;
use ssh_key::{PrivateKey, PublicKey};
use zeroize::Zeroizing;

use super::invalid::{PROTECTED, invalid, mistyped};
use super::key::{Private, Public};
use super::key_type::Scheme;
use super::pair::PublicHalf;
use super::{KeyType, Passphrase, Recipient, Secret, SecretKey};
use crate::error::{Error, Result};
use crate::io::text;

pub(super) const MAX_KEY_FILE_LEN: usize = 1 << 20;

pub(super) const BEGIN: &str = "-----BEGIN OPENSSH PRIVATE KEY-----";
const END: &str = "-----END OPENSSH PRIVATE KEY-----";
const ED25519: &str = "ssh-ed25519";
/// No other type of public key is shorter.
pub(super) const ED25519_BASE64_LEN: usize = 68;
pub(super) const KEY_TYPE_STARTS: [&str; 4] = ["ssh-", "ecdsa-sha2-", "sk-ssh-", "sk-ecdsa-"];

/// An OpenSSH private key of any type, which a passphrase may protect. It is wiped when dropped.
#[derive(Clone)]
pub struct SshKey(pub(crate) Box<PrivateKey>);

impl SshKey {
    /// Reads a file that `ssh-keygen` wrote, in UTF-8 or UTF-16, however its lines were broken.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidKey`], with the cause.
    pub fn parse(contents: &[u8]) -> Result<Self> {
        let text =
            Some(contents).filter(|it| it.len() <= MAX_KEY_FILE_LEN).and_then(text::decode_keys);
        Self::from_text(text.as_ref().map_or("", |text| text.trim()))
    }

    pub(super) fn from_text(text: &str) -> Result<Self> {
        let damaged = |why: &str| invalid(&format!("damaged OpenSSH private key: {why}"));
        let body = text.strip_prefix(BEGIN).ok_or_else(|| {
            invalid(other_format(text).unwrap_or("this is not an OpenSSH private key"))
        })?;
        let body = body.strip_suffix(END).ok_or_else(|| damaged("it stops before its END line"))?;
        let mut symbols = Zeroizing::new(Vec::with_capacity(body.len()));
        symbols.extend(body.split_whitespace().flat_map(str::bytes));
        let bytes =
            Base64::decode_in_place(&mut symbols).map_err(|_| damaged("it is not base64"))?;
        let key = PrivateKey::from_bytes(bytes).map_err(|_| damaged("it cannot be decoded"))?;
        Ok(Self(Box::new(key)))
    }

    /// Whether it has to be [unlocked](Self::unlock) first.
    pub fn is_protected(&self) -> bool {
        self.0.is_encrypted()
    }

    /// The same key without its protection. As in OpenSSH, the passphrase is not normalized.
    ///
    /// # Errors
    ///
    /// [`Error::WrongKey`] for another passphrase, and [`Error::InvalidKey`].
    pub fn unlock(&self, passphrase: &Passphrase) -> Result<Self> {
        if !self.is_protected() {
            return Ok(self.clone());
        }
        let cipher = self.0.cipher();
        if cipher == ssh_key::Cipher::TdesCbc {
            return Err(invalid(&format!(
                "{cipher} protects this key, which aegisx lacks; `ssh-keygen -p` changes that"
            )));
        }
        match self.0.decrypt(passphrase.as_given()) {
            Ok(key) => Ok(Self(Box::new(key))),
            Err(ssh_key::Error::Crypto) => Err(Error::WrongKey("wrong passphrase".into())),
            Err(_) => Err(invalid("damaged OpenSSH private key: it cannot be decoded")),
        }
    }

    /// The public half, which no passphrase hides.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidKey`] unless it is an Ed25519 key.
    pub fn recipient(&self) -> Result<Recipient> {
        recipient(self.0.public_key().key_data())
    }

    /// The X25519 key that it maps to.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidKey`] unless it is an Ed25519 key, and not protected.
    pub fn secret_key(&self) -> Result<SecretKey> {
        self.recipient()?;
        let pair = self.0.key_data().ed25519().ok_or_else(|| invalid(PROTECTED))?;
        let mut hash = Zeroizing::new([0; 64]);
        Sha512::new_with_prefix(pair.private.as_ref()).finalize_into((&mut *hash).into());
        let mut secret = Secret::zeroed();
        secret.bytes_mut().copy_from_slice(&hash[..32]);
        Ok(SecretKey(Private::Native { kind: KeyType::X25519, secret, ssh: Some(pair.public.0) }))
    }
}

impl fmt::Debug for SshKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SshKey").field("type", &self.0.algorithm()).finish_non_exhaustive()
    }
}

fn recipient(key: &KeyData) -> Result<Recipient> {
    let edwards = key.ed25519().ok_or_else(|| unsupported(key.algorithm().as_str()))?.0;
    // No seed gives a point outside the subgroup of prime order, so nobody could open its slot.
    let point = (CompressedEdwardsY(edwards).decompress())
        .filter(|point| !point.is_small_order() && point.is_torsion_free())
        .ok_or_else(|| invalid("not a valid public key"))?;
    let public_key = point.to_montgomery().to_bytes().to_vec();
    Ok(Recipient(Public::Pair(PublicHalf {
        scheme: Scheme::X25519,
        public_key,
        ssh: Some(edwards),
    })))
}

/// A line of a `.pub` or an `authorized_keys` file.
pub(crate) struct PublicLine<'a> {
    pub options: &'a str,
    pub key_type: &'a str,
    pub base64: &'a str,
    /// All that follows the key.
    pub comment: &'a str,
}

impl<'a> PublicLine<'a> {
    /// `None` unless the line's first or second field names a type of key.
    pub fn split(line: &'a str) -> Option<Self> {
        let (first, rest) = field(line)?;
        let (options, (key_type, rest)) =
            if is_key_type(first) { ("", (first, rest)) } else { (first, field(rest)?) };
        let (base64, comment) = field(rest).unwrap_or(("", rest));
        is_key_type(key_type).then_some(Self { options, key_type, base64, comment })
    }

    /// Whether it is of a type that no file can be encrypted to.
    pub fn is_unsupported(&self) -> bool {
        self.key_type != ED25519
    }

    pub fn recipient(&self) -> Result<Recipient> {
        if self.is_unsupported() {
            return Err(unsupported(self.key_type));
        }
        if self.options.split(',').any(|option| option.eq_ignore_ascii_case("cert-authority")) {
            return Err(invalid("this SSH key is a certificate authority's, and not a person's"));
        }
        if self.options.starts_with('@') {
            return Err(invalid("a marker such as @revoked stands before this SSH key"));
        }
        let key = PublicKey::from_openssh(&format!("{ED25519} {}", self.base64))
            .map_err(|_| mistyped("68 characters of base64 must follow ssh-ed25519"))?;
        recipient(key.key_data())
    }
}

/// The first field and the rest. Spaces end a field, and so does `#`, but not between quotes.
fn field(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let (mut is_quoted, mut previous) = (false, ' ');
    let end = text.find(|c: char| {
        is_quoted ^= c == '"' && previous != '\\';
        previous = c;
        !is_quoted && (c.is_whitespace() || c == '#')
    });
    Some(text.split_at(end.unwrap_or(text.len()))).filter(|(field, _)| !field.is_empty())
}

/// Errors repeat the type, so it has to be short and plain.
fn is_key_type(word: &str) -> bool {
    KEY_TYPE_STARTS.iter().any(|start| word.starts_with(start))
        && word.len() <= 64
        && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'@' | b'.'))
}

fn unsupported(key_type: &str) -> Error {
    let key_type = if is_key_type(key_type) { key_type } else { "unknown" };
    invalid(&format!("this SSH key is of type {key_type}, and aegisx takes only {ED25519}"))
}

/// Names the other ways in which SSH keys get saved.
pub(super) fn other_format(text: &str) -> Option<&'static str> {
    let first_line = text.lines().next()?;
    if text.starts_with("---- BEGIN SSH2 PUBLIC KEY") {
        Some("this is an SSH public key in RFC 4716's format; `ssh-keygen -i -f FILE` converts it")
    } else if text.starts_with("PuTTY-User-Key-File") {
        Some("this is a PuTTY key; `puttygen FILE -O private-openssh-new -o NEW` converts it")
    } else if text.starts_with("-----BEGIN RSA ") {
        Some("this is an RSA key, and of SSH keys aegisx takes only ssh-ed25519")
    } else if text.starts_with("-----BEGIN PGP ") {
        Some("this is an OpenPGP key, which aegisx does not support")
    } else if text.starts_with("-----BEGIN ") && first_line.contains(" KEY-----") {
        Some("this is a key in PEM, and of those aegisx takes only OpenSSH's ssh-ed25519")
            .filter(|_| !text.starts_with(BEGIN))
    } else {
        None
    }
}
