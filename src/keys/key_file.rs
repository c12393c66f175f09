//! Reads key files and recipients files. No error ever repeats the text, which may be secret.

use std::io::Read;

use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::invalid::{PROTECTED, at_line, invalid};
use super::lines::{lines, raw_lines, trim};
use super::ssh::{self, MAX_KEY_FILE_LEN};
use super::{KeyType, Recipient, Secret, SecretKey, SshKey, joined};
use crate::error::{Error, OtherTool, Result};
use crate::format::{MAGIC, lookalike, other_tool};
use crate::io::{armor, read_secret, text};

impl SecretKey {
    /// Reads a key file: one key a line, with `#` comments, in UTF-8 or UTF-16. A symmetric key
    /// may also be 64 hex digits, 44 characters of base64, or a file of 32 bytes that aren't text
    /// and aren't all zero. OpenSSH's Ed25519 keys may stand among the lines. For keys that a
    /// passphrase protects, see [`Keyring`](crate::Keyring).
    ///
    /// It reads no more than a key file may hold, and wipes what it read.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidKey`] with the cause and the line, [`Error::OverLimit`] past 1 MiB, and
    /// [`Error::Read`].
    pub fn read_file(input: impl Read) -> Result<Vec<Self>> {
        let mut keys = Vec::new();
        read_entries(input, |entry| match entry {
            Entry::Key(key) => {
                keys.push(key);
                Ok(())
            }
            Entry::ProtectedSsh(_) | Entry::Armor(_) => Err(invalid(PROTECTED)),
        })?;
        Ok(keys)
    }
}

impl Recipient {
    /// Reads a recipients file: one public key a line, with `#` comments, in UTF-8 or UTF-16. The
    /// options and the comment of an `authorized_keys` line are ignored. A key that has run into a
    /// comment, as when files are joined with no newline between them, is an error.
    ///
    /// `on_hidden` is told the number of each comment such as `# public key: age1…`, whose key the
    /// file doesn't list. A line that is merely commented out doesn't count.
    ///
    /// # Errors
    ///
    /// Those of [`SecretKey::read_file`].
    pub fn read_file(input: impl Read, mut on_hidden: impl FnMut(usize)) -> Result<Vec<Self>> {
        let contents = read_secret(input, MAX_KEY_FILE_LEN)?;
        let listed = parse_recipients(&contents);
        let text = text::decode_keys(&contents).filter(|text| text.len() <= MAX_KEY_FILE_LEN);
        for number in joined::mentions(
            text.as_ref().map_or("", |text| text),
            listed.as_deref().unwrap_or_default(),
        ) {
            on_hidden(number);
        }
        listed
    }
}

fn parse_recipients(contents: &[u8]) -> Result<Vec<Recipient>> {
    let text = text_of(contents)?;
    let keys = lines(&text).filter(|(_, line, _)| !line.is_empty());
    let keys = keys.map(|(number, line, _)| line.parse().map_err(at_line(number)));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    joined::check_recipients(&text, &keys)?;
    if keys.is_empty() { Err(no_key()) } else { Ok(keys) }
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

/// Decodes a key file or a recipients file, or says what else `contents` is.
pub(super) fn text_of(contents: &[u8]) -> Result<Zeroizing<String>> {
    if contents.len() > MAX_KEY_FILE_LEN {
        return Err(Error::OverLimit("a key or recipients file holds at most 1 MiB"));
    }
    if contents.starts_with(MAGIC) {
        return Err(invalid(
            "this is an encrypted file, not a key file; a protected key file is in armor",
        ));
    }
    let what = match (lookalike(contents), other_tool(contents)) {
        (Some(what), _) => Some(what.to_owned()),
        (None, Some(OtherTool::Age | OtherTool::Gpg)) => {
            Some("age or gpg has encrypted it; --key-command can have them decrypt it".to_owned())
        }
        (None, tool) => tool.map(|tool| tool.to_string()),
    };
    if let Some(what) = what {
        return Err(invalid(&format!("not a key file: {what}")));
    }
    // Text in UTF-8 that follows UTF-16 decodes as other letters, and may pass for a comment.
    if text::is_utf16(contents) {
        let as_utf8 = Zeroizing::new(String::from_utf8_lossy(contents).into_owned());
        if joined::keys_in(&as_utf8).next().is_some() {
            return Err(invalid("it mixes UTF-16 and UTF-8, as when files are joined"));
        }
    }
    text::decode_keys(contents)
        .ok_or_else(|| invalid("not a key file: it is neither text nor 32 raw bytes"))
}

fn no_key() -> Error {
    invalid("the file holds no key")
}

/// 32 bytes of text are a passphrase or half a hex key, and would make a weak key.
fn is_text(bytes: &[u8]) -> bool {
    // Nearly any bytes pass for UTF-16, so a random key that starts like its mark needs more doubt.
    let utf16 = text::is_utf16(bytes);
    let plausible = |c: char| (c.is_whitespace() || !c.is_control()) && !(utf16 && c >= '\u{800}');
    text::decode(bytes).is_some_and(|text| text.chars().all(plausible))
}
