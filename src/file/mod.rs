//! An encrypted file, before and after it is unlocked. Every read goes the same way:
//!
//! ```text
//! bytes -> open (strict or recovering: armor, header, end) -> unlock -> segments -> sink
//! ```
//!
//! `encrypted` and `unlocked` define the two types. The other files each add one operation to them.

mod decrypt;
mod digest;
mod encrypted;
#[cfg(any(test, fuzzing))]
pub(crate) mod fixtures;
mod inspect;
mod landmarks;
mod opening;
mod owners;
mod pinned;
mod reader;
mod recovery;
mod rekey;
mod rewritable;
mod salvage;
#[cfg(test)]
mod tests;
mod unlocked;
mod verified;

pub use self::decrypt::Decrypted;
pub use self::encrypted::EncryptedFile;
pub use self::inspect::{Completeness, Inspection};
pub use self::rekey::Rekey;
pub use self::salvage::{Ignored, Leftover, Loss, Salvaged};
pub use self::unlocked::UnlockedFile;
pub use self::verified::VerifiedFile;
