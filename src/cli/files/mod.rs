//! From the names on the command line to open inputs and safe outputs.

pub(super) mod input;
pub(super) mod output;
pub(super) mod plan;
pub(super) mod staged;
mod walk;
