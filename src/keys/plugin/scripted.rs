//! A plugin that says what it is told to, and a user who agrees to anything.

use std::sync::Mutex;

use super::host::PluginHost;
use super::protocol::{Conversation, Link, Pins, protocol_violation};
use super::stanza::{NoStanza, Stanza};
use crate::error::PluginFault;

/// What came of a conversation.
pub(crate) struct Transcript<T> {
    pub outcome: Result<T, PluginFault>,
    /// All that the plugin was sent.
    pub sent: Vec<u8>,
    /// All that the user was shown.
    pub shown: Vec<String>,
}

/// Has `converse` talk to a plugin whose output is `script`.
pub(crate) fn play<T>(
    script: &[u8],
    converse: impl FnOnce(&mut Conversation) -> Result<T, PluginFault>,
) -> Transcript<T> {
    let (mut plugin, user) = (Plugin { script, sent: Vec::new() }, User::default());
    let (link, remembered, given) = (&mut plugin, &mut Pins::new(), &mut Pins::new());
    let outcome =
        converse(&mut Conversation { name: "test", host: &user, link, remembered, given });
    Transcript { outcome, sent: plugin.sent, shown: user.0.into_inner().unwrap() }
}

struct Plugin<'a> {
    script: &'a [u8],
    sent: Vec<u8>,
}

impl Link for Plugin<'_> {
    fn exchange(&mut self, stanzas: &[Stanza]) -> Result<Stanza, PluginFault> {
        self.sent.extend(Stanza::text_of(stanzas).iter());
        Stanza::read(&mut self.script).map_err(|unread| match unread {
            NoStanza::Ended => PluginFault::Broken("ended".into()),
            NoStanza::Malformed(what) => protocol_violation(what),
        })
    }

    fn user_was_addressed(&mut self, _: bool) {}
}

#[derive(Default)]
struct User(Mutex<Vec<String>>);

impl PluginHost for User {
    fn show(&self, _: &str, message: &str) -> bool {
        self.0.lock().unwrap().push(message.into());
        true
    }

    fn confirm(&self, plugin: &str, question: &str, yes: &str, no: Option<&str>) -> Option<bool> {
        Some(self.show(plugin, &format!("{question} {yes}/{}", no.unwrap_or_default())))
    }

    fn ask(&self, plugin: &str, question: &str, is_secret: bool) -> Option<Vec<u8>> {
        self.show(plugin, question).then(|| if is_secret { "1234" } else { "me" }.into())
    }
}
