//! Passphrases as credentials, and the one rule that turns bytes from any source into one.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use subtle::ConstantTimeEq;
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use super::{Secret, Stretcher, Trial, Unwrap, Wrap, WrapContext, Wrapped, random};
use crate::error::{Error, Result};
use crate::format::{Argon2Params, Header, Slot, SlotFormat, SlotType};
use crate::io::{read_secret, text};

const MAX_LEN: usize = 4096;

/// A passphrase, wiped when its last clone is dropped.
///
/// It remembers what Argon2id made of it, so files that share a salt and a cost pay for one run.
#[derive(Clone)]
pub struct Passphrase(Arc<Inner>);

struct Inner {
    text: Zeroizing<String>,
    /// Before normalization.
    as_given: Zeroizing<String>,
    stretched: Mutex<HashMap<Argon2Params, Secret>>,
}

impl Passphrase {
    /// No more bytes than this make a passphrase: it is enough for the longest one, decomposed and
    /// in UTF-16.
    pub(crate) const MAX_SOURCE_LEN: usize = 8 * MAX_LEN;

    /// Decodes `source` as UTF-8 (or as UTF-16, after a byte order mark), drops the mark and any
    /// trailing line ends, and normalizes to NFC. Spaces count.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidPassphrase`] if that leaves nothing, invalid text, several lines, a control
    /// character or more than 4,096 bytes.
    pub fn new(source: impl AsRef<[u8]>) -> Result<Self> {
        const TOO_LONG: &str = "is over 4,096 bytes long";
        let refuse = |why| Err(Error::InvalidPassphrase(why));
        if source.as_ref().len() > Self::MAX_SOURCE_LEN {
            return refuse(TOO_LONG);
        }
        let Some(decoded) = text::decode(source.as_ref()) else {
            return refuse("is not valid text (UTF-8, or UTF-16 after a byte order mark)");
        };
        let line = decoded.trim_end_matches(['\r', '\n']);
        if line.is_empty() {
            return refuse("is empty");
        }
        if line.contains(['\r', '\n']) {
            return refuse("has more than one line");
        }
        if line.contains(char::is_control) {
            return refuse("has a control character, such as a tab");
        }
        // NFC at most triples UTF-8, and growing would free a copy without wiping it.
        let mut text = Zeroizing::new(String::with_capacity(3 * line.len()));
        text.extend(line.nfc());
        if text.len() > MAX_LEN {
            return refuse(TOO_LONG);
        }
        let as_given = Zeroizing::new(line.to_owned());
        Ok(Self(Arc::new(Inner { text, as_given, stretched: Mutex::default() })))
    }

    /// Does what [`Self::new`] does with all of `input`. It stops once it has read too much, and
    /// wipes what it read.
    ///
    /// # Errors
    ///
    /// Those of [`Self::new`], and [`Error::Read`].
    pub fn read(input: impl Read) -> Result<Self> {
        Self::new(&*read_secret(input, Self::MAX_SOURCE_LEN)?)
    }

    pub(crate) fn character_count(&self) -> usize {
        self.0.text.chars().count()
    }

    /// Something in it that is easy to miss and counts all the same, such as "ends with a space".
    pub(crate) fn oddity(&self) -> Option<&'static str> {
        let text = self.0.text.as_str();
        let is_invisible = |c: char| {
            c != ' ' && c.is_whitespace()
                || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
        };
        let quotes = ['"', '\'', '\u{201c}', '\u{201d}'];
        [
            (text.contains(is_invisible), "has an invisible character, such as a no-break space"),
            (text.ends_with(' '), "ends with a space"),
            (text.starts_with(' '), "starts with a space"),
            (text.starts_with(quotes) && text.ends_with(quotes), "is in quotes"),
        ]
        .into_iter()
        .find_map(|(is_so, what)| is_so.then_some(what))
    }

    /// The passphrase before normalization, for OpenSSH keys, whose format does not normalize.
    pub(super) fn as_given(&self) -> &[u8] {
        self.0.as_given.as_bytes()
    }

    /// The secret of a slot with these parameters.
    pub(crate) fn secret(&self, params: Argon2Params, stretcher: &Stretcher) -> Result<Secret> {
        // Held throughout, so that parallel files wait for one run instead of each starting one.
        let mut stretched = self.0.stretched.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(secret) = stretched.get(&params) {
            return Ok(secret.clone());
        }
        let secret = stretcher.stretch(self.0.text.as_bytes(), params)?;
        stretched.insert(params, secret.clone());
        Ok(secret)
    }
}

