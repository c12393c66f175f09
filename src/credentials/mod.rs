//! Reads the keys, recipients and passphrases of a run, and makes encryptors, decryptors and signers
//! of them.
//!
//! [`Credentials::load`] reads the key files at once. Whatever may trouble the user (a passphrase
//! prompt, a protected key, a plugin) is put off until a file needs it, and is then done only once.

mod decryptor;
pub(crate) mod default_key;
mod encryptor;
mod files;
mod fingerprint;
mod key_guard;
pub(crate) mod keygen;
mod keys;
mod loaded;
mod new_passphrase;
pub(crate) mod options;
mod own_keys;
pub(crate) mod owners;
pub(crate) mod passphrase;
mod plugins;
mod protected;
mod recipients;
pub(crate) mod signing;
mod sources;

pub(crate) use self::decryptor::CredentialDecryptor;
pub(crate) use self::encryptor::CredentialEncryptor;
pub(crate) use self::key_guard::KeyGuard;
pub(crate) use self::loaded::Credentials;
pub(crate) use self::options::CredentialOptions;
pub(crate) use self::plugins::is_plugin;
pub(crate) use self::recipients::{RecipientList, RecipientOptions};

/// The variables that hold a secret, whatever the flags are.
pub(crate) const SECRET_VARIABLES: [&str; 2] = [passphrase::ENV, protected::ENV];
