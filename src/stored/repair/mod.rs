//! Rebuilds damaged files from their parity, in place or into a copy, and takes such a repair back.
//!
//! `rules` decides what may be written, and touches no file.

mod assess;
mod copy;
mod in_place;
mod rules;
mod run;
mod undo;

pub(crate) use self::run::{RepairOptions, repair};
pub(super) use self::undo::suggest_undo;
pub(crate) use self::undo::undo_files_with_slots;
