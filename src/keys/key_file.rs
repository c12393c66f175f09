//! Reads keys and recipients from text. No error ever repeats the text, which may be secret.

use std::io::Read;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::key::{Private, Public};
use super::pair::{PublicHalf, Scheme};
use super::plugin::{IDENTITY_PREFIX, PluginIdentity, PluginRecipient};
use super::ssh::{self, PublicLine};
use super::{
    KeyType, PROTECTED, Recipient, Secret, SecretKey, Seed, SshKey, age, encoding, joined, text,
};
use crate::error::{Error, Result};
use crate::format::{MAGIC, is_of_another_tool, lookalike};
use crate::io::{armor, read_secret};

pub(super) const MAX_KEY_FILE_LEN: usize = 1 << 20;

/// Enough to tell what is wrong with a line, and few enough that a long one costs little.
pub(super) const MAX_WORDS: usize = 32;
const SEVERAL: &str = "several keys stand together; give each a flag or a line of its own";

const KEY_TYPES: [KeyType; 3] = [KeyType::Symmetric, KeyType::X25519, KeyType::PostQuantum];

impl SecretKey {
    /// Reads a key file: one key a line, with `#` comments, in UTF-8 or UTF-16. A symmetric key
    /// may also be 64 hex digits, 44 characters of base64, or a file of 32 bytes that aren't text
    /// and aren't all zero. OpenSSH's Ed25519 keys may stand among the lines. For keys that a
    /// passphrase protects, see [`Keyring`](crate::Keyring).
    ///
    /// # Errors
    ///
    /// [`Error::InvalidKey`], with the cause and the line, or [`Error::OverLimit`] past 1 MiB.
    pub fn parse_file(contents: &[u8]) -> Result<Vec<Self>> {
        let mut keys = Vec::new();
        parse_entries(contents, |entry| match entry {
            Entry::Key(key) => {
                keys.push(key);
                Ok(())
            }
            Entry::ProtectedSsh(_) | Entry::Armor(_) => Err(invalid(PROTECTED)),
        })?;
        Ok(keys)
    }

    /// The same, from `input`. It reads no more than a key file may hold, and wipes what it read.
    ///
    /// # Errors
    ///
    /// Those of [`Self::parse_file`], and [`Error::Read`].
    pub fn read_file(input: impl Read) -> Result<Vec<Self>> {
        Self::parse_file(&read_secret(input, MAX_KEY_FILE_LEN)?)
    }

    /// Whether `text` seems to hold a secret key, even a mistyped one, and so must not be shown.
    /// Hex and base64 don't count, since they are also the names of many files.
    pub fn appears_in(text: &str) -> bool {
        let upper = Zeroizing::new(text.to_ascii_uppercase());
        let continues_as_key = |prefix: &str| {
            upper
                .split(prefix)
                .skip(1)
                .any(|rest| rest.bytes().take_while(u8::is_ascii_alphanumeric).count() >= 20)
        };
        KEY_TYPES.iter().any(|kind| continues_as_key(kind.secret_prefix()))
            || (upper.contains(IDENTITY_PREFIX) && continues_as_key("-1"))
            || text.contains(ssh::FIRST_SYMBOLS)
    }
}

impl Recipient {
    /// Reads a recipients file: one public key a line, with `#` comments, in UTF-8 or UTF-16. The
    /// options and the comment of an `authorized_keys` line are ignored. A key that has run into a
    /// comment, as when files are joined with no newline between them, is an error.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidKey`], with the cause and the line, or [`Error::OverLimit`] past 1 MiB.
    pub fn parse_file(contents: &[u8]) -> Result<Vec<Self>> {
        let text = text_of(contents)?;
        let keys = lines(&text).filter(|(_, line, _)| !line.is_empty());
        let keys = keys.map(|(number, line, _)| line.parse().map_err(at_line(number)));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        joined::check_recipients(&text, &keys)?;
        if keys.is_empty() { Err(no_key()) } else { Ok(keys) }
    }

