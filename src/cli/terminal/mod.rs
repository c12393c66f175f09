//! What the user sees and types.

pub(crate) mod console;
pub(crate) mod prompt;
