//! The names that the comments of a recipients file give to its keys.

use std::io::Read;

use zeroize::Zeroizing;

use super::key_file::text_of;
use super::lines::{lines, raw_lines};
use super::ssh::{MAX_KEY_FILE_LEN, PublicLine};
use super::{Recipient, SecretKey};
use crate::error::Result;
use crate::io::{read_secret, text};

impl Recipient {
    /// As [`Self::read_file`], with the name of each key: the comment on its line, or else one on
    /// the line just above. A name may hold any characters, so escape it before you show it.
    ///
    /// # Errors
    ///
    /// Those of [`Self::read_file`].
    pub(crate) fn read_file_with_names(
        input: impl Read,
        on_hidden: impl FnMut(usize),
    ) -> Result<Vec<(Self, Option<String>)>> {
        let contents = read_secret(input, MAX_KEY_FILE_LEN)?;
        let recipients = Self::read_file(&contents[..], on_hidden)?;
        let names = names(&text::decode_keys(&contents).unwrap_or_default());
        Ok(recipients.into_iter().zip(names).collect())
    }

    /// Reads a list of those who may own slots, with their names. It passes over SSH keys of the
    /// types that can own none, so never encrypt to its result.
    ///
    /// # Errors
    ///
    /// Those of [`Self::read_file`].
    pub(crate) fn read_owners(
        input: impl Read,
        on_hidden: impl FnMut(usize),
    ) -> Result<Vec<(Self, Option<String>)>> {
        let contents = read_secret(input, MAX_KEY_FILE_LEN)?;
        let text = text_of(&contents)?;
        // Lines keep their numbers, and a line with several keys is still refused.
        let is_passed_over = |line: PublicLine| line.is_unsupported() && !line.has_another_key();
        let kept: Vec<_> = (raw_lines(&text))
            .map(|line| if PublicLine::split(line).is_some_and(is_passed_over) { "" } else { line })
            .collect();
        Self::read_file_with_names(Zeroizing::new(kept.join("\n")).as_bytes(), on_hidden)
    }
}

/// The name, if any, for each line that holds a key.
fn names(text: &str) -> Vec<Option<String>> {
    let (mut names, mut above, mut is_in_doubt) = (Vec::new(), None, false);
    for ((_, key, comment), line) in lines(text).zip(raw_lines(text)) {
        if key.is_empty() {
            (above, is_in_doubt) = (name(comment), false);
            continue;
        }
        let own = name(comment).or_else(|| ssh_comment(key));
        // A comment that touches the key above may be the first line of a file that was joined to
        // it, and so name this key. With a wrong name, someone could remove the wrong slot.
        if let Some(previous) = names.last_mut().filter(|_| is_in_doubt && own.is_none()) {
            *previous = None;
        }
        is_in_doubt = line.split_once(key).is_some_and(|(_, rest)| rest.starts_with('#'));
        names.push(own.or(above.take()));
    }
    names
}

/// What follows the type and the base64 of an SSH key.
fn ssh_comment(line: &str) -> Option<String> {
    name(PublicLine::split(line)?.comment)
}

/// A comment with a key in it is a line that was commented out, and names nobody.
fn name(comment: &str) -> Option<String> {
    let name = comment.trim_start_matches('#').trim();
    let is_key = |word: &str| word.len() >= 40 && word.contains("age1") || word.contains("AAAA");
    let has_key = name.split_whitespace().any(is_key) || SecretKey::appears_in(name);
    (!name.is_empty() && !has_key).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn a_name_comes_from_the_line_of_its_key_or_from_the_one_above() {
        let key = "age1xkq8943ktzqdrth2x2ddlyfp8qu9rmfp528rka0fvhgd9ngkvf2qu2snyf";
        for (text, expected) in [
            ("# the team\nKEY  # Alice Ö. \r\nKEY", [Some("Alice Ö."), None]),
            ("age1x# Bob\nKEY", [None, None]),
            ("age1x#Alice\nage1y#Bob", [Some("Alice"), Some("Bob")]),
            ("# the team\n\nKEY\n## Bob\nKEY #", [None, Some("Bob")]),
            ("# Bob\n# KEY # Bob\nKEY\n# public key: KEY\nKEY", [None, None]),
            ("# Bob\n# ssh-rsa AAAAB3 bob\nKEY\n# Dave\nssh-ed25519 AAAA", [None, Some("Dave")]),
            (
                "ssh-ed25519 AAAA c at x\nssh-ed25519 AAAA c@x # Carol",
                [Some("c at x"), Some("Carol")],
            ),
            (
                "KEY # AGE-SECRET-KEY-1QQQQQQQQQQQQQQQQQQQQQQ\nKEY # storage1",
                [None, Some("storage1")],
            ),
        ] {
            assert_eq!(
                names(
                    &text.replace("KEY ", &format!("{key} ")).replace("KEY\n", &format!("{key}\n"))
                ),
                expected.map(|name| name.map(String::from)),
                "{text}"
            );
        }
    }
}
