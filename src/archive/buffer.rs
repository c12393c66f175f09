//! Memory for plaintext.

pub(crate) use crate::io::Buffer;
