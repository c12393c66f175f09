//! How the work tells of itself, without knowing of a terminal or of exit codes.

pub(crate) mod failure;
mod interface;
pub(crate) mod names;
#[cfg(test)]
pub(crate) mod recorder;
mod reporter;
mod tally;

pub(crate) use self::interface::{Level, NoAnswer, Progress, Report};
pub(crate) use self::reporter::Reporter;
