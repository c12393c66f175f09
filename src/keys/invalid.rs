//! The errors for keys that cannot be used. None of them repeats a key, which may be secret.

use crate::error::Error;

pub(super) const PROTECTED: &str = "a passphrase protects this key, and it has not been opened";

pub(super) fn invalid(why: &str) -> Error {
    Error::InvalidKey(why.to_owned())
}

pub(super) fn mistyped(why: &str) -> Error {
    invalid(&format!("mistyped key: {why}"))
}

/// Puts a line number before an error.
pub(super) fn at_line(number: usize) -> impl Fn(Error) -> Error {
    move |cause| invalid(&format!("line {number}: {cause}"))
}
