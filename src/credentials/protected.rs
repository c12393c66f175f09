//! Opens protected keys: each at most once, and only when it is needed.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};

use super::new_passphrase::TRIES;
use super::passphrase::{self, Origin, with_oddity};
use super::plugins::is_plugin;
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
    pub(super) origin: Origin,
    kdf_limit: u64,
    reporter: Reporter,
    /// Keys often share a passphrase, so these are tried before anyone is asked.
    known: Mutex<Option<Result<Vec<Passphrase>, Failure>>>,
}

impl KeyPassphrase {
    /// `file` is the file of `--key-passphrase-file`, which outranks the variable and the prompt.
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

    /// Whether a file with these `contents` holds one of the passphrases. This never prompts.
    pub(super) fn is_in(&self, contents: &[u8]) -> bool {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let known = known.get_or_insert_with(|| self.read_untyped());
        known.as_ref().is_ok_and(|known| passphrase::find_in(known, contents).is_some())
    }

    fn read_untyped(&self) -> Result<Vec<Passphrase>, Failure> {
        self.origin.read("", &self.reporter).map(Vec::from_iter).map_err(Failure::of)
    }

    /// Calls `open` with passphrases until one opens the key file `name`. `open` must refuse a wrong
    /// passphrase with [`Error::WrongKey`].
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
        let known = known.get_or_insert_with(|| self.read_untyped());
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
        let oddity = known.iter().find_map(Passphrase::oddity).filter(|_| tries == 0);
        Err(with_oddity(wrong, oddity).into())
    }
}

/// A protected key file, which is opened the first time that its keys are needed.
pub(crate) struct LazyProtectedKey {
    name: String,
    key: ProtectedKey,
    passphrase: Arc<KeyPassphrase>,
    opened: OnceLock<Result<Vec<SecretKey>, Failure>>,
}

impl LazyProtectedKey {
    pub fn new(name: &str, key: ProtectedKey, passphrase: &Arc<KeyPassphrase>) -> Self {
        Self { name: name.to_owned(), key, passphrase: passphrase.clone(), opened: OnceLock::new() }
    }

    /// The public key, if that needs no passphrase.
    pub fn recipient(&self) -> Option<Recipient> {
        self.key.recipient()
    }

    /// The keys in the file, if it has been opened already. This never prompts.
    pub fn if_opened(&self) -> Option<&[SecretKey]> {
        self.opened.get()?.as_deref().ok()
    }

    pub fn open(&self) -> Result<Vec<SecretKey>, Failure> {
        let open = |passphrase: &_| self.key.open(passphrase, &self.passphrase.settings());
        let first_time = || self.passphrase.open(&self.name, open).map_err(Failure::of);
        self.opened.get_or_init(first_time).clone()
    }
}

/// Offers a decryptor either the native keys in a protected file, or the plugins' identities in it.
pub(super) struct ProtectedKeySource {
    pub file: Arc<LazyProtectedKey>,
    pub of_plugins: bool,
}

impl KeySource for ProtectedKeySource {
    fn may_open(&self, kind: SlotType) -> bool {
        let is_ssh = self.file.recipient().is_some();
        (kind == SlotType::Plugin) == self.of_plugins && (kind == SlotType::X25519 || !is_ssh)
    }

    fn keys(&self) -> crate::error::Result<Vec<SecretKey>> {
        let mut keys = self.file.open()?;
        keys.retain(|key| is_plugin(key) == self.of_plugins);
        Ok(keys)
    }
}