    /// The same, from `input`. It reads no more than a recipients file may hold.
    ///
    /// `on_hidden` is told the number of each comment such as `# public key: age1…`, whose key the
    /// file doesn't list. A line that is merely commented out doesn't count.
    ///
    /// # Errors
    ///
    /// Those of [`Self::parse_file`], and [`Error::Read`].
    pub fn read_file(input: impl Read, mut on_hidden: impl FnMut(usize)) -> Result<Vec<Self>> {
        let contents = read_secret(input, MAX_KEY_FILE_LEN)?;
        let listed = Self::parse_file(&contents);
        let text = text::decode(&contents).filter(|text| text.len() <= MAX_KEY_FILE_LEN);
        for number in joined::mentions(
            text.as_ref().map_or("", |text| text),
            listed.as_deref().unwrap_or_default(),
        ) {
            on_hidden(number);
        }
        listed
    }
}

impl FromStr for SecretKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_alone(trim(text), Self::parse_one)
    }
}

impl SecretKey {
    pub(super) fn parse_one(text: &str) -> Result<Self> {
        if let Some(kind) = secret_type(text) {
            let bytes = encoding::decode(kind.secret_prefix(), 32, text).map_err(mistyped)?;
            let secret =
                Secret::from_slice(&bytes).ok_or_else(|| mistyped("it is not 32 bytes"))?;
            return Ok(Self::new(kind, secret));
        }
        if let Some(secret) = bare_key(text) {
            return Ok(Self::new(KeyType::Symmetric, secret));
        }
        if has_prefix(text, IDENTITY_PREFIX) {
            return Ok(Self(Private::Plugin(PluginIdentity::parse(text)?)));
        }
        if text.starts_with(ssh::BEGIN) {
            return SshKey::from_text(text)?.secret_key();
        }
        let is_public = public_scheme(text).is_some() || PublicLine::split(text).is_some();
        Err(invalid(foreign(text).unwrap_or(if is_public {
            "this is a public key (a recipient), where a secret key is needed"
        } else {
            "not a key: expected AEGISX-KEY-1…, AGE-SECRET-KEY-…, AGE-PLUGIN-…, an OpenSSH private key, 64 hex digits or 44 characters of base64"
        })))
    }
}

impl FromStr for Recipient {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_alone(trim(text), Self::parse_one)
    }
}

impl Recipient {
    pub(super) fn parse_one(text: &str) -> Result<Self> {
        if let Some(what) = foreign(text) {
            return Err(invalid(what));
        }
        let starts_as_secret = has_prefix(text, IDENTITY_PREFIX) || text.starts_with(ssh::BEGIN);
        if starts_as_secret || SecretKey::appears_in(text) || bare_key(text).is_some() {
            return Err(invalid(
                "this is a secret key, where a public key (a recipient) is needed",
            ));
        }
        if let Some(line) = PublicLine::split(text) {
            // Whoever that key belongs to would be left out without a word.
            if line.has_another_key() {
                return Err(invalid(SEVERAL));
            }
            return line.recipient();
        }
        if let Some(name) = PluginRecipient::name_in(text) {
            return Ok(Self(Public::Plugin(PluginRecipient::parse(text, name)?)));
        }
        let scheme = public_scheme(text)
            .ok_or_else(|| invalid("not a recipient: expected age1…, age1pq1… or ssh-ed25519 …"))?;
        let public_key = encoding::decode(scheme.public_prefix(), scheme.public_key_len(), text)
            .map_err(mistyped)?;
        // A point of small order, or an ML-KEM key out of range, fails here and not at each file.
        age::wrap(scheme, &public_key, &Seed::default())?;
        Ok(Self(Public::Pair(PublicHalf { scheme, public_key: public_key.to_vec(), ssh: None })))
    }
}

/// One of the things that a key file holds.
pub(crate) enum Entry<'a> {
    Key(SecretKey),
    ProtectedSsh(SshKey),
    /// An aegisx file, which should hold a key file.
    Armor(&'a str),
}

/// Gives `take` each entry of the key file `input`, and wipes what it read.
pub(crate) fn read_entries(input: impl Read, take: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    parse_entries(&read_secret(input, MAX_KEY_FILE_LEN)?, take)
}

