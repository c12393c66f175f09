//! An encrypted file together with its parity and its signature.
//!
//! Every command that reads an encrypted file does so through a [`StoredFile`]. It opens the file,
//! checks the signature, unlocks the file, and falls back on the parity when it meets damage.
//!
//! A new file is a [`NewStoredFile`] while it is written, and then a [`FileSet`] that is committed
//! together with its companions. [`rekey`] keeps the companions in step during a rekey.

mod advice;
mod batch;
mod commit;
mod current;
pub(crate) mod damage;
mod decrypt;
mod file;
mod find_parity;
pub(crate) mod inspect;
mod local;
mod mirror_paths;
mod new_file;
mod orphans;
pub(crate) mod paste;
mod protect;
mod reader;
pub(crate) mod rekey;
mod removal;
mod repair;
mod resume;
mod run;
mod salvage;
mod sign;
mod signatures;
mod staging;
mod store;
mod tags;
#[cfg(test)]
mod tests;
mod trust;
mod verify;

pub(crate) use self::commit::FileSet;
pub(crate) use self::current::{has_parity, is_signed_by};
pub(crate) use self::decrypt::Extraction;
pub(crate) use self::file::{ReadOptions, StoredFile};
pub(crate) use self::new_file::{CompanionOptions, NewStoredFile};
pub(crate) use self::protect::{ProtectOptions, protect};
pub(crate) use self::reader::PlaintextReader;
pub(crate) use self::removal::CompanionRemoval;
pub(crate) use self::repair::{RepairOptions, repair, undo_files_with_slots};
pub(crate) use self::run::StoredFiles;
pub(crate) use self::sign::{SignOptions, sign};
pub(crate) use self::signatures::describe_claim;
pub(crate) use self::staging::DEFAULT_PERCENT;
pub(crate) use self::store::Opened;
pub(crate) use self::trust::{Trust, TrustOptions};
pub(crate) use self::verify::{Depth, Findings, VerifyOptions, verify};
