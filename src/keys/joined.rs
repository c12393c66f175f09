//! Finds the keys that are lost when two files are joined and the first has no final newline.
//!
//! The second file's first key then continues the last line of the first. If that line ends in a
//! comment, the result still parses, and the key's owner would be left out without a word.

use zeroize::Zeroizing;

use super::encoding::has_prefix;
use super::invalid::{at_line, invalid};
use super::lines::{MAX_WORDS, lines};
use super::parse::bare_key;
use super::ssh::{self, ED25519_BASE64_LEN, KEY_TYPE_STARTS, PublicLine};
use super::{KeyType, Recipient, SecretKey};
use crate::error::Result;
use crate::io::armor;

const IN_A_COMMENT: &str = "a key stands inside a comment, as when files are joined with no newline between them; start a new line before that key, with \"# \" if it is not meant to count";

/// The options that an `authorized_keys` line usually starts with.
const SSH_OPTIONS: [&str; 14] = [
    "command=\"",
    "environment=\"",
    "expiry-time=\"",
    "from=\"",
    "permitlisten=\"",
    "permitopen=\"",
    "tunnel=\"",
    "no-agent-forwarding",
    "no-port-forwarding",
    "no-pty",
    "no-user-rc",
    "no-x11-forwarding",
    "restrict,",
    "restrict ",
];

/// A key that stands somewhere in a line.
pub(super) struct Found {
    pub start: usize,
    /// None for a secret key, and for an SSH key that no file can be encrypted to.
    pub recipient: Option<Recipient>,
}

impl Found {
    fn is_among(&self, listed: &[Recipient]) -> bool {
        self.recipient.as_ref().is_some_and(|recipient| listed.contains(recipient))
    }
}

/// Refuses a recipients file in which a comment has swallowed a key that is not also `listed`.
pub(super) fn check_recipients(text: &str, listed: &[Recipient]) -> Result<()> {
    check_comments(text, |comment| keys_in(comment).filter(|it| !it.is_among(listed)).collect())
}

/// Refuses a key file in which a comment has swallowed a secret key. Public keys do not count,
/// since such comments often give the public halves.
pub(super) fn check_secret_keys(text: &str) -> Result<()> {
    check_comments(text, |comment| secret_keys_in(comment).collect())
}

/// Refuses a file of signers in which a comment or another line has swallowed an SSH key.
pub(crate) fn check_signers(text: &str) -> Result<()> {
    check_comments(text, |comment| ssh_keys_in(comment).collect())?;
    let has_two = |line| PublicLine::split(line).is_some_and(|line| line.has_another_key());
    match lines(text).find(|(_, line, _)| has_two(line)) {
        Some((number, ..)) => Err(at_line(number)(invalid(IN_A_COMMENT))),
        None => Ok(()),
    }
}

/// The numbers of the comment lines that mention a recipient who is not `listed`, other than by
/// commenting that recipient out.
pub(super) fn mentions(text: &str, listed: &[Recipient]) -> Vec<usize> {
    let has_mention = |comment: &str| {
        let keys: Vec<_> = public_keys_in(comment).collect();
        let indent = comment.len() - comment.trim_start_matches(['#', ' ', '\t']).len();
        let first = keys.iter().find(|key| key.start == indent);
        let is_commented_out = |key: &Found| first.is_some_and(|it| it.recipient == key.recipient);
        // One that runs on from a word is an error, and needs no warning as well.
        let has_only_words = keys.iter().all(|key| starts_word(comment, key.start));
        let is_unlisted = |key: &Found| key.recipient.is_some() && !key.is_among(listed);
        has_only_words && keys.iter().any(|key| is_unlisted(key) && !is_commented_out(key))
    };
    let mentions = lines(text).filter(|(_, key, comment)| key.is_empty() && has_mention(comment));
    mentions.map(|(number, ..)| number).collect()
}

/// Only a line that is all comment may mention a key, and only as a word of its own. That leaves
/// `# public key: age1…`, and a key that was commented out.
fn check_comments(text: &str, find: impl Fn(&str) -> Vec<Found>) -> Result<()> {
    for (number, key, comment) in lines(text) {
        if find(comment).iter().any(|it| !key.is_empty() || !starts_word(comment, it.start)) {
            return Err(at_line(number)(invalid(IN_A_COMMENT)));
        }
    }
    Ok(())
}

fn starts_word(comment: &str, start: usize) -> bool {
    let before = comment[..start].trim_start_matches('#');
    let before = before.trim_end_matches(['"', '\'', '`', '(', '[', '<']);
    before.is_empty() || before.ends_with([' ', '\t', '\u{a0}'])
}

pub(super) fn keys_in(text: &str) -> impl Iterator<Item = Found> {
    public_keys_in(text).chain(secret_keys_in(text))
}

