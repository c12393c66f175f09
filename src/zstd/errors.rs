//! How an error of zstd travels through the library, which calls the compressor and the decompressor.

use crate::error::Error;
use crate::report::failure::Failure;

pub(super) fn through_library(failure: Failure) -> Error {
    Error::Adapter(Box::new(failure))
}
