//! Runs age plugins for the user: their messages and questions, their environment, and signals.

use std::ffi::OsString;
use std::process::{Child, Command};
use std::sync::{Mutex, OnceLock, PoisonError, Weak};
use std::time::Duration;

use super::new_passphrase::TRIES;
use crate::keys::{KeyType, PluginHost, SecretKey};
use crate::report::Reporter;
use crate::sys::cleanup::{self, Registration};

/// Long enough to fetch a token from another room.
const TIMEOUT_AT_A_TERMINAL: Duration = Duration::from_secs(300);
/// Long enough to touch a token that blinks.
const TIMEOUT_UNATTENDED: Duration = Duration::from_secs(60);

/// Whether `key` is the identity of an age plugin.
pub(crate) fn is_plugin(key: &SecretKey) -> bool {
    key.key_type() == KeyType::Plugin
}

/// Passes the messages and questions of plugins on to the user.
pub(super) struct InteractiveHost {
    reporter: Reporter,
    timeout: OnceLock<Duration>,
    hidden_variables: Mutex<Vec<OsString>>,
    on_signal: Mutex<Option<Registration>>,
}

impl InteractiveHost {
    pub fn new(timeout: Option<Duration>, reporter: &Reporter) -> Self {
        Self {
            reporter: reporter.clone(),
            timeout: timeout.map(OnceLock::from).unwrap_or_default(),
            hidden_variables: Mutex::default(),
            on_signal: Mutex::default(),
        }
    }

    /// Keeps these environment variables from every plugin that starts from now on.
    pub fn hide(&self, variables: impl Iterator<Item = OsString>) {
        self.hidden_variables.lock().unwrap_or_else(PoisonError::into_inner).extend(variables);
    }

    fn read(&self, plugin: &str, question: &str, is_secret: bool) -> Option<Vec<u8>> {
        let end = if question.ends_with([':', '?']) { "" } else { ":" };
        let prompt = format!("age-plugin-{plugin}: {question}{end} ");
        let answer = self.reporter.ask(&prompt, is_secret);
        let mut answer = answer
            .inspect_err(|why| {
                self.reporter
                    .always(format_args!("age-plugin-{plugin} asks \"{question}\", but {why}"));
            })
            .ok()?;
        Some(std::mem::take(&mut answer))
    }
}

impl PluginHost for InteractiveHost {
    fn prepare(&self, command: &mut Command) {
        for variable in &*self.hidden_variables.lock().unwrap_or_else(PoisonError::into_inner) {
            command.env_remove(variable);
        }
    }

    fn started(&self, process: Weak<Mutex<Child>>) {
        let kill = move || {
            if let Some(process) = process.upgrade()
                && let Ok(mut process) = process.lock()
            {
                let _ = process.kill();
            }
        };
        cleanup::watch();
        let registration = cleanup::atomically(|pending| pending.on_signal(kill));
        *self.on_signal.lock().unwrap_or_else(PoisonError::into_inner) = Some(registration);
    }

    fn patience(&self) -> Duration {
        *self.timeout.get_or_init(|| {
            if self.reporter.can_ask() { TIMEOUT_AT_A_TERMINAL } else { TIMEOUT_UNATTENDED }
        })
    }

    fn waiting(&self, plugin: &str) {
        let limit = humantime::format_duration(self.patience());
        self.reporter.note(format_args!(
            "waiting up to {limit} for age-plugin-{plugin}; its token may need a touch"
        ));
    }

    fn show(&self, plugin: &str, message: &str) -> bool {
        self.reporter.instruct(format_args!("age-plugin-{plugin}: {message}"));
        true
    }

    fn confirm(&self, plugin: &str, question: &str, yes: &str, no: Option<&str>) -> Option<bool> {
        let Some(no) = no else {
            return self.read(plugin, &format!("{question} [Enter: {yes}]"), false).map(|_| true);
        };
        for _ in 0..TRIES {
            let answer = self.read(plugin, &format!("{question} [1: {yes}, 2: {no}]"), false)?;
            let is = |choice: &str| answer.trim_ascii().eq_ignore_ascii_case(choice.as_bytes());
            // The numbers come first, since a plugin may label a choice with the other's number.
            let choices = [("1", true), ("2", false), (yes, true), (no, false)];
            if let Some((_, is_yes)) = choices.into_iter().find(|(choice, _)| is(choice)) {
                return Some(is_yes);
            }
        }
        None
    }

    fn ask(&self, plugin: &str, question: &str, is_secret: bool) -> Option<Vec<u8>> {
        self.read(plugin, question, is_secret)
    }
}
