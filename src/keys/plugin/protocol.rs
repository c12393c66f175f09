//! The client's side of the state machines `recipient-v1` and `identity-v1` (c2sp.org/age-plugin).

use base64ct::{Base64Unpadded, Encoding};
use zeroize::Zeroizing;

use super::host::PluginHost;
use super::params::Labels;
use super::stanza::Stanza;
use crate::error::PluginFault;
use crate::keys::Seed;
use crate::keys::key_type::{IDENTITY_PREFIX, holds_secret_key};

/// Far more than any honest run takes.
const MAX_COMMANDS: usize = 1000;
const MAX_TEXT_LEN: usize = 1000;

/// Secret answers, each with its question.
pub(crate) type Pins = Vec<(String, Zeroizing<Vec<u8>>)>;

/// The connection to a plugin: its pipes, or a script in tests.
pub(crate) trait Link {
    /// Sends `stanzas`, and waits for the plugin's next.
    fn exchange(&mut self, stanzas: &[Stanza]) -> Result<Stanza, PluginFault>;

    /// The user may now have something to do, so the wait starts anew.
    fn user_was_addressed(&mut self, is_message: bool);
}

/// What a plugin makes of one slot.
pub(crate) enum Verdict {
    Opened(Seed),
    NotMine,
    /// It has an error for this slot, and may do better with another.
    Failed(PluginFault),
}

/// One run of a plugin.
pub(crate) struct Conversation<'a> {
    pub name: &'a str,
    pub host: &'a dyn PluginHost,
    pub link: &'a mut dyn Link,
    /// The PINs that served in an earlier run. Each is given once, so if the plugin refuses one, the
    /// user is asked next.
    pub remembered: &'a mut Pins,
    /// The last answer to each question.
    pub given: &'a mut Pins,
}

