//! The signature file: a statement, and then an armored SSH signature of it.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;
use ssh_key::encoding::{Decode, Decoder};
use ssh_key::{LineEnding, PublicKey, SshSig};

use super::signer::KEY_TYPES;
use super::{Signer, Statement, statement};
use crate::error::{Error, Rejection, Result};
use crate::io::{read_secret, text};

use crate::payload::Digest;

/// Room for any key that OpenSSH has, so that it can be refused by name.
const MAX_LEN: usize = 64 << 10;
const BEGIN: &[u8] = b"-----BEGIN SSH SIGNATURE-----";
const END: &[u8] = b"-----END SSH SIGNATURE-----";
/// The magic, the version, and the lengths of the key and of the name of its type.
const BEFORE_KEY_TYPE: usize = 6 + 3 * 4;

/// A signature file. Nothing in it counts until a [`Verifier`](crate::Verifier) has accepted it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    message: Vec<u8>,
    signature: SshSig,
    has_text_after: bool,
}

impl Signature {
    /// The namespace that keeps these signatures apart from a key's other uses.
    pub const NAMESPACE: &str = statement::NAMESPACE;

    /// Reads a signature file of at most 64 KiB, with any line ends and any byte order mark.
    ///
    /// # Errors
    ///
    /// [`Error::Read`] and [`Error::Signature`].
    pub fn read(input: impl Read) -> Result<Self> {
        let bytes = read_secret(input, MAX_LEN)?;
        if bytes.len() > MAX_LEN {
            return Err(malformed("it is larger than 64 KiB"));
        }
        let text = with_lf(&bytes);
        let is_line_start = |&offset: &usize| offset > 0 && is_line_end(&text[offset - 1]);
        let Some(begin) = memmem::find_iter(&text, BEGIN).find(is_line_start) else {
            return Err(malformed(match statement::has_magic(&text) {
                true => "no SSH signature follows its statement",
                false if text.is_empty() => "it is empty",
                false => "it is not one that aegisx wrote",
            }));
        };
        Self::from_parts(text[..begin].to_vec(), &text[begin..])
    }

    /// The `fixed` of the file that `input` says it is for, if it
    /// starts as a signature file does. Nothing is checked.
    ///
    /// # Errors
    ///
    /// [`Error::Read`].
    pub(crate) fn fixed_in(input: impl Read) -> Result<Option<[u8; 32]>> {
        Ok(statement::fixed_in(&tidied(&with_lf(&read_secret(input, MAX_LEN)?))))
    }

    /// Checks the signature against the key that it names. Anyone can make one that passes, so this
    /// finds damage, and never forgery.
    ///
    /// # Errors
    ///
    /// [`Error::Signature`].
    pub(crate) fn check_intact(&self) -> Result<()> {
        self.signed_message().map(drop)
    }

    /// Whether `bytes` have some trace of a signature file. If they do and are not intact, they are
    /// a damaged signature, and not some other program's file.
    pub(crate) fn resembles(bytes: &[u8]) -> bool {
        let text = with_lf(bytes);
        let has = |trace: &[u8]| memmem::find(&text, trace).is_some();
        // OpenSSH's own signature files start with the armor, and have no statement.
        let has_statement = memmem::find(text.trim_ascii_start(), BEGIN).is_some_and(|at| at > 0);
        statement::has_trace(&text) || has_statement || has(END) && !has(BEGIN)
    }

    /// The digest that the signature states. Anyone may have written that, so it shows a file to be unchanged,
    /// and never to be authentic.
    pub(crate) fn unchecked_digest(&self) -> Option<Digest> {
        let parse = |message: &[u8]| Some(*Statement::parse(message).ok()?.digest());
        parse(&self.message).or_else(|| parse(&tidied(&self.message)))
    }

    /// Joins `statement` to the `armor` that another program, such as `ssh-keygen -Y sign`, has made
    /// of its [message](Statement::message) in [`Self::NAMESPACE`].
    ///
    /// # Errors
    ///
    /// [`Error::Signature`], unless it holds and is by `signer`.
    pub fn from_armor(statement: &Statement, armor: &[u8], signer: &Signer) -> Result<Self> {
        let signature = Self::from_parts(statement.message().into_bytes(), armor)?;
        signature.open(std::slice::from_ref(signer))?;
        Ok(signature)
    }

    pub(super) fn new(statement: &Statement, signature: SshSig) -> Self {
        Self { message: statement.message().into_bytes(), signature, has_text_after: false }
    }

