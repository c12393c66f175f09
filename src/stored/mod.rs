//! An encrypted file together with its parity and its signature.

pub(crate) mod damage;
pub(crate) mod parity;
pub(crate) mod paste;
pub(crate) mod trust;
