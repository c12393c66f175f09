//! age plugins as credentials. A plugin guards 16 random bytes, from which a slot's secret derives.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use zeroize::Zeroizing;

use super::PluginHost;
use super::params::{IS_POST_QUANTUM, POST_QUANTUM};
use super::process::{self, Process};
use super::protocol::{Conversation, Pins, Verdict};
use super::stanza::Stanza;
use crate::error::{Error, PluginFault, Result};
use crate::format::{SlotFormat, SlotType};
use crate::keys::invalid::{invalid, mistyped};
use crate::keys::key_type::IDENTITY_PREFIX;
use crate::keys::schedule::secret_of;
use crate::keys::secret::random_seed;
use crate::keys::{Trial, Unwrap, Wrap, WrapContext, Wrapped, age, encoding};

const RECIPIENT_PREFIX: &str = "age1";
/// `age1NAME1…`, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PluginRecipient {
    name: String,
    pub text: String,
}

impl PluginRecipient {
    /// The name in `text`, if its Bech32 prefix is that of a plugin's recipient.
    pub fn name_in(text: &str) -> Option<&str> {
        let (start, name) = text.rsplit_once('1')?.0.split_at_checked(RECIPIENT_PREFIX.len())?;
        (start.eq_ignore_ascii_case(RECIPIENT_PREFIX) && !name.eq_ignore_ascii_case("pq"))
            .then_some(name)
    }

    pub fn parse(text: &str, name: &str) -> Result<Self> {
        encoding::check(text).map_err(mistyped)?;
        Ok(Self { name: checked_name(name)?, text: text.to_ascii_lowercase() })
    }
}

impl Wrap for PluginRecipient {
    fn slot_format(&self) -> SlotFormat {
        SlotFormat::Plugin
    }

    fn identity(&self) -> Option<&[u8]> {
        Some(self.text.as_bytes())
    }

    fn public_key(&self) -> Option<&[u8]> {
        Some(self.text.as_bytes())
    }

    fn check(&self, context: &WrapContext) -> Result<()> {
        check(&self.name, context)
    }

    fn wrap(&self, context: &WrapContext) -> Result<Wrapped> {
        wrap(
            &self.name,
            Stanza::new(&["add-recipient", &self.text], &[]),
            &Mutex::default(),
            context,
        )
    }
}

/// `AGE-PLUGIN-NAME-1…`, in upper case. It may be a secret, or only say where a token keeps one.
#[derive(Clone)]
pub(crate) struct PluginIdentity {
    name: String,
    pub text: Zeroizing<String>,
    /// The answers that served last, so that many files take one PIN.
    pins: Arc<Mutex<Pins>>,
}

impl PluginIdentity {
    /// `text` starts with [`IDENTITY_PREFIX`], in any case.
    pub fn parse(text: &str) -> Result<Self> {
        encoding::check(text).map_err(mistyped)?;
        let prefix = text.rsplit_once('1').and_then(|(prefix, _)| prefix.strip_suffix('-'));
        let name =
            checked_name(prefix.and_then(|it| it.get(IDENTITY_PREFIX.len()..)).unwrap_or(""))?;
        Ok(Self { name, text: Zeroizing::new(text.to_ascii_uppercase()), pins: Arc::default() })
    }

    fn stanza(&self) -> Stanza {
        Stanza::new(&["add-identity", &self.text], &[])
    }
}

impl fmt::Debug for PluginIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PluginIdentity").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Wrap for PluginIdentity {
    fn slot_format(&self) -> SlotFormat {
        SlotFormat::Plugin
    }

    fn identity(&self) -> Option<&[u8]> {
        Some(self.text.as_bytes())
    }

    fn check(&self, context: &WrapContext) -> Result<()> {
        check(&self.name, context)
    }

    fn wrap(&self, context: &WrapContext) -> Result<Wrapped> {
        wrap(&self.name, self.stanza(), &self.pins, context)
    }
}

impl Unwrap for PluginIdentity {
    fn may_open(&self, kind: SlotType) -> bool {
        kind == SlotType::Plugin
    }

    fn is_costly(&self) -> bool {
        true
    }