    /// The contents of the signature file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let armor = self.signature.to_pem(LineEnding::LF).expect("its size is bounded");
        [&self.message, armor.as_bytes()].concat()
    }

    fn from_parts(message: Vec<u8>, armor: &[u8]) -> Result<Self> {
        let body = armor.strip_prefix(BEGIN).ok_or(malformed("its armor has no BEGIN line"))?;
        let end = memmem::find(body, END).ok_or(malformed("it stops before its END line"))?;
        let mut symbols = body[..end].to_vec();
        symbols.retain(|byte| !byte.is_ascii_whitespace());
        let blob = STANDARD.decode(symbols).map_err(|_| malformed("its armor is not base64"))?;
        if let Some(name) = key_type_in(&blob).filter(|name| is_other_type(name, &blob)) {
            return Err(Rejection::KeyType(name.into()).into());
        }
        let after = &body[end + END.len()..];
        if after.first().is_some_and(|byte| !byte.is_ascii_whitespace()) {
            return Err(malformed("its END line has something added"));
        }
        let decode = || {
            let mut decoder = Decoder::from_bytes(&blob)?;
            let signature = SshSig::decode(&mut decoder)?;
            Ok::<_, ssh_key::Error>(decoder.finish(signature)?)
        };
        // The version is not signed, and the parser would also take 0.
        let signature = decode().ok().filter(|signature| signature.version() == SshSig::VERSION);
        Ok(Self {
            message,
            signature: signature.ok_or(malformed("its armor holds no sound SSH signature"))?,
            has_text_after: !after.trim_ascii().is_empty(),
        })
    }

    /// The text of the statement, in whichever spelling verifies under the key that the signature names.
    fn signed_message(&self) -> Result<Vec<u8>> {
        let (key, namespace) = (self.signature.public_key(), self.signature.namespace());
        let holds = |message: &Vec<u8>| {
            PublicKey::from(key.clone()).verify(namespace, message, &self.signature).is_ok()
                && self.signature.algorithm() == key.algorithm()
        };
        let message = [self.message.clone(), tidied(&self.message)].into_iter().find(holds);
        Ok(message.ok_or(Rejection::Altered)?)
    }

    /// Finds which of `signers` made the signature, and only then parses its statement.
    pub(super) fn open<'a>(&self, signers: &'a [Signer]) -> Result<(&'a Signer, Statement)> {
        // This comes first, so that a changed byte of the key does not read as another signer.
        let message = self.signed_message()?;
        let (key, namespace) = (self.signature.public_key(), self.signature.namespace());
        if namespace != Self::NAMESPACE {
            return Err(Rejection::OtherNamespace(namespace.into()).into());
        }
        let Some(signer) = signers.iter().find(|signer| signer.key == *key) else {
            return Err(Rejection::OtherSigner(Signer::unnamed(key.clone()).fingerprint()).into());
        };
        if self.has_text_after {
            return Err(Error::Unsupported(
                "the signature holds, but other lines follow it".into(),
            ));
        }
        Ok((signer, Statement::parse(&message)?))
    }
}

/// Undoes what saving on Windows does. Bytes that are no text are left to fail as they are.
fn with_lf(bytes: &[u8]) -> Vec<u8> {
    text::decode(bytes)
        .map_or_else(|| bytes.to_vec(), |text| text.replace("\r\n", "\n").into_bytes())
}

/// Undoes what mail and editors do to the ends of lines. A label may really end in a space, so the
/// text is first tried as it is.
fn tidied(text: &[u8]) -> Vec<u8> {
    text.split(is_line_end).map(<[u8]>::trim_ascii_end).collect::<Vec<_>>().join(&b'\n')
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The SSH parser cannot name a type that it doesn't know.
fn key_type_in(blob: &[u8]) -> Option<&str> {
    let (start, rest) = blob.split_first_chunk::<BEFORE_KEY_TYPE>()?;
    let len = u32::from_be_bytes(*start.last_chunk()?);
    str::from_utf8(rest.get(..len as usize)?).ok().filter(|name| name.len() <= 64)
}

/// A signature repeats the type of its key. If the two disagree, one of them is damaged.
fn is_other_type(name: &str, blob: &[u8]) -> bool {
    let has_supported = KEY_TYPES.iter().any(|it| memmem::find(blob, it.as_bytes()).is_some());
    !has_supported || name.ends_with("-cert-v01@openssh.com")
}

fn malformed(why: &'static str) -> Error {
    Rejection::Malformed(why).into()
}
