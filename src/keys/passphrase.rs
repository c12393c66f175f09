//! The one rule that turns bytes from any source into a passphrase.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use subtle::ConstantTimeEq;
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use super::{Secret, Stretcher, text};
use crate::error::{Error, Result};
use crate::format::Argon2Params;

const MAX_LEN: usize = 4096;
/// Enough for the longest passphrase, decomposed and in UTF-16.
pub(crate) const MAX_PASSPHRASE_SOURCE_LEN: usize = 8 * MAX_LEN;

/// A passphrase, wiped when its last clone is dropped.
///
/// It remembers what Argon2id made of it, so files that share a salt and a cost pay for one run.
#[derive(Clone)]
pub struct Passphrase(Arc<Inner>);

struct Inner {
    text: Zeroizing<String>,
    stretched: Mutex<HashMap<Argon2Params, Secret>>,
}

impl Passphrase {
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
        if source.as_ref().len() > MAX_PASSPHRASE_SOURCE_LEN {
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
        Ok(Self(Arc::new(Inner { text, stretched: Mutex::default() })))
    }

    pub(crate) fn same_as(&self, other: &Self) -> bool {
        self.0.text.as_bytes().ct_eq(other.0.text.as_bytes()).into()
    }

    /// The secret of a slot with these parameters.
    pub(super) fn secret(&self, params: Argon2Params, stretcher: &Stretcher) -> Result<Secret> {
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