fn parse_entries(contents: &[u8], mut take: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    match Secret::from_slice(contents) {
        // A crash can leave a new file with its length and none of its data.
        Some(secret) if secret.bytes().ct_eq(&[0; 32]).into() => {
            return Err(invalid(
                "the file holds only zeros, which is no secret: it may be damaged",
            ));
        }
        Some(secret) if !is_text(contents) => {
            return take(Entry::Key(SecretKey::new(KeyType::Symmetric, secret)));
        }
        _ => {}
    }
    let text = text_of(contents)?;
    // A whole file as one line is what a variable, or a field of JSON, can make of it.
    let is_escaped = text.contains("\\n") && raw_lines(trim(&text)).count() == 1;
    parse_lines(&text, take).map_err(|error| match is_escaped {
        true => invalid("its line ends are spelled \\n, and must be real ones"),
        false => error,
    })
}

fn parse_lines(text: &str, mut take: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    joined::check_secret_keys(text)?;
    let mut lines = lines(text).filter(|(_, line, _)| !line.is_empty()).peekable();
    lines.peek().ok_or_else(|| match SecretKey::appears_in(text) {
        true => invalid("the file holds no key but in a comment; has it lost its line ends?"),
        false => no_key(),
    })?;
    while let Some((number, first, _)) = lines.next() {
        let is_armor = first.as_bytes().starts_with(armor::BEGIN);
        let taken = if is_armor || first.starts_with(ssh::BEGIN) {
            let mut block = vec![first];
            while !block[block.len() - 1].contains("-----END")
                && let Some((_, line, _)) = lines.next()
            {
                block.push(line);
            }
            block_entry(&Zeroizing::new(block.join("\n")), is_armor).and_then(&mut take)
        } else {
            first.parse().map(Entry::Key).and_then(&mut take)
        };
        taken.map_err(at_line(number))?;
    }
    Ok(())
}

/// `block` runs from a BEGIN line to the first line with an END.
fn block_entry(block: &str, is_armor: bool) -> Result<Entry<'_>> {
    let after_end = block.split_once("-----END").and_then(|(_, end)| end.split_once("-----"));
    if after_end.is_some_and(|(_, rest)| !rest.is_empty()) {
        return Err(invalid("other text follows this key on its END line"));
    }
    if is_armor {
        return Ok(Entry::Armor(block));
    }
    let key = SshKey::from_text(block)?;
    if key.is_protected() {
        key.recipient().map(|_| Entry::ProtectedSsh(key))
    } else {
        key.secret_key().map(Entry::Key)
    }
}

pub(super) fn text_of(contents: &[u8]) -> Result<Zeroizing<String>> {
    if contents.len() > MAX_KEY_FILE_LEN {
        return Err(Error::OverLimit("a key or recipients file holds at most 1 MiB"));
    }
    if contents.starts_with(MAGIC) {
        return Err(invalid(
            "this is an encrypted file, not a key file; a protected key file is in armor",
        ));
    }
    if let Some(what) = lookalike(contents) {
        let what = match is_of_another_tool(what) {
            true => "age or gpg has encrypted it; --key-command can have them decrypt it",
            false => what,
        };
        return Err(invalid(&format!("not a key file: {what}")));
    }
    // Text in UTF-8 that follows UTF-16 decodes as other letters, and may pass for a comment.
    if text::is_utf16(contents) {
        let as_utf8 = Zeroizing::new(String::from_utf8_lossy(contents).into_owned());
        if joined::keys_in(&as_utf8).next().is_some() {
            return Err(invalid("it mixes UTF-16 and UTF-8, as when files are joined"));
        }
    }
    text::decode(contents).ok_or_else(|| {
        let is_binary =
            contents.iter().any(|it| it.is_ascii_control() && !it.is_ascii_whitespace());
        let mut lines = contents.split(|&byte| byte == b'\n');
        match lines.position(|line| str::from_utf8(line).is_err()).filter(|_| !is_binary) {
            Some(line) => at_line(line + 1)(invalid("this is not UTF-8, which a key file must be")),
            None => invalid("not a key file: it is neither text nor 32 raw bytes"),
        }
    })
}

pub(super) fn at_line(number: usize) -> impl Fn(Error) -> Error {
    move |cause| invalid(&format!("line {number}: {cause}"))
}

fn no_key() -> Error {
    invalid("the file holds no key")
}

