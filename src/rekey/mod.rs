//! Changes who can open files.
//!
//! [`run`] takes the files one at a time. For each, `plan` works out the change in memory: `edit`
//! makes the new slots, `changes` compares them with the old, and `rules` refuses a change that the
//! user cannot have meant. A dry run ends there. A real run hands the change to
//! [`crate::stored::rekey`], which alone writes.

mod changes;
mod context;
mod edit;
mod keys;
mod links;
mod options;
mod outcome;
mod plan;
mod request;
mod resume;
mod rules;
mod runner;
mod secrets_inside;
mod survey;
#[cfg(test)]
mod tests;

pub(crate) use self::changes::{Effect, SlotChanges};
pub(crate) use self::options::{Mode, RekeyOptions, SigningOptions};
pub(crate) use self::outcome::{Absence, Refusal, RekeyOutcome, Warning};
pub(crate) use self::rules::Concern;
pub(crate) use self::runner::{Observer, run};
