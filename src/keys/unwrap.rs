//! Finds the slots that credentials open.

use std::fmt::Debug;
use std::sync::Arc;

use super::key_type::Scheme;
use super::{FileKey, PluginHost, Secret, Stretcher, age};
use crate::cipher::Engine;
use crate::error::{Error, Result};
use crate::format::{Header, Slot, SlotFormat, SlotType};

/// A credential that may open a file.
pub(crate) trait Unwrap: Debug + Send + Sync {
    /// Whether it is, or may turn out to hold, a credential of this kind.
    fn may_open(&self, kind: SlotType) -> bool;

    /// Whether `slot` is worth a try. A plugin may hold the secret half of a plain age recipient,
    /// and a plugin's slot may hold a stanza that a native key opens.
    fn may_open_slot(&self, slot: &Slot) -> bool {
        let Some(format) = slot.format() else { return false };
        let has_stanza_of = |scheme: Scheme| {
            self.may_open(scheme.slot_type())
                && age::stanzas_of(slot).iter().any(|stanza| scheme.is_type_of(stanza))
        };
        self.may_open(format.slot_type())
            || match format {
                SlotFormat::Plugin => {
                    has_stanza_of(Scheme::X25519) || has_stanza_of(Scheme::PostQuantum)
                }
                _ => format.is_age_stanza() && self.may_open(SlotType::Plugin),
            }
    }

    /// Whether trying it is slow or troubles the user. Such a credential comes after the others.
    fn is_costly(&self) -> bool {
        false
    }

    /// Offers `trial` the secrets that it has for the slots. It may ask the user.
    fn unwrap(&self, trial: &mut Trial) -> Result<()>;
}

/// A file key, and the header whose slot held it.
pub(crate) struct Unwrapped {
    pub header: Header,
    /// The position of that slot.
    pub slot: usize,
    pub file_key: FileKey,
    /// Whether the mac holds. If not, the slot still vouches for the fixed part of the header.
    pub is_authentic: bool,
}

/// What each credential has answered for each slot of one file, so that none is asked twice.
#[derive(Clone, Default)]
pub(crate) struct Answers(Vec<(Arc<dyn Unwrap>, Slot, Option<Secret>)>);

/// The credentials that may open a file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unwrappers {
    pub list: Vec<Arc<dyn Unwrap>>,
    pub stretcher: Stretcher,
    pub plugins: Option<Arc<dyn PluginHost>>,
}

impl Unwrappers {
    /// The file key of the first of `headers` that opens. One whose mac is wrong comes last.
    pub fn file_key(
        &self,
        headers: &[Header],
        engine: Engine,
        answers: &mut Answers,
    ) -> Result<Unwrapped> {
        let (costly, cheap): (Vec<_>, Vec<_>) = self.list.iter().partition(|one| one.is_costly());
        let cheap_trials = headers.chunks(1).flat_map(|one| cheap.iter().map(move |by| (one, by)));
        let (mut found, mut failure) = (None, None);
        for (headers, credential) in cheap_trials.chain(costly.iter().map(|by| (headers, by))) {
            if found.is_some() && credential.is_costly() {
                break;
            }
            let opened = match self.trial(credential, headers, engine, answers, false) {
                // A key that cannot be had must not keep the other credentials from their turn.
                Err(error) if !credential.may_open(SlotType::Passphrase) => {
                    failure.get_or_insert(error);
                    continue;
                }
                opened => opened.map_err(|error| failure.take().unwrap_or(error))?,
            };
            for unwrapped in opened {
                if unwrapped.is_authentic || unwrapped.header.is_remnant {
                    return Ok(unwrapped);
                }
                found.get_or_insert(unwrapped);
            }
        }
        found.ok_or_else(|| failure.unwrap_or_else(|| self.refusal(headers)))
    }

    /// For each slot of `header`, whether one of the credentials opens it.
    pub fn opened_slots(
        &self,
        header: &Header,
        engine: Engine,
        answers: &mut Answers,
    ) -> Result<Vec<bool>> {
        let headers = std::slice::from_ref(header);
        // A slot left untried might be one that must go.
        self.check_every_cost(headers)?;
        let mut opened = vec![false; header.slots.len()];
        for credential in &self.list {
            for unwrapped in self.trial(credential, headers, engine, answers, true)? {
                opened[unwrapped.slot] = true;
            }
        }
        Ok(opened)
    }

    fn trial(
        &self,
        by: &Arc<dyn Unwrap>,
        headers: &[Header],
        engine: Engine,
        answers: &mut Answers,
        wants_all: bool,
    ) -> Result<Vec<Unwrapped>> {
        let (stretcher, opened) = (&self.stretcher, Vec::new());
        let (credential, plugins) = (Arc::clone(by), self.plugins.as_deref());
        let mut trial =
            Trial { headers, stretcher, plugins, credential, engine, answers, wants_all, opened };
        by.unwrap(&mut trial)?;
        Ok(trial.opened)
    }

    fn offers(&self, kind: SlotType) -> bool {
        self.list.iter().any(|credential| credential.may_open(kind))
    }

