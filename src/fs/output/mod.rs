//! The outputs of a run. [`Outputs`] opens each one, and commits it once it is written.

mod commit;
mod held_end;
mod opened;
mod options;
mod outputs;
mod set;
mod stream;
mod target;
#[cfg(test)]
mod tests;
mod uploads;

pub(crate) use self::held_end::HeldEnd;
pub(crate) use self::opened::Output;
pub(crate) use self::options::OutputOptions;
pub(crate) use self::outputs::{NEW_OWNER, Outputs, shared_output};
pub(crate) use self::set::{OutputSet, StaleFile};
pub(crate) use self::target::{Content, Target};
