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
//! Turn off the default `cli` feature to build without the command's dependencies.

// Salvage, rekey and inspect serve only the command.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod cipher;
#[cfg(feature = "cli")]
mod cli;
mod decryptor;
mod encryptor;
mod error;
mod format;
#[cfg(fuzzing)]
#[doc(hidden)]
#[path = "../fuzz/harness.rs"]
pub mod fuzz;
mod keys;
mod sampler;
mod stream;
mod sys;

pub use cipher::Cipher;
/// The body of the `aegisx` binary, which lives here so that nothing else need be public for it.
/// It is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as __main;
pub use decryptor::Decryptor;
pub use encryptor::Encryptor;
pub use error::{Error, Result};
pub use keys::{KeyType, Passphrase, Recipient, SecretKey};
pub use stream::{Reader, Writer};
