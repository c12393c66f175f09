//! Fast file encryption with AEGIS-128X and AEGIS-256X (RFC 10032), for backup tools.
//!
//! An [`Encryptor`] writes files and a [`Decryptor`] reads them, in the format of the `aegisx`
//! command. Each offers an adapter that works on the calling thread, and a parallel path.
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
//! [`EncryptedFile`] does more with a file that is stored: parallel reads, ranges, verifying,
//! salvage, inspecting and rekeying. A [`SigningKey`] signs a file's [`Digest`], and a [`Verifier`]
//! accepts the signature.
//!
//! Turn off the default `cli` feature to build without the command's dependencies.

#[cfg(feature = "cli")]
mod archive;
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
mod parity;
mod payload;
#[cfg(feature = "cli")]
mod rekey;
#[cfg(feature = "cli")]
mod report;
mod sampler;
#[cfg(feature = "cli")]
mod select;
#[cfg(feature = "cli")]
mod setup;
mod signature;
#[cfg(feature = "cli")]
mod stored;
mod sys;
mod work;
#[cfg(feature = "cli")]
mod zstd;

pub use cipher::{Backend, Cipher, Family};
pub use decryptor::Decryptor;
pub use encryptor::Encryptor;
pub use error::{Error, PluginFault, Rejection, Result};
pub use file::{
    Completeness, Decrypted, EncryptedFile, Ignored, Inspection, Leftover, Loss, Rekey, Salvaged,
    UnlockedFile, VerifiedFile,
};
pub use format::{Argon2Cost, Header, Slot, SlotType};
pub use io::{Sink, Source, Storage, Stream};
pub use keyring::{Keyring, ProtectedKey};
pub use keys::{
    KeySource, KeyType, Passphrase, PassphraseSource, PluginHost, Recipient, SecretKey, SshKey,
};
pub use machine::Stopwatch;
pub use parity::{Margin, Parity, ProtectedFile, Scrub, Undo};
pub use payload::{Digest, NewFile, Reader, Writer};
pub use signature::{Claim, Label, Signature, Signer, SigningKey, Statement, Verifier};
pub use sys::available_cores;
