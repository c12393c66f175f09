//! What the user sees and types.

pub(super) mod console;
pub(super) mod names;
pub(super) mod paste;
pub(super) mod prompt;
