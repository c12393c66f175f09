//! `aegisx protect` and `aegisx repair`, and what the other commands do with a parity file.

pub(crate) mod batch;
pub(crate) mod check;
mod find;
pub(crate) mod make;
pub(crate) mod protect;
pub(crate) mod repair;
pub(crate) mod rescue;
pub(crate) mod signed;
mod tags;
pub(crate) mod undo;

use super::advice as words;