impl Conversation<'_> {
    /// `key` is the stanza that adds the recipient or the identity.
    pub fn wrap(&mut self, key: Stanza, seed: &Seed) -> Result<(Vec<Stanza>, Labels), PluginFault> {
        let wrap = Stanza::new(&["wrap-file-key"], &**seed);
        let (mut stanzas, mut labels) = (Vec::new(), None);
        let opening = vec![key, wrap, Stanza::new(&["extension-labels"], &[])];
        self.run(opening, |words, body| {
            match words {
                ["recipient-stanza", "0", stanza @ ..] if !stanza.is_empty() => {
                    stanzas.push(Stanza::new(stanza, body));
                }
                ["recipient-stanza", ..] => {
                    return Err(protocol_violation("a malformed recipient-stanza"));
                }
                ["labels", listed @ ..] => {
                    let set: Labels = listed.iter().map(|&label| label.into()).collect();
                    if set.len() != listed.len() || labels.replace(set).is_some() {
                        return Err(protocol_violation("its labels twice"));
                    }
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        if stanzas.is_empty() {
            return Err(protocol_violation("no stanza, and no error"));
        }
        Ok((stanzas, labels.unwrap_or_default()))
    }

    /// `stanzas` are those of one slot.
    pub fn unwrap(&mut self, identity: Stanza, stanzas: &[Stanza]) -> Result<Verdict, PluginFault> {
        let offer = |stanza: &Stanza| {
            Stanza::new(&[vec!["recipient-stanza", "0"], stanza.words()].concat(), &stanza.body)
        };
        let opening = [identity].into_iter().chain(stanzas.iter().map(offer)).collect();
        let (mut seed, mut failure) = (None, None);
        let ending = self.run(opening, |words, body| {
            match (words, <&[u8; 16]>::try_from(body)) {
                (["file-key", "0"], Ok(bytes)) if seed.is_none() => seed = Some(Seed::new(*bytes)),
                (["file-key", ..], _) => {
                    return Err(protocol_violation("a malformed or a second file-key"));
                }
                (["error", "stanza", ..], _) => _ = failure.get_or_insert_with(|| refusal(body)),
                _ => return Ok(false),
            }
            Ok(true)
        });
        match (ending, seed, failure) {
            // Whether it is the right one shows when the slot is opened.
            (Ok(()) | Err(PluginFault::Refused(_)), Some(seed), _) => Ok(Verdict::Opened(seed)),
            (Err(fault @ PluginFault::TimedOut(_)), ..) | (Err(fault), _, None) => Err(fault),
            (_, _, Some(failure)) => Ok(Verdict::Failed(failure)),
            (Ok(()), None, None) => Ok(Verdict::NotMine),
        }
    }

    /// Sends the first phase, and answers the second. `take` says whether a command was for it.
    fn run(
        &mut self,
        mut sending: Vec<Stanza>,
        mut take: impl FnMut(&[&str], &[u8]) -> Result<bool, PluginFault>,
    ) -> Result<(), PluginFault> {
        sending.push(Stanza::new(&["done"], &[]));
        let mut refused = None;
        for _ in 0..MAX_COMMANDS {
            // Some plugins end once they have reported an error.
            let command =
                self.link.exchange(&sending).map_err(|fault| refused.take().unwrap_or(fault))?;
            let (words, body) = (command.words(), &command.body);
            sending = vec![match words[..] {
                ["done", ..] => return refused.map_or(Ok(()), Err),
                _ if take(&words, body)? => Stanza::new(&["ok"], &[]),
                ["error", ..] => {
                    refused.get_or_insert_with(|| refusal(body));
                    Stanza::new(&["ok"], &[])
                }
                [kind @ ("msg" | "confirm" | "request-public" | "request-secret"), ..] => {
                    let answer = self.address_user(&words, &printable(body))?;
                    self.link.user_was_addressed(kind == "msg");
                    answer.unwrap_or_else(|| Stanza::new(&["fail"], &[]))
                }
                _ => Stanza::new(&["unsupported"], &[]),
            }];
        }
        Err(protocol_violation("more than 1,000 commands"))
    }

    /// The response, unless there is nobody to address.
    fn address_user(&mut self, words: &[&str], text: &str) -> Result<Option<Stanza>, PluginFault> {
        let (name, host) = (self.name, self.host);
        let choice = |symbols: &&str| {
            let bytes = Base64Unpadded::decode_vec(symbols);
            bytes
                .map(|bytes| printable(&bytes))
                .map_err(|_| protocol_violation("a malformed confirm"))
        };
        let answer = match words {
            ["msg", ..] => return Ok(host.show(name, text).then(|| Stanza::new(&["ok"], &[]))),
            ["confirm", yes, no @ ..] if no.len() <= 1 => {
                let (yes, no) = (choice(yes)?, no.first().map(choice).transpose()?);
                let picked = host.confirm(name, text, &yes, no.as_deref());
                return Ok(
                    picked.map(|it| Stanza::new(&["ok", if it { "yes" } else { "no" }], &[]))
                );
            }
            ["request-public", ..] => host.ask(name, text, false).map(Zeroizing::new),
            ["request-secret", ..] => self.secret(text),
            _ => return Err(protocol_violation("a malformed confirm")),
        };
        Ok(answer.map(|answer| Stanza::new(&["ok"], &answer)))
    }

    fn secret(&mut self, question: &str) -> Option<Zeroizing<Vec<u8>>> {
        let answer = match self.remembered.iter().position(|(asked, _)| asked == question) {
            Some(position) => self.remembered.remove(position).1,
            None => Zeroizing::new(self.host.ask(self.name, question, true)?),
        };
        self.given.retain(|(asked, _)| asked != question);
        self.given.push((question.into(), answer.clone()));
        Some(answer)
    }
}

fn refusal(message: &[u8]) -> PluginFault {
    PluginFault::Refused(printable(message))
}

pub(super) fn protocol_violation(what: &str) -> PluginFault {
    PluginFault::Broken(format!("broke the plugin protocol: it sent {what}"))
}

/// A plugin's text as one short line, which cannot steer a terminal and repeats no key.
pub(super) fn printable(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let is_key = |word: &str| word.contains(IDENTITY_PREFIX) || holds_secret_key(word);
    let hide = |word| if is_key(word) { "(a secret key)" } else { word };
    let line = text.split_whitespace().map(hide).collect::<Vec<_>>().join(" ");
    let mut shown = String::new();
    for character in line.chars().take(MAX_TEXT_LEN) {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}
