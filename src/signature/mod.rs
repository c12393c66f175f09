//! The signature of a file: a statement about its digest, signed with an SSH key. Nothing here
//! touches a file key.
//!
//! ```text
//! Digest -> Statement -> Signature -> (Verifier) -> Claim -> Digest -> the reads in `file`
//! ```

mod allowed;
mod key;
mod label;
mod mirror_path;
mod signer;
mod statement;
#[cfg(test)]
mod tests;
mod text;
mod verifier;

pub use self::key::SigningKey;
pub use self::label::Label;
pub use self::mirror_path::MirrorPath;
pub use self::signer::Signer;
pub use self::statement::Statement;
pub use self::text::Signature;
pub use self::verifier::{Claim, Verifier};
