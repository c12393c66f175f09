//! Writes a rekey to a stored file, and keeps its parity and its signature in step.
//!
//! A parity file has a saved copy of the header, so it must change before the file does. Otherwise a
//! crash could leave a removed slot in the parity, from where `repair` would bring it back.
//! [`FileToRekey`] enforces that order: it never hands out its file or its lock, and only its `write`
//! gives anything that can be committed. That is also the one caller of `Rekey::write_in_place`.

mod companions;
mod file;
mod resign;
mod waiting_signature;

pub(crate) use self::companions::{FileOptions, StrayParity};
pub(crate) use self::file::{Change, FileToRekey, Handle, look_at};
pub(crate) use self::resign::Resigner;