impl fmt::Debug for Passphrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Passphrase").finish_non_exhaustive()
    }
}

/// The comparison takes the same time wherever two passphrases of one length differ.
impl PartialEq for Passphrase {
    fn eq(&self, other: &Self) -> bool {
        self.0.text.as_bytes().ct_eq(other.0.text.as_bytes()).into()
    }
}

impl Eq for Passphrase {}

/// Gives a passphrase only when one is needed, as by asking the user.
///
/// It is called for each file, perhaps from several threads, so it should remember its answers.
/// It can return an error of its own as [`Error::Credential`].
pub trait PassphraseSource: Send + Sync {
    /// The passphrase for a new slot.
    fn for_new_slot(&self) -> Result<Passphrase>;

    /// Offers passphrases to `opens` until that accepts one, or there are no more.
    ///
    /// This is called only if no key opens the file, and it has a slot that a passphrase might.
    fn offer(&self, opens: &mut dyn FnMut(&Passphrase) -> Result<bool>) -> Result<()>;
}

impl PassphraseSource for Passphrase {
    fn for_new_slot(&self) -> Result<Self> {
        Ok(self.clone())
    }

    fn offer(&self, opens: &mut dyn FnMut(&Self) -> Result<bool>) -> Result<()> {
        opens(self).map(drop)
    }
}

/// A source of passphrases as a credential.
pub(crate) struct PassphraseCredential {
    source: Arc<dyn PassphraseSource>,
    /// One salt serves all the files of an encryptor, so that Argon2 runs only once.
    salt: OnceLock<[u8; 16]>,
}

impl PassphraseCredential {
    pub fn new(source: Arc<dyn PassphraseSource>) -> Self {
        Self { source, salt: OnceLock::new() }
    }
}

impl fmt::Debug for PassphraseCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Passphrase").finish_non_exhaustive()
    }
}

impl Wrap for PassphraseCredential {
    fn slot_format(&self) -> SlotFormat {
        SlotFormat::Passphrase
    }

    fn identity(&self) -> Option<&[u8]> {
        None
    }

    fn wrap(&self, &WrapContext { cost, stretcher, .. }: &WrapContext) -> Result<Wrapped> {
        let fresh = random()?;
        let params = Argon2Params { cost, salt: *self.salt.get_or_init(|| fresh) };
        Ok(Wrapped::new(params.to_bytes(), self.source.for_new_slot()?.secret(params, stretcher)?))
    }
}

impl Unwrap for PassphraseCredential {
    fn may_open(&self, kind: SlotType) -> bool {
        kind == SlotType::Passphrase
    }

    fn is_costly(&self) -> bool {
        true
    }

    fn unwrap(&self, trial: &mut Trial) -> Result<()> {
        let stretcher = trial.stretcher;
        let affordable = affordable(trial.headers, stretcher)?;
        if affordable.is_empty() {
            return Ok(());
        }
        self.source.offer(&mut |passphrase| {
            trial.try_slots(|slot| {
                let params = slot.argon2().filter(|params| affordable.contains(params));
                params.map(|params| passphrase.secret(params, stretcher)).transpose()
            })
        })
    }
}

/// The slots that may be tried. Excessive costs are refused before any is paid.
fn affordable(headers: &[Header], stretcher: &Stretcher) -> Result<Vec<Argon2Params>> {
    let within_limit = |header: &Header| -> Vec<_> {
        let all = header.slots.iter().filter_map(Slot::argon2);
        all.filter(|params| stretcher.check([params.cost]).is_ok()).collect()
    };
    let check = |all: &[Argon2Params]| stretcher.check(all.iter().map(|params| params.cost));
    let (remnants, sound): (Vec<_>, Vec<_>) = headers.iter().partition(|header| header.is_remnant);
    let mut chosen = Vec::new();
    for params in sound.into_iter().map(within_limit) {
        check(&params)?;
        chosen.extend(params);
    }
    // Damage can raise a cost, so remnants share what is left of the limit, the cheapest first.
    let mut doubtful: Vec<_> = remnants.into_iter().flat_map(within_limit).collect();
    doubtful
        .sort_by_key(|params| u64::from(params.cost.memory_kib) * u64::from(params.cost.passes));
    for params in doubtful {
        if !chosen.contains(&params) && check(&[&chosen[..], &[params]].concat()).is_ok() {
            chosen.push(params);
        }
    }
    Ok(chosen)
}