    fn check_every_cost(&self, headers: &[Header]) -> Result<()> {
        let slots = headers.iter().flat_map(|header| &header.slots);
        let mut costs = slots.filter_map(Slot::cost).filter(|_| self.offers(SlotType::Passphrase));
        costs.try_for_each(|cost| self.stretcher.check([cost]))
    }

    /// Why nothing opened.
    fn refusal(&self, headers: &[Header]) -> Error {
        if let Err(over_limit) = self.check_every_cost(headers) {
            return over_limit;
        }
        let slots = || headers.iter().flat_map(|header| &header.slots);
        let has = |kind: &SlotType| slots().any(|slot| slot.slot_type() == Some(*kind));
        let kinds: Vec<_> = SlotType::ALL.into_iter().filter(has).collect();
        if kinds.is_empty() {
            return Error::Unsupported("every slot is of an unknown type".into());
        }
        let tried = |passphrase| {
            slots()
                .filter(|slot| (slot.slot_type() == Some(SlotType::Passphrase)) == passphrase)
                .any(|slot| self.list.iter().any(|credential| credential.may_open_slot(slot)))
        };
        Error::WrongKey(match (tried(true), tried(false)) {
            (true, true) => "wrong passphrase and wrong key: neither opens this file".into(),
            (true, false) => "wrong passphrase".into(),
            (false, true) => "wrong key: it opens none of this file's slots".into(),
            (false, false) => {
                let needs: Vec<_> = kinds.into_iter().map(credential_name).collect();
                format!("this file needs {}", needs.join(" or "))
            }
        })
    }
}

/// One credential's turn at the slots of a file.
pub(crate) struct Trial<'a> {
    pub headers: &'a [Header],
    pub stretcher: &'a Stretcher,
    pub plugins: Option<&'a dyn PluginHost>,
    credential: Arc<dyn Unwrap>,
    engine: Engine,
    answers: &'a mut Answers,
    wants_all: bool,
    opened: Vec<Unwrapped>,
}

impl Trial<'_> {
    /// Gives the turn to each of `credentials`. One that fails keeps no other from opening the file.
    pub(super) fn hand_to(&mut self, credentials: &[Arc<dyn Unwrap>]) -> Result<()> {
        let mut outcome = Ok(());
        for credential in credentials {
            self.credential = Arc::clone(credential);
            outcome = outcome.and(credential.unwrap(self));
            if !self.wants_all && !self.opened.is_empty() {
                return Ok(());
            }
        }
        outcome
    }

    /// Tries the slots that the credential may open with what `secret_for` gives for each, and says
    /// whether any opened.
    pub(super) fn try_slots(
        &mut self,
        mut secret_for: impl FnMut(&Slot) -> Result<Option<Secret>>,
    ) -> Result<bool> {
        self.try_with_answers(|slot, _| secret_for(slot))
    }

    /// Does what [`Self::try_slots`] does, for a credential that must never be asked about one slot
    /// twice.
    pub(super) fn try_slots_once(
        &mut self,
        mut secret_for: impl FnMut(&Slot) -> Result<Option<Secret>>,
    ) -> Result<bool> {
        let credential = &Arc::clone(&self.credential);
        self.try_with_answers(|slot, Answers(answers)| {
            let known =
                answers.iter().find(|(by, of, _)| Arc::ptr_eq(by, credential) && of == slot);
            if let Some((.., secret)) = known {
                return Ok(secret.clone());
            }
            let secret = secret_for(slot)?;
            answers.push((Arc::clone(credential), slot.clone(), secret.clone()));
            Ok(secret)
        })
    }

    fn try_with_answers(
        &mut self,
        mut secret_for: impl FnMut(&Slot, &mut Answers) -> Result<Option<Secret>>,
    ) -> Result<bool> {
        let (before, credential) = (self.opened.len(), Arc::clone(&self.credential));
        let is_own_kind = |slot: &Slot| slot.slot_type().is_some_and(|it| credential.may_open(it));
        for header in self.headers {
            let mut slots: Vec<_> = header.slots.iter().enumerate().collect();
            slots.retain(|(_, slot)| credential.may_open_slot(slot));
            // The likeliest come first, since each try may cost a plugin's run, and a touch.
            slots.sort_by_key(|(_, slot)| !is_own_kind(slot));
            for (number, slot) in slots {
                let Some(file_key) = secret_for(slot, self.answers)?
                    .and_then(|secret| FileKey::unwrap(self.engine, header.fixed, slot, &secret))
                else {
                    continue;
                };
                let is_authentic = file_key.authenticates(header);
                let unwrapped =
                    Unwrapped { header: header.clone(), slot: number, file_key, is_authentic };
                self.opened.push(unwrapped);
                if !self.wants_all && (is_authentic || header.is_remnant) {
                    return Ok(true);
                }
            }
        }
        Ok(self.opened.len() > before)
    }
}

fn credential_name(kind: SlotType) -> &'static str {
    match kind {
        SlotType::Passphrase => "a passphrase",
        SlotType::Symmetric => "a symmetric key",
        SlotType::X25519 => "an X25519 secret key",
        SlotType::PostQuantum => "a post-quantum secret key",
        SlotType::Plugin => "the identity of an age plugin",
    }
}
