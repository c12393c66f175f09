//! Checks stored files and changes nothing: by their tags, their signatures and their parity.

mod check;
mod findings;
mod parity;
mod run;

pub(crate) use self::check::Depth;
pub(crate) use self::findings::Findings;
pub(crate) use self::run::{VerifyOptions, verify};
