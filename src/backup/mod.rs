//! `aegisx backup`, and the nights that it stores.
//!
//! A backup is a folder, local or remote, with a folder for each chain. A chain is a full archive and
//! the incremental ones that build on it. `archive/` writes and reads those archives. This module names
//! them, decides which ones a night may build on, and removes the chains that are no longer needed.

mod catalog;
mod folder;
mod guards;
mod memory;
mod names;
mod read;
mod retention;
mod run;
mod verify;
mod when;

pub(crate) use self::catalog::Night;
pub(crate) use self::read::{find_night, history, versions};
pub(crate) use self::retention::Keep;
pub(crate) use self::run::{BackupOptions, Summary, backup};
pub(crate) use self::verify::{catalogs, report_broken_chains, verify};
pub(crate) use self::when::{When, format_time};
