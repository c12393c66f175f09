//! Runs that turn inputs into outputs: encrypting and decrypting.

pub(crate) mod transfer;
