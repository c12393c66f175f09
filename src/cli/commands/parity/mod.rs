//! `aegisx protect` and `aegisx repair`, and what the other commands do with a parity file.

pub(super) mod batch;
pub(super) mod check;
mod find;
pub(super) mod make;
pub(super) mod protect;
pub(super) mod repair;
pub(super) mod rescue;
pub(super) mod signed;
mod tags;
pub(super) mod undo;
mod words;
