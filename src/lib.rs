//! Fast file encryption with AEGIS-128X and AEGIS-256X (RFC 10032), for backup tools.
//!
//! An [`Encryptor`] writes files and a [`Decryptor`] reads them, in the format of the `aegisx`
//! command.
//!
//! | to | call |
//! | --- | --- |
//! | encrypt, on all cores | [`Encryptor::encrypt`] |
//! | decrypt, on all cores | [`Decryptor::decrypt`] |
//! | write a piece at a time | [`Encryptor::writer`] |
//! | read a piece at a time, or seek | [`Decryptor::reader`] |
//!
//! ```
//! use std::io::{Cursor, Read, Seek, SeekFrom, Write};
//!
//! use aegisx::{Decryptor, Encryptor, KeyType, SecretKey};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let key = SecretKey::generate(KeyType::PostQuantum)?;
//! let recipient = key.recipient().ok_or("not a key pair")?;
//!
//! let mut writer = Encryptor::new().recipient(&recipient).writer(Vec::new())?;
//! writer.write_all(b"the only copy")?;
//! let file = writer.finish()?;
//!
//! let mut reader = Decryptor::new().key(&key).reader(Cursor::new(file))?;
//! reader.seek(SeekFrom::End(-4))?;
//! let mut text = String::new();
//! reader.read_to_string(&mut text)?;
//! assert_eq!(text, "copy");
//! # Ok(())
//! # }
//! ```
//!
//! To look after a file that is stored:
//!
//! - An [`EncryptedFile`] is inspected with no key. It unlocks to an [`UnlockedFile`], which is
//!   verified, salvaged or rekeyed.
//! - A [`Parity`] file repairs damage, with no key.
//! - A [`SigningKey`] signs a file's [`Digest`], and a [`Verifier`] accepts the signature.
//!
//! Turn off the default `cli` feature to build without the command's dependencies.

// Some of the library's private items serve only the command. The default build checks that each
// has a use.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod archive;
#[cfg(feature = "cli")]
mod backup;
#[cfg(feature = "cli")]
mod bench;
mod cipher;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod companion;
#[cfg(feature = "cli")]
mod convert;
#[cfg(feature = "cli")]
mod credentials;
mod decryptor;
#[cfg(feature = "cli")]
mod edit;
mod encryptor;
mod error;
mod file;
mod format;
#[cfg(feature = "cli")]
mod fs;
#[cfg(fuzzing)]
#[doc(hidden)]
#[path = "../fuzz/harness.rs"]
pub mod fuzz;
mod io;
mod keyring;
mod keys;
mod machine;
#[cfg(feature = "cli")]
mod mirror;
#[cfg(feature = "cli")]
mod mirror_record;
mod parity;
mod payload;
#[cfg(feature = "cli")]
mod rekey;
#[cfg(feature = "cli")]
mod remote;
#[cfg(feature = "cli")]
mod report;
mod sampler;
#[cfg(feature = "cli")]
mod select;
#[cfg(feature = "cli")]
mod setup;
mod signature;
#[cfg(feature = "cli")]
mod state;
#[cfg(feature = "cli")]
mod stored;
mod sys;
mod work;
#[cfg(feature = "cli")]
mod zstd;

pub use cipher::Cipher;
pub use decryptor::Decryptor;
// Unit tests import the whole API with `crate::*`.
#[cfg(test)]
use details::*;
pub use encryptor::Encryptor;
pub use error::{Error, Result};
pub use file::{EncryptedFile, UnlockedFile, VerifiedFile};
pub use format::Argon2Cost;
pub use io::{Sink, Source, Storage};
pub use keyring::Keyring;
pub use keys::{KeyType, Passphrase, PluginHost, Recipient, SecretKey, SshKey};
pub use parity::{Parity, ProtectedFile};
pub use payload::{Digest, Reader, Writer};
pub use signature::{Claim, Signature, Signer, SigningKey, Statement, Verifier};

/// The types that the methods of the others take or return, and that a program seldom has to name.
pub mod details {
    pub use crate::error::{OtherTool, PluginFault, Rejection};
    pub use crate::file::{
        Completeness, Decrypted, Ignored, Inspection, Leftover, Loss, Rekey, Salvaged,
    };
    pub use crate::format::{Header, Slot, SlotType};
    pub use crate::keyring::ProtectedKey;
    pub use crate::keys::PassphraseSource;
    pub use crate::parity::{Margin, Scrub};
    pub use crate::payload::NewFile;
    pub use crate::signature::{Label, MirrorPath};
}