fn public_keys_in(text: &str) -> impl Iterator<Item = Found> {
    let of_age = starts_of("age1", text).into_iter().filter_map(|start| {
        let recipient = Recipient::parse_age(bech32_word(&text[start..])).ok()?;
        Some(Found { start, recipient: Some(recipient) })
    });
    of_age.chain(ssh_keys_in(text)).chain(ssh_options_in(text))
}

impl PublicLine<'_> {
    /// Whether a second key stands on the line, as when two lines have run together.
    pub fn has_another_key(&self) -> bool {
        let holds_key = |text| public_keys_in(text).next().is_some();
        // An age key that ran into the options no longer parses. No option starts as it does, and
        // a signer's name that does is shorter.
        (has_prefix(self.options, "age1") && self.options.len() > 20)
            || [self.options, self.base64, self.comment].into_iter().any(holds_key)
            || [self.options, self.comment]
                .iter()
                .flat_map(|it| it.split_whitespace())
                .any(is_base64_of_key)
    }
}

fn is_base64_of_key(word: &str) -> bool {
    word.starts_with("AAAA") && word.len() >= ED25519_BASE64_LEN
}

/// The SSH public keys in `text`, of any type.
fn ssh_keys_in(text: &str) -> impl Iterator<Item = Found> {
    let mut end = 0;
    let words = text.split_inclusive([' ', '\t']).filter_map(move |word| {
        end += word.len();
        Some((end - word.len(), word.trim_end())).filter(|(_, word)| !word.is_empty())
    });
    words.clone().zip(words.skip(1)).filter_map(|((word_start, word), (_, base64))| {
        let offset = KEY_TYPE_STARTS.iter().filter_map(|start| word.find(start)).min()?;
        let recipient = base64.get(..ED25519_BASE64_LEN).and_then(|base64| {
            PublicLine { options: "", key_type: &word[offset..], base64, comment: "" }
                .recipient()
                .ok()
        });
        is_base64_of_key(base64).then_some(Found { start: word_start + offset, recipient })
    })
}

/// Where an `authorized_keys` line with options may start, since it starts before its key does.
fn ssh_options_in(text: &str) -> Vec<Found> {
    let Some(key) = ssh_keys_in(text).last() else { return Vec::new() };
    let before = &text[..key.start];
    (SSH_OPTIONS.iter().flat_map(|option| starts_of(option, before)))
        .filter(|&start| !before[..start].ends_with(','))
        .map(|start| Found { start, recipient: key.recipient.clone() })
        .collect()
}

fn secret_keys_in(text: &str) -> impl Iterator<Item = Found> {
    // The prefix of a post-quantum key differs from that of an X25519 key only in its end.
    let in_bech32 = [KeyType::Symmetric, KeyType::X25519, KeyType::Plugin]
        .into_iter()
        .flat_map(|kind| starts_of(kind.secret_prefix().trim_end_matches('1'), text))
        .filter(|&start| SecretKey::parse_one(bech32_word(&text[start..])).is_ok());
    let blocks = [ssh::BEGIN.as_bytes(), armor::BEGIN]
        .into_iter()
        .filter_map(|begin| memchr::memmem::find(text.as_bytes(), begin));
    in_bech32.chain(blocks).chain(bare_keys_in(text)).map(|start| Found { start, recipient: None })
}

/// Where the keys in hex or base64 start that run on from a word. As a word of its own, after a
/// label such as `sha256:`, or as the end of a much longer word, such text is more likely a checksum.
fn bare_keys_in(text: &str) -> Vec<usize> {
    let (mut starts, mut word_start) = (Vec::new(), 0);
    for word in text.split([' ', '\t', '#']) {
        for key_len in [64, 44] {
            if let Some((before, key)) = word.split_at_checked(word.len().saturating_sub(key_len))
                && (1..32).contains(&before.len())
                && !(before.ends_with([':', '=', '/']) || before == "0x")
                && bare_key(key).is_some()
            {
                starts.push(word_start + before.len());
            }
        }
        word_start += word.len() + 1;
    }
    starts
}

/// Where `prefix` stands in `text`, in either letter case. To bound the work only the last few
/// count, since a joined file's line comes last.
fn starts_of(prefix: &str, text: &str) -> Vec<usize> {
    let lower = Zeroizing::new(text.to_ascii_lowercase());
    lower.rmatch_indices(&prefix.to_ascii_lowercase()).take(MAX_WORDS).map(|(at, _)| at).collect()
}

/// The start of `text`, as far as it could be a Bech32 key. A plugin's name may hold `-_.+`.
fn bech32_word(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.+".contains(c));
    text[..end.unwrap_or(text.len())].trim_end_matches(['-', '_', '.', '+'])
}
