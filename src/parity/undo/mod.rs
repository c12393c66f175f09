//! Undo files, which keep the bytes that a repair overwrites. `docs/recovery.md` has the format.

mod file;
mod format;
mod write;

pub(crate) use self::file::Undo;