/// A line ends in LF, CRLF or CR. A file that was joined from others may have all three.
pub(super) fn raw_lines(text: &str) -> impl Iterator<Item = &str> {
    text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

/// The number of each line, what stands before its comment, and the comment.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    (1..).zip(raw_lines(text)).map(|(number, line)| {
        let mark = match PublicLine::split(line) {
            // Its options may hold a `#`, and so may a word of its own comment.
            Some(PublicLine { comment, .. }) => (line.match_indices('#').map(|(at, _)| at))
                .filter(|&at| at >= line.len() - comment.len())
                .find(|&at| at == line.len() - comment.len() || line[..at].ends_with([' ', '\t'])),
            None => line.find('#'),
        };
        let (key, comment) = mark.map_or((line, ""), |at| (&line[..at], &line[at + 1..]));
        (number, trim(key), comment)
    })
}

/// Parses one key. If it fails only for what stands around or inside the key, the error says so.
fn parse_alone<K>(text: &str, parse: fn(&str) -> Result<K>) -> Result<K> {
    parse(text).map_err(|error| {
        let keys = words(text).take(MAX_WORDS).filter(|word| parse(word).is_ok()).count();
        let is_glued = ["age1", "AGE-", "AEGISX-"].iter().any(|start| has_prefix(text, start))
            && joined::keys_in(text).any(|key| key.start > 0);
        let mut unbroken = Zeroizing::new(String::with_capacity(text.len()));
        unbroken.extend(text.split_whitespace());
        if keys > 1 || is_glued {
            invalid(SEVERAL)
        } else if keys == 1 && PublicLine::split(text).is_none() {
            invalid("other text stands beside the key, such as a name or quotes; in a file, a comment starts with #")
        } else if parse(&unbroken).is_ok() {
            invalid("a space or a line break stands inside the key")
        } else {
            error
        }
    })
}

/// The stretches of the characters that Bech32 keys are made of.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| !word.is_empty())
}

/// A byte order mark turns up inside a file that was joined from others.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// 32 bytes of text are a passphrase or half a hex key, and would make a weak key.
fn is_text(bytes: &[u8]) -> bool {
    // Nearly any bytes pass for UTF-16, so a random key that starts like its mark needs more doubt.
    let utf16 = text::is_utf16(bytes);
    let plausible = |c: char| (c.is_whitespace() || !c.is_control()) && !(utf16 && c >= '\u{800}');
    text::decode(bytes).is_some_and(|text| text.chars().all(plausible))
}

pub(super) fn has_prefix(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

fn secret_type(text: &str) -> Option<KeyType> {
    KEY_TYPES.into_iter().find(|kind| has_prefix(text, kind.secret_prefix()))
}

fn public_scheme(text: &str) -> Option<Scheme> {
    [Scheme::PostQuantum, Scheme::X25519]
        .into_iter()
        .find(|scheme| has_prefix(text, scheme.public_prefix()))
}

/// A symmetric key as `openssl rand -hex 32` or `-base64 32` prints it.
pub(super) fn bare_key(text: &str) -> Option<Secret> {
    let mut secret = Secret::zeroed();
    match text.len() {
        64 => {
            let digit = |byte: u8| char::from(byte).to_digit(16);
            for (byte, &[high, low]) in
                secret.bytes_mut().iter_mut().zip(text.as_bytes().as_chunks().0)
            {
                *byte = (digit(high)? << 4 | digit(low)?) as u8;
            }
            Some(secret)
        }
        44 => {
            let alphabet = if text.contains(['-', '_']) { URL_SAFE } else { STANDARD };
            (alphabet.decode_slice(text, secret.bytes_mut()).ok()? == 32).then_some(secret)
        }
        _ => None,
    }
}

/// Names the keys that aegisx doesn't take.
fn foreign(text: &str) -> Option<&'static str> {
    if text.as_bytes().starts_with(armor::BEGIN) {
        Some("this is an encrypted file or a protected key, not a key in the clear")
    } else {
        ssh::other_format(text)
    }
}

pub(super) fn invalid(why: &str) -> Error {
    Error::InvalidKey(why.to_owned())
}

pub(super) fn mistyped(why: &str) -> Error {
    invalid(&format!("mistyped key: {why}"))
}
