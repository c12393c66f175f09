//! Credentials, their text forms, and how they guard a file's key.
//!
//! From the bottom up:
//!
//! - `wrap` and `unwrap`: the two traits of a credential, which make a slot and open one.
//! - `schedule`: everything that derives from a file key.
//! - `passphrase`, `symmetric`, `pair` and `plugin`: one file or folder for each kind of credential.
//! - `key` and `ssh`: the public types for keys and recipients.
//! - `parse`, `joined`, `from_str`, `key_file` and `names`: reading those from text.

mod age;
mod deferred;
mod encoding;
mod from_str;
mod invalid;
mod joined;
mod key;
mod key_file;
mod key_type;
mod labels;
mod lines;
mod names;
mod pair;
mod parse;
mod passphrase;
pub(crate) mod plugin;
mod schedule;
mod secret;
mod ssh;
mod stretch;
mod symmetric;
#[cfg(test)]
mod tests;
mod unwrap;
mod wrap;
mod wrappers;

pub(crate) use deferred::{DeferredKeys, KeySource};
#[cfg(fuzzing)]
pub(crate) use encoding::encode as encode_bech32;
pub(crate) use joined::check_signers;
pub use key::{Recipient, SecretKey};
pub(crate) use key_file::{Entry, read_entries};
pub use key_type::KeyType;
pub(crate) use passphrase::PassphraseCredential;
pub use passphrase::{Passphrase, PassphraseSource};
pub use plugin::PluginHost;
pub(crate) use schedule::{FileKey, PayloadKey};
pub(crate) use secret::{Secret, Seed, fill_random, random};
pub use ssh::SshKey;
pub(crate) use stretch::Stretcher;
pub(crate) use unwrap::{Answers, Unwrapped, Unwrappers};
use unwrap::{Trial, Unwrap};
use wrap::{Wrap, WrapContext, Wrapped};
pub(crate) use wrappers::Wrappers;
