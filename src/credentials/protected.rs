//! Opens protected keys: each at most once, and only when it is needed.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};

use super::passphrase::{self, Origin, TRIES};
use crate::decryptor::Decryptor;
use crate::error::Error;
use crate::format::SlotType;
use crate::keyring::ProtectedKey;
use crate::keys::{KeySource, Passphrase, Recipient, SecretKey};
use crate::report::Reporter;
use crate::report::failure::Failure;

pub(crate) const ENV: &str = "AEGISX_KEY_PASSPHRASE";

/// The passphrases of a run's protected keys.
pub(crate) struct KeyPassphrase {
    origin: Origin,
    kdf_limit: u64,
    reporter: Reporter,
    /// Keys often share a passphrase, so these are tried before anyone is asked.
    known: Mutex<Option<Result<Vec<Passphrase>, Failure>>>,
}

impl KeyPassphrase {
    /// `file` is that of `--key-passphrase-file`.
    pub fn new(file: Option<Origin>, kdf_limit: u64, reporter: &Reporter) -> Self {
        let from_env = || std::env::var_os(ENV).map(|_| Origin::Env(ENV.into()));
        let origin = file.or_else(from_env).unwrap_or(Origin::Prompt);
        Self { origin, kdf_limit, reporter: reporter.clone(), known: Mutex::default() }
    }

    fn settings(&self) -> Decryptor {
        let reporter = self.reporter.clone();
        (Decryptor::new().kdf_limit(self.kdf_limit))
            .on_kdf(move |deriving| reporter.show_deriving(deriving))
    }

    /// What `open` makes of the right passphrase for the key file `name`. It must refuse any other
    /// with [`Error::WrongKey`].
    pub fn open<T>(
        &self,
        name: &str,
        open: impl Fn(&Passphrase) -> crate::error::Result<T>,
    ) -> Result<T> {
        let open = |passphrase: &Passphrase| match open(passphrase) {
            Err(Error::WrongKey(_)) => Ok(None),
            outcome => outcome.map(Some).context(name.to_owned()),
        };
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let read = || self.origin.read("", &self.reporter).map(Vec::from_iter);
        let known = known.get_or_insert_with(|| read().map_err(Failure::of));
        let known = known.as_mut().map_err(|failure| failure.clone())?;
        for passphrase in known.iter() {
            if let Some(opened) = open(passphrase)? {
                return Ok(opened);
            }
        }
        let tries = if matches!(self.origin, Origin::Prompt) { TRIES } else { 0 };
        for tries_left in (0..tries).rev() {
            let hint = format!("use --key-passphrase-file or {ENV}");
            let typed = passphrase::ask(&format!("Passphrase for {name}: "), hint, &self.reporter);
            let complaint = match typed.context(name.to_owned())? {
                Ok(typed) => match open(&typed)? {
                    Some(opened) => {
                        known.push(typed);
                        return Ok(opened);
                    }
                    None => "wrong passphrase".to_owned(),
                },
                Err(unusable) => unusable.to_string(),
            };
            if tries_left > 0 {
                self.reporter.always(format_args!("{complaint}; try again"));
            }
        }
        let wrong = Failure::of(Error::WrongKey(format!("{name}: wrong passphrase for this key")));
        Err(match known.iter().find_map(Passphrase::oddity).filter(|_| tries == 0) {
            Some(oddity) => wrong.hint(format!("the passphrase {oddity}, and that counts")),
            None => wrong,
        }
        .into())
    }
}

/// A protected key, and what has come of opening it.
pub(crate) struct Protected {
    name: String,
    pub(super) key: ProtectedKey,
    passphrase: Arc<KeyPassphrase>,
    opened: OnceLock<Result<Vec<SecretKey>, Failure>>,
}

impl Protected {
    pub fn new(name: &str, key: ProtectedKey, passphrase: &Arc<KeyPassphrase>) -> Self {
        Self { name: name.to_owned(), key, passphrase: passphrase.clone(), opened: OnceLock::new() }
    }

    /// The public key, if that needs no passphrase.
    pub fn recipient(&self) -> Option<Recipient> {
        self.key.recipient()
    }

    /// Its keys, if something has needed them.
    pub fn if_opened(&self) -> Option<&[SecretKey]> {
        self.opened.get()?.as_deref().ok()
    }

    pub fn open(&self) -> Result<Vec<SecretKey>, Failure> {
        let open = |passphrase: &_| self.key.open(passphrase, &self.passphrase.settings());
        let first_time = || self.passphrase.open(&self.name, open).map_err(Failure::of);
        self.opened.get_or_init(first_time).clone()
    }
}

/// The native keys in a protected file, or the identities of plugins.
pub(super) struct Share {
    pub of: Arc<Protected>,
    pub is_plugin: bool,
}

impl KeySource for Share {
    fn may_open(&self, kind: SlotType) -> bool {
        let is_ssh = self.of.recipient().is_some();
        (kind == SlotType::Plugin) == self.is_plugin && (kind == SlotType::X25519 || !is_ssh)
    }

    fn keys(&self) -> crate::error::Result<Vec<SecretKey>> {
        let mut keys = self.of.open()?;
        keys.retain(|key| super::is_plugin(key) == self.is_plugin);
        Ok(keys)
    }
}
