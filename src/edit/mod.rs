//! Lets the user change an encrypted file in an editor, and encrypts it anew for the same people.
//!
//! Whatever can be refused is refused before the editor starts: `slots` finds a credential for every
//! slot, and the new file key is wrapped for all of them. The plaintext then lives in a `draft`,
//! on which the `editor` works. The file is replaced as `rekey --reencrypt` replaces one, so its
//! parity and its signature stay in step.

mod draft;
mod editor;
mod run;
mod slots;

pub(crate) use self::run::{EditOptions, edit};
