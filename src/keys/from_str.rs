//! Parses one key as a user gave it, and names what is wrong if more than that key stands there.

use std::str::FromStr;

use zeroize::Zeroizing;

use super::encoding::has_prefix;
use super::invalid::invalid;
use super::key_type::IDENTITY_PREFIX;
use super::lines::{MAX_WORDS, trim};
use super::parse::{bare_key, foreign};
use super::ssh::{self, PublicLine};
use super::{Recipient, SecretKey, joined};
use crate::error::{Error, Result};

const SEVERAL: &str = "several keys stand together; give each a flag or a line of its own";

impl FromStr for SecretKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_alone(trim(text), Self::parse_one)
    }
}

impl FromStr for Recipient {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_alone(trim(text), Self::parse_one)
    }
}

impl Recipient {
    fn parse_one(text: &str) -> Result<Self> {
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
        Self::parse_age(text)
    }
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
