//! The earlier interface, until its last caller has moved.

mod find;
pub(crate) mod rescue;

use super::advice as words;
