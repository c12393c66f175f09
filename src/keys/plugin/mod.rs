//! age plugins: programs named `age-plugin-NAME` that guard a key, often on a hardware token.
//!
//! `credential` makes and opens slots. For each it starts a `process`, and speaks the `protocol`
//! with that, in `stanza`s. The `host` stands between a plugin and the user.

mod credential;
mod host;
pub(super) mod params;
mod process;
pub(crate) mod protocol;
#[cfg(any(test, fuzzing))]
pub(crate) mod scripted;
pub(crate) mod stanza;
#[cfg(test)]
mod tests;

pub(super) use self::credential::{PluginIdentity, PluginRecipient};
pub use self::host::PluginHost;