    /// Each slot gets a run of its own, so that no other's stanzas can spoil it.
    fn unwrap(&self, trial: &mut Trial) -> Result<()> {
        let (host, mut failure) = (trial.plugins, None);
        let has_opened = trial.try_slots_once(|slot| {
            let stanzas = age::stanzas_of(slot);
            if stanzas.is_empty() {
                return Ok(None);
            }
            let unwrap = |it: &mut Conversation| it.unwrap(self.stanza(), &stanzas);
            let has_served = |verdict: &Verdict| match verdict {
                Verdict::Opened(_) => Some(true),
                Verdict::NotMine => None,
                Verdict::Failed(_) => Some(false),
            };
            Ok(match run(&self.name, "identity-v1", host, &self.pins, unwrap, has_served)? {
                Verdict::Opened(seed) => Some(secret_of(&seed)),
                Verdict::NotMine => None,
                Verdict::Failed(fault) => {
                    failure.get_or_insert(fault);
                    None
                }
            })
        })?;
        failure.filter(|_| !has_opened).map_or(Ok(()), |fault| Err(error(&self.name, fault)))
    }
}

/// A plugin's name becomes part of the name of a program to run, so it must never hold a path.
fn checked_name(name: &str) -> Result<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte);
    if name.is_empty() || !name.bytes().all(is_plain) {
        return Err(invalid("the name of an age plugin holds only letters, digits and - _ . +"));
    }
    Ok(name.to_ascii_lowercase())
}

fn check(name: &str, context: &WrapContext) -> Result<()> {
    allowed(context.plugins)?;
    process::find(name).map(drop).map_err(|fault| error(name, fault))
}

fn allowed(host: Option<&dyn PluginHost>) -> Result<&dyn PluginHost> {
    host.ok_or(Error::InvalidSettings("an age plugin runs only if a plugin host is set"))
}

fn wrap(name: &str, key: Stanza, pins: &Mutex<Pins>, context: &WrapContext) -> Result<Wrapped> {
    let seed = random_seed()?;
    let wrap = |it: &mut Conversation| it.wrap(key.clone(), &seed);
    let (stanzas, labels) = run(name, "recipient-v1", context.plugins, pins, wrap, |_| Some(true))?;
    let flags = if labels.contains(POST_QUANTUM) { IS_POST_QUANTUM } else { 0 };
    let params = [&[flags][..], &Stanza::text_of(&stanzas)].concat();
    if params.len() > u16::MAX.into() {
        return Err(error(name, PluginFault::Broken("sent more than a slot holds".into())));
    }
    Ok(Wrapped { params, secret: secret_of(&seed), labels: Some(labels) })
}

/// Held while a plugin runs, since a token serves one at a time. It keeps the last timeout.
static TURN: Mutex<Option<(String, Instant, PluginFault)>> = Mutex::new(None);

/// Runs the plugin for one conversation. `has_served` says whether its outcome shows the PINs right
/// or wrong.
fn run<T>(
    name: &str,
    state_machine: &str,
    host: Option<&dyn PluginHost>,
    pins: &Mutex<Pins>,
    converse: impl Fn(&mut Conversation) -> Result<T, PluginFault>,
    has_served: impl Fn(&T) -> Option<bool>,
) -> Result<T> {
    let (host, queued) = (allowed(host)?, Instant::now());
    let mut last_timeout = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    // Those who queued behind a plugin that hung need not each wait for it again.
    if let Some((hung, at, fault)) = &*last_timeout
        && hung == name
        && *at > queued
    {
        return Err(error(name, fault.clone()));
    }
    let mut pins = pins.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        let (mut remembered, mut given) = (pins.clone(), Pins::new());
        let outcome = Process::start(name, state_machine, host).and_then(|mut process| {
            let (link, remembered, given) = (&mut process, &mut remembered, &mut given);
            let outcome = converse(&mut Conversation { name, host, link, remembered, given });
            if matches!(outcome, Ok(_) | Err(PluginFault::Refused(_))) {
                process.finish();
            }
            outcome
        });
        let has_replayed = remembered.len() < pins.len();
        match outcome.as_ref().map(&has_served) {
            Err(fault @ PluginFault::TimedOut(_)) => {
                *last_timeout = Some((name.into(), Instant::now(), fault.clone()));
            }
            Ok(Some(true)) => *pins = [remembered, given].concat(),
            // A remembered PIN may have been a one-time code, so the user is asked. A token counts
            // wrong PINs, so the remembered ones are never sent again.
            Ok(Some(false)) | Err(_) if has_replayed => {
                pins.clear();
                continue;
            }
            _ => {}
        }
        return outcome.map_err(|fault| error(name, fault));
    }
}

fn error(name: &str, fault: PluginFault) -> Error {
    Error::Plugin { name: name.into(), fault }
}
